#pragma once

#include <weft/weft.hpp>

inline weft::nn::Layer residual_block(std::int64_t in, std::int64_t out, std::int64_t stride) {
  using namespace weft;
  const nn::Chain shortcut =
      in == out ? nn::Chain()
                : nn::Chain{nn::Conv2d(in, out, 1, {.stride = stride, .bias = false}), nn::BatchNorm(out)};
  return nn::compact({{"conv1", nn::Conv2d(in, out, 3, {.stride = stride, .padding = 1, .bias = false})},
                      {"bn1", nn::BatchNorm(out, relu)},
                      {"conv2", nn::Conv2d(out, out, 3, {.padding = 1, .bias = false})},
                      {"bn2", nn::BatchNorm(out)},
                      {"downsample", shortcut}},
                     [](nn::Children& call, const Tensor& x) {
                       return relu(call("bn2", call("conv2", call("bn1", call("conv1", x)))) + call("downsample", x));
                     });
}

/// Its children have the names that timm's and torchvision's weights use.
inline weft::nn::Chain resnet18(std::int64_t classes) {
  using namespace weft;
  const auto stage = [](std::int64_t in, std::int64_t out) {
    return nn::Chain{residual_block(in, out, out / in), residual_block(out, out, 1)};
  };
  return nn::Chain::named({{"conv1", nn::Conv2d(3, 64, 7, {.stride = 2, .padding = 3, .bias = false})},
                           {"bn1", nn::BatchNorm(64, relu)},
                           {"maxpool", nn::MaxPool2d(3, {.stride = 2, .padding = 1})},
                           {"layer1", stage(64, 64)},
                           {"layer2", stage(64, 128)},
                           {"layer3", stage(128, 256)},
                           {"layer4", stage(256, 512)},
                           {"pool", nn::Chain{nn::GlobalMeanPool(), nn::Flatten()}},
                           {"fc", nn::Dense(512, classes)}});
}
