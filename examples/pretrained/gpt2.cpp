// Writes text with distilgpt2's weights, after fine-tuning them for a few steps if it is given a text to learn.

#include <CLI/CLI.hpp>
#include <iostream>
#include <weft/weft.hpp>

#include "tokeniser.hpp"

using namespace weft;

namespace {

constexpr std::int64_t kWidth = 768;
constexpr std::int64_t kHeads = 12;
constexpr std::int64_t kBlocks = 6;
constexpr std::int64_t kVocabulary = 50257;
constexpr std::int64_t kContext = 1024;

/// A Dense whose weight is [in, out], as GPT-2's are.
nn::Layer projection(std::int64_t in, std::int64_t out) {
  return nn::compact({{"weight", nn::Parameter({in, out})}, {"bias", nn::Parameter({out})}},
                     [](nn::Children& call, const Tensor& x) { return matmul(x, call("weight")) + call("bias"); });
}

Tensor attend(nn::Children& call, const Tensor& x) {
  const Tensor heads = reshape(call("c_attn", x), {x.size(0), x.size(1), 3 * kHeads, -1});
  const auto [query, key, value] = multigate<3>(moveaxis(heads, 2, 1), 1);
  const Tensor mixed = nn::scaled_dot_product_attention(query, key, value, {.is_causal = true});
  return call("c_proj", reshape(moveaxis(mixed, 1, 2), x.shape()));
}

/// From tokens [batch, length] to logits. Its children have the names that the weights' file uses.
nn::Chain gpt2() {
  const nn::Layer attention =
      nn::compact({{"c_attn", projection(kWidth, 3 * kWidth)}, {"c_proj", projection(kWidth, kWidth)}}, attend);
  const auto mlp = nn::Chain::named(
      {{"c_fc", projection(kWidth, 4 * kWidth)}, {"act", gelu_tanh}, {"c_proj", projection(4 * kWidth, kWidth)}});
  const nn::LayerNorm norm(kWidth);
  const nn::Layer block = nn::compact({{"ln_1", norm}, {"attn", attention}, {"ln_2", norm}, {"mlp", mlp}},
                                      [](nn::Children& call, const Tensor& x) {
                                        const Tensor y = x + call("attn", call("ln_1", x));
                                        return y + call("mlp", call("ln_2", y));
                                      });
  const nn::Layer body = nn::compact(
      {{"wte", nn::Embedding(kVocabulary, kWidth)},
       {"wpe", nn::Embedding(kContext, kWidth)},
       {"h", nn::Chain(std::vector(kBlocks, block))},
       {"ln_f", norm}},
      [](nn::Children& call, const Tensor& tokens) {
        return call("ln_f", call("h", call("wte", tokens) + call("wpe", arange(tokens.size(1)).to(tokens.device()))));
      });
  return nn::Chain::named({{"transformer", body}, {"lm_head", nn::Dense(kWidth, kVocabulary, {.bias = false})}});
}

Tree load_weights(const std::string& folder) {
  // A key without a value draws nothing. The file has only the first of the tied pair, and its causal masks are not
  // needed.
  const Tree like = share_parameters(nn::setup(placeholder({}, DType::u64), gpt2()).params,
                                     {{"transformer.wte.weight", "lm_head.weight"}});
  return io::load(folder + "/model.safetensors", like,
                  {.skip = [](const std::string& name) { return name.ends_with(".attn.bias"); }});
}

Tree fine_tune(const Tree& params, const Tensor& text, int steps) {
  constexpr std::int64_t kLength = 64;
  if (text.size() <= kLength)
    throw Error("the text has " + std::to_string(text.size()) + " tokens, and needs more than 64");
  Trainer trainer(gpt2(), params, {}, optim::Adam{.lr = 5e-5}, nn::cross_entropy);
  for (int step = 0; step < steps; ++step) {
    const Tensor places =
        (random::randint(random::key(step), {2, 1}, 0, text.size() - kLength) + arange(kLength)).to(text.device());
    std::cout << "step " << step + 1 << ": loss "
              << trainer.step(take(text, places), take(text, places + 1)).item<float>() << '\n'
              << std::flush;
  }
  return trainer.params();
}

/// Takes the likeliest token each time. It keeps no cache of keys and values, and so reads all of the text again.
void generate(const Tree& params, const Tokeniser& tokeniser, std::vector<std::int64_t> tokens, int count,
              Device device) {
  const nn::Chain model = gpt2();
  for (int written = 0; written < count && std::ssize(tokens) <= kContext; ++written) {
    const Tensor features = model.slice(0, 1)(tensor(tokens, {1, tokens.size()}).to(device), params, {}).first[0][-1];
    tokens.push_back(argmax(model.slice(1, 2)(features, params, {}).first).item<std::int64_t>());
    std::cout << tokeniser.decode(tokens.back()) << std::flush;
  }
  std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  std::string folder, text, weights_out, logits_out, device_name = "cpu", prompt = "The derivative of a function is";
  int count = 30, steps = 10;
  CLI::App app("Writes text with distilbert/distilgpt2.");
  app.option_defaults()->always_capture_default();
  app.add_option("folder", folder, "Has model.safetensors, vocab.json and merges.txt")->required();
  app.add_option("--prompt", prompt, "The text to go on from");
  app.add_option("--tokens", count, "How many to write");
  app.add_option("--learn", text, "A UTF-8 file to fine-tune on first");
  app.add_option("--steps", steps, "Of fine-tuning");
  app.add_option("--save", weights_out, "Where to save the weights, for PyTorch");
  app.add_option("--logits", logits_out, "Where to save the prompt's tokens and logits");
  app.add_option("--device", device_name, "cpu, cuda, opencl, ...");
  CLI11_PARSE(app, argc, argv);

  const Device device = Device::parse(device_name);
  const Tokeniser tokeniser(folder);
  const std::vector<std::int64_t> tokens = tokeniser.encode(prompt);
  if (tokens.empty() || std::ssize(tokens) > kContext) throw Error("the prompt must have from 1 to 1024 tokens");
  Tree params = to_device(load_weights(folder), device);
  if (!text.empty()) params = fine_tune(params, tensor(tokeniser.encode(read_file(text))).to(device), steps);
  if (!weights_out.empty()) io::save_state_dict(weights_out, params, {});
  if (!logits_out.empty()) {
    const Tensor x = tensor(tokens, {1, tokens.size()}).to(device);
    io::save(logits_out, Tree{{"x", x}, {"logits", jit(gpt2())(x, params, Tree()).first}});
  }
  std::cout << prompt;
  generate(params, tokeniser, tokens, count, device);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "gpt2: " << error.what() << '\n';
  return 1;
}
