// Times one call of an Executable beside the same network in fixed-size Eigen, which is compiled for this processor.

#include <fmt/core.h>

#include <Eigen/Core>
#include <algorithm>
#include <chrono>
#include <cmath>

#include "weft/weft.hpp"

namespace {

using namespace weft;

template <int Rows, int Columns = 1>
using Fixed = Eigen::Matrix<float, Rows, Columns>;

/// Column-major, which Eigen multiplies fastest.
template <int Rows, int Columns = 1>
Fixed<Rows, Columns> fixed(const Tensor& x) {
  return Fixed<Rows, Columns>(transpose(reshape(x, {Rows, Columns})).to_vector<float>().data());
}

struct EigenMlp {
  explicit EigenMlp(const Tree& p)
      : w1(fixed<32, 4>(p.at("0.weight"))),
        w2(fixed<32, 32>(p.at("1.weight"))),
        w3(fixed<32>(p.at("2.weight"))),
        b1(fixed<32>(p.at("0.bias"))),
        b2(fixed<32>(p.at("1.bias"))),
        b3(p.at("2.bias").item<float>()) {}

  /// `lazyProduct` is unrolled for the sizes, where `*` would call a general routine.
  [[gnu::noinline]] void run(const Fixed<4>& x, float& y) const {
    const Fixed<32> h1 = (w1.lazyProduct(x) + b1).array().tanh();
    const Fixed<32> h2 = (w2.lazyProduct(h1) + b2).array().tanh();
    y = w3.dot(h2) + b3;
  }

  Fixed<32, 4> w1;
  Fixed<32, 32> w2;
  Fixed<32> w3, b1, b2;
  float b3;
};

struct EigenGru {
  explicit EigenGru(const Tree& p)
      : w_ih(fixed<48, 16>(p.at("weight_ih"))),
        w_hh(fixed<48, 16>(p.at("weight_hh"))),
        b_ih(fixed<48>(p.at("bias_ih"))),
        b_hh(fixed<48>(p.at("bias_hh"))) {}

  [[gnu::noinline]] void run(const Fixed<16>& x, Fixed<16>& h) const {
    const Eigen::Array<float, 48, 1> from_x = w_ih.lazyProduct(x) + b_ih;
    const Eigen::Array<float, 48, 1> from_h = w_hh.lazyProduct(h) + b_hh;
    const Eigen::Array<float, 32, 1> gates = (from_x.head<32>() + from_h.head<32>()).logistic();
    const Eigen::Array<float, 16, 1> candidate = (from_x.tail<16>() + gates.head<16>() * from_h.tail<16>()).tanh();
    h = candidate + gates.tail<16>() * (h.array() - candidate);
  }

  Fixed<48, 16> w_ih, w_hh;
  Fixed<48> b_ih, b_hh;
};

double nanoseconds_per_call(const auto& call) {
  constexpr int kCalls = 20'000;
  const auto start = std::chrono::steady_clock::now();
  for (int index = 0; index < kCalls; ++index) call(index);
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / kCalls;
}

/// The two take turns. Returns whether their results agree afterwards.
bool compare(const char* name, const auto& weft_call, const auto& eigen_call, const float& ours, const float& theirs) {
  std::array<std::array<double, 201>, 2> times{};
  for (std::size_t round = 0; round < times[0].size(); ++round) {
    times[0][round] = nanoseconds_per_call(weft_call);
    times[1][round] = nanoseconds_per_call(eigen_call);
  }
  for (auto& rounds : times) std::ranges::sort(rounds);
  const std::size_t middle = times[0].size() / 2;
  fmt::print("{:<28} Weft {:5.1f} ns, Eigen {:5.1f} ns: {:.2f}x the time. Results {:.6f} and {:.6f}\n", name,
             times[0][middle], times[1][middle], times[0][middle] / times[1][middle], ours, theirs);
  return std::abs(ours - theirs) < 1e-4;
}

template <int Size>
std::array<Fixed<Size>, 64> make_inputs() {
  std::array<Fixed<Size>, 64> inputs;
  for (int index = 0; auto& input : inputs) input = fixed<Size>(random::normal(random::key(++index), {Size}));
  return inputs;
}

bool time_mlp() {
  const nn::Chain model{nn::Dense(4, 32, tanh), nn::Dense(32, 32, tanh), nn::Dense(32, 1)};
  const Tree params = nn::setup(random::key(0), model).params;
  Executable ours =
      compile([&](const Tree& p, const Tensor& x) { return model(x, p, {}).first; }, params, placeholder({1, 4}));
  const EigenMlp theirs(params);
  const auto inputs = make_inputs<4>();
  float y = 0;
  float eigen_y = 0;
  return compare(
      "4-32-32-1, tanh", [&](int i) { static_cast<void>(ours.run({{inputs[i % 64].data(), 4}}, {{&y, 1}})); },
      [&](int i) { theirs.run(inputs[i % 64], eigen_y); }, y, eigen_y);
}

bool time_gru() {
  const Tree params = nn::setup(random::key(0), nn::GRUCell(16, 16)).params;
  const auto step = [](const Tree& p, const Tensor& x, const Tensor& h) {
    return nn::gru_cell(x, h, {p.at("weight_ih"), p.at("weight_hh"), p.at("bias_ih"), p.at("bias_hh")});
  };
  Executable ours = compile(step, params, placeholder({1, 16}), placeholder({1, 16}));
  const EigenGru theirs(params);
  const auto inputs = make_inputs<16>();
  Fixed<16> h = Fixed<16>::Zero();
  Fixed<16> eigen_h = h;
  return compare(
      "GRU, 16 inputs and 16 units",
      [&](int i) { static_cast<void>(ours.run({{inputs[i % 64].data(), 16}, {h.data(), 16}}, {{h.data(), 16}})); },
      [&](int i) { theirs.run(inputs[i % 64], eigen_h); }, h[0], eigen_h[0]);
}

}  // namespace

int main() { return time_mlp() && time_gru() ? 0 : 1; }
