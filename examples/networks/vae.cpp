// A convolutional variational autoencoder on Fashion-MNIST. After 5 epochs, the negative evidence lower bound of the
// test images is below 250 nats each.

#include "example.hpp"
#include "fashion_mnist/dataset.hpp"

using namespace weft;

namespace {

constexpr std::int64_t kLatent = 16;

/// Standard normal values shaped like its input, and new at each call.
struct Noise {
  static nn::Variables init(const Tensor& key, DType /*dtype*/) { return {.state = {{"key", key}}}; }
  std::pair<Tensor, Tree> operator()(const Tensor& like, const Tree& /*params*/, const Tree& state) const {
    const auto [kept, used] = random::split<2>(state.at("key"));
    return {random::normal(used, like.shape(), like.dtype()), {{"key", kept}}};
  }
};

/// From images to the negative evidence lower bound of each.
nn::Layer autoencoder() {
  const nn::Chain encoder{nn::Conv2d(1, 16, 4, relu, {.stride = 2, .padding = 1}),
                          nn::Conv2d(16, 32, 4, relu, {.stride = 2, .padding = 1}), nn::Flatten(),
                          nn::Dense(32 * 7 * 7, 2 * kLatent)};
  const nn::Chain decoder{nn::Dense(kLatent, 32 * 7 * 7, relu), nn::Reshape({32, 7, 7}),
                          nn::ConvTranspose2d(32, 16, 4, relu, {.stride = 2, .padding = 1}),
                          nn::ConvTranspose2d(16, 1, 4, {.stride = 2, .padding = 1})};
  return nn::compact(
      {{"encoder", encoder}, {"noise", Noise{}}, {"decoder", decoder}}, [](nn::Children& call, const Tensor& images) {
        const auto [centre, log_variance] = multigate<2>(call("encoder", images));
        const Tensor logits = call("decoder", centre + exp(log_variance / 2) * call("noise", centre));
        const Tensor surprise = nn::binary_cross_entropy(logits, images, {.reduction = nn::Reduction::none});
        return sum(surprise, {1, 2, 3}) + sum(square(centre) + expm1(log_variance) - log_variance, 1) / 2;
      });
}

Tree shades(const Examples& examples) {
  const Tensor above_black = examples.images - min(examples.images);
  return reshape(above_black / max(above_black), {-1, 1, 28, 28});
}

bool train(const Arguments& arguments) {
  const auto [train_set, test_set] = to_device(load_dataset(arguments.data), arguments.device);
  const nn::Layer model = autoencoder();
  const auto [params, state] = to_device(nn::setup(random::key(0), model), arguments.device);
  Trainer trainer(model, params, state, optim::Adam{.lr = 2e-3}, mean_output);
  const History history = fit(
      trainer, shades(train_set),
      {.epochs = 5, .batch_size = 128, .shuffle = random::key(1), .validation = shades(test_set), .on_epoch = print});
  return history.epochs.back()["validation_loss"] < 250;
}

}  // namespace

int main(int argc, char** argv) { return run(argc, argv, train, kFashionMnist); }
