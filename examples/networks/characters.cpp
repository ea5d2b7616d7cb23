// A transformer learns to go on with a text, one byte at a time. On the GNU General Public License, the last tenth of
// which it never sees, it needs less than 2.3 nats for each byte there.

#include <fstream>
#include <iterator>

#include "example.hpp"

using namespace weft;

namespace {

constexpr std::int64_t kContext = 32;
constexpr std::int64_t kWidth = 64;

nn::Layer transformer() {
  const nn::Chain attend{nn::LayerNorm(kWidth),
                         nn::MultiHeadAttention(kWidth, 4, {.batch_first = true, .is_causal = true}), nn::Dropout(0.1)};
  const nn::Chain think{nn::LayerNorm(kWidth), nn::Dense(kWidth, 4 * kWidth, gelu), nn::Dense(4 * kWidth, kWidth),
                        nn::Dropout(0.1)};
  const nn::Chain block{nn::SkipConnection(attend), nn::SkipConnection(think)};
  const nn::Layer embed = nn::compact(
      {{"bytes", nn::Embedding(256, kWidth)}, {"places", nn::Parameter({kContext, kWidth}, nn::init::normal)}},
      [](nn::Children& call, const Tensor& x) { return call("bytes", x) + call("places"); });
  return nn::Chain{embed, block, block, nn::LayerNorm(kWidth), nn::Dense(kWidth, 256)};
}

/// Every window of the text, and the same one byte later.
Tree windows(const Tensor& text) {
  const Tensor places = expand_dims(arange(text.size() - kContext), 1) + arange(kContext);
  return {{"x", take(text, places)}, {"y", take(text, places + 1)}};
}

bool train(const Arguments& arguments) {
  std::ifstream file(arguments.data, std::ios::binary);
  const Tensor text = tensor(std::vector<std::uint8_t>(std::istreambuf_iterator<char>(file), {}));
  if (text.size() < 1000) throw Error("Cannot read 1000 bytes from \"" + arguments.data + "\".");
  const std::int64_t cut = text.size() * 9 / 10;
  const auto [seen, unseen] = to_device(
      std::pair{windows(slice(text, 0, 0, cut)), windows(slice(text, 0, cut, text.size()))}, arguments.device);

  const nn::Layer model = transformer();
  const auto [params, state] = to_device(nn::setup(random::key(0), model), arguments.device);
  Trainer trainer(model, params, state, optim::AdamW{.lr = 2e-3}, classify);
  const History history = fit(trainer, seen,
                              {.epochs = 2,
                               .shuffle = random::key(1),
                               .validation = unseen,
                               .early_stopping = {.patience = 1},
                               .on_epoch = print});

  const auto predict = jit(model);
  Tensor recent = unseen.at("x")[0];
  for (int count = 0; count < 300; ++count) {
    const Tensor logits = predict(recent, trainer.params(), nn::testmode(trainer.state())).first[-1];
    const Tensor next = random::categorical(random::key(count).to(arguments.device), logits / 0.5).to(DType::u8);
    recent = concat({slice(recent, 0, 1, kContext), reshape(next, {1})});
    std::cout << next.item<unsigned char>();
  }
  std::cout << '\n';
  return history.best()["validation_loss"] < 2.3;
}

}  // namespace

int main(int argc, char** argv) { return run(argc, argv, train, "/usr/share/common-licenses/GPL-3"); }
