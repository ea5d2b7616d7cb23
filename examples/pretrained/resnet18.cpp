// Classifies a picture with the weights of timm/resnet18.a1_in1k, or trains a new head on them for Fashion-MNIST.

#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>

#include <CLI/CLI.hpp>
#include <iostream>
#include <weft/weft.hpp>

#include "fashion_mnist/dataset.hpp"
#include "resnet18.hpp"

using namespace weft;

namespace {

/// [1, 3, 224, 224], as the weights were evaluated: the central square of 95% of the shorter side, standardised.
Tensor read_picture(const std::string& path) {
  int width = 0, height = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(stbi_load(path.c_str(), &width, &height, nullptr, 3),
                                                         stbi_image_free);
  if (!pixels) throw Error("cannot read '" + path + "': " + stbi_failure_reason());
  const int side = std::max(std::min(width, height) * 95 / 100, 1);
  const stbi_uc* corner = pixels.get() + (std::int64_t{height - side} / 2 * width + (width - side) / 2) * 3;
  std::vector<stbi_uc> square(std::size_t{224} * 224 * 3);
  stbir_resize_uint8(corner, side, side, width * 3, square.data(), 224, 224, 0, 3);
  const Tensor colours = tensor(square, {1, 224, 224, 3}) / 255;
  return moveaxis((colours - tensor({0.485F, 0.456F, 0.406F})) / tensor({0.229F, 0.224F, 0.225F}), -1, 1);
}

Tree as_pictures(const Examples& examples, std::int64_t count) {
  const Tensor grey = reshape(slice(examples.images, 0, 0, count), {count, 1, 28, 28});
  return {{"x", broadcast_to(nn::upsample(grey, {.size = 64, .mode = nn::Interpolation::linear}), {count, 3, 64, 64})},
          {"y", slice(examples.labels, 0, 0, count)}};
}

/// Only the head is trained. The norms' statistics follow the new pictures, since the model is in training mode.
nn::Stateful train_head(const nn::Stateful& net, const Dataset& data) {
  const auto objective = [](const nn::Layer& model, const Tree& params, const Tree& state, const Tree& batch) {
    const auto [logits, next] = model(batch.at("x"), params, state);
    return std::tuple{nn::cross_entropy(logits, batch.at("y")), next,
                      Tree{{"accuracy", mean(argmax(logits, -1) == batch.at("y"))}}};
  };
  Trainer trainer(net.layer, net.params, net.state, optim::Adam{.lr = 1e-2}, objective);
  trainer.freeze();
  trainer.thaw("fc");
  fit(trainer, as_pictures(data.train, 4096),
      {.batch_size = 64, .validation = as_pictures(data.test, 1024), .on_epoch = [](const Epoch& epoch) {
         std::cout << epoch << '\n';
       }});
  return {net.layer, trainer.params(), trainer.state()};
}

}  // namespace

int main(int argc, char** argv) try {
  std::string folder, picture, data, weights_out, logits_out, device_name = "cpu";
  CLI::App app("Classifies a picture with timm/resnet18.a1_in1k.");
  app.add_option("folder", folder, "Has model.safetensors")->required();
  app.add_option("picture", picture, "A JPEG or PNG file")->required();
  app.add_option("--learn", data, "The folder of Fashion-MNIST, to train a new head on first");
  app.add_option("--save", weights_out, "Where to save the weights, for PyTorch");
  app.add_option("--logits", logits_out, "Where to save the model's input and its logits");
  app.add_option("--device", device_name, "cpu, cuda, opencl, ...");
  CLI11_PARSE(app, argc, argv);

  const Device device = Device::parse(device_name);
  const Tensor x = read_picture(picture).to(device);
  nn::Stateful net{resnet18(data.empty() ? 1000 : 10)};
  const auto [params, state] = to_device(nn::setup(random::key(0), net.layer), device);
  const io::LoadOptions options = data.empty() ? io::LoadOptions() : io::LoadOptions{.skip = {"fc"}};
  std::tie(net.params, net.state) = io::load_state_dict(folder + "/model.safetensors", params, state, options);
  if (!data.empty()) net = train_head(net, to_device(load_dataset(data), device));
  if (!weights_out.empty()) io::save_state_dict(weights_out, net.params, net.state);

  const Tensor logits = jit(net.layer)(x, net.params, nn::testmode(net.state)).first;
  if (!logits_out.empty()) io::save(logits_out, Tree{{"x", x}, {"logits", logits}});
  for (const std::int64_t label : slice(argsort(-logits[0]), 0, 0, 5).to_vector<std::int64_t>()) {
    std::cout << "class " << label << ": " << softmax(logits)[0][label].item<float>() << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "resnet18: " << error.what() << '\n';
  return 1;
}
