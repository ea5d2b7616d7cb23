// Exports a recurrent policy and an extended Kalman filter for firmware.c, with what Weft itself makes of some
// readings.
//
// Usage: cortex_m4 FOLDER

#include <fstream>
#include <iostream>

#include <weft/export.hpp>

using namespace weft;

namespace {

constexpr int kTicks = 50;

/// From 6 readings and 32 hidden units, to 2 commands and the next hidden units.
std::pair<Tensor, Tensor> act(const Tree& w, const Tensor& readings, const Tensor& hidden) {
  const Tensor next =
      nn::gru_cell(readings, hidden, {w.at("0.weight_ih"), w.at("0.weight_hh"), w.at("0.bias_ih"), w.at("0.bias_hh")});
  return {tanh(nn::linear(next, w.at("1.weight"), w.at("1.bias"))), next};
}

/// The state is a position and a velocity in space. The readings are its distances from three beacons.
std::pair<Tensor, Tensor> estimate(const Tensor& beacons, const Tensor& readings, const Tensor& state,
                                   const Tensor& spread) {
  const auto move = [](const Tensor& x) { return x + 0.1 * concat({x(Slice{3}), -0.2 * x(Slice{3})}); };
  const auto measure = [&](const Tensor& x) { return sqrt(sum(square(beacons - x(Slice{0, 3})), -1)); };
  const auto [predicted, a] = value_and_jacobian(move)(state);
  const Tensor p = matmul(a, matmul(spread, transpose(a))) + 0.01 * eye(6);
  const auto [expected, h] = value_and_jacobian(measure)(predicted);
  const Tensor gain = transpose(linalg::solve(matmul(h, matmul(p, transpose(h))) + 0.04 * eye(3), matmul(h, p)));
  return {predicted + matmul(gain, readings - expected), p - matmul(gain, matmul(h, p))};
}

void write_array(std::ostream& out, const char* name, const Tensor& x) {
  out << "static const float " << name << "[] = {" << std::hexfloat;
  for (const float value : x.to_vector<float>()) out << value << "f, ";
  out << "};\n";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return std::cerr << "Usage: cortex_m4 FOLDER\n", 2;
  const std::string folder = argv[1];
  const Tree params = nn::setup(random::key(0), nn::Chain{nn::GRUCell(6, 32), nn::Dense(32, 2)}).params;
  const Tensor beacons = 5 * eye(3);
  Tensor hidden = zeros({32}), commands, state = zeros({6}), spread = eye(6);
  export_c(folder + "/policy.c", {.inputs = {"readings", "hidden"}, .outputs = {"commands", "next_hidden"}}, act,
           params, placeholder({6}), hidden);
  export_c(folder + "/filter.c", {.inputs = {"readings", "state", "spread"}, .outputs = {"next_state", "next_spread"}},
           estimate, beacons, placeholder({3}), state, spread);

  const Tensor distances = 4.5 + 0.2 * random::normal(random::key(1), {kTicks, 3});
  for (int tick = 0; tick < kTicks; ++tick) {
    std::tie(state, spread) = estimate(beacons, distances[tick], state, spread);
    std::tie(commands, hidden) = act(params, state, hidden);
  }
  std::ofstream file(folder + "/expected.h");
  write_array(file, "distances", distances);
  write_array(file, "expected_state", state);
  write_array(file, "expected_commands", commands);
  return file.flush() ? 0 : 1;
}
