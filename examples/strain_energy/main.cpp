// A network learns a rubber's strain energy from its stresses alone. A finite-element code then needs the stress and
// the tangent, the energy's first and second derivatives, at every quadrature point. It asks from its own OpenMP
// threads.
//
// Usage: strain_energy [FILE.csv]

#include <chrono>
#include <fstream>
#include <iostream>

#include <weft/weft.hpp>

#include "material.hpp"

using namespace weft;

namespace {

constexpr DType kDouble = DType::f64;

nn::Chain network() { return {nn::Dense(2, 16, softplus), nn::Dense(16, 16, softplus), nn::Dense(16, 1)}; }

/// Of the invariants, so that turning the body does not change it. Deformations have 9 entries on their last axis.
Tensor energy(const Tree& params, const Tensor& f) {
  const std::vector<Tensor> e = eachslice(f, -1);
  const Tensor volume =
      e[0] * (e[4] * e[8] - e[5] * e[7]) - e[1] * (e[3] * e[8] - e[5] * e[6]) + e[2] * (e[3] * e[7] - e[4] * e[6]);
  return sum(network()(stack({sum(square(f), -1) - 3, 2 * log(volume)}, -1), params, {}).first);
}

Tensor stress(const Tree& params, const Tensor& f) {
  return grad([&](const Tensor& at) { return energy(params, at); })(f);
}

std::vector<Matrix> deformations(std::int64_t seed, std::int64_t count, double size) {
  std::vector<Matrix> all(count);
  const Tensor change = size * (2 * random::uniform(random::key(seed), {count, 3, 3}, kDouble) - 1);
  (eye(3) + change).copy_to(std::span(all[0].data(), 9 * count));
  return all;
}

Tree train() {
  constexpr int kSamples = 512, kSteps = 10'000;
  const std::vector<Matrix> tests = deformations(0, kSamples, 0.35);
  std::vector<Matrix> measured;
  for (const Matrix& f : tests) measured.push_back(gent(f).stress);

  const auto step = jit([](const optim::State& moments, const Tree& params, const Tensor& f, const Tensor& target) {
    return optim::update(moments, params, grad([&](const Tree& p) { return nn::mse(stress(p, f), target); })(params));
  });
  Tree params = nn::setup(random::key(1), network(), {.dtype = kDouble}).params;
  optim::State moments = optim::setup(optim::Adam{.lr = optim::CosineDecay{.start = 0.02, .steps = kSteps}}, params);
  const Tensor f = view(tests[0].data(), {kSamples, 9}), target = view(measured[0].data(), {kSamples, 9});
  for (int count = 0; count < kSteps; ++count) std::tie(moments, params) = step(moments, params, f, target);
  return params;
}

/// The host's arrays, with an entry for each quadrature point.
struct Mesh {
  std::vector<Matrix> deformations;
  std::vector<Matrix> stresses{deformations.size()};
  std::vector<Tangent> tangents{deformations.size()};
};

/// The host's loop. `firstprivate` gives each thread its own copy of the Executable.
bool update(Mesh& mesh, Executable material) {
  constexpr std::size_t kChunk = 1000;
  bool succeeded = true;
#pragma omp parallel for firstprivate(material) reduction(&& : succeeded) schedule(dynamic)
  for (std::size_t first = 0; first < mesh.deformations.size(); first += kChunk) {
    const std::size_t count = std::min(kChunk, mesh.deformations.size() - first);
    const Status status =
        material.run_each(count, {{mesh.deformations[first].data(), 9 * count}},
                          {{mesh.stresses[first].data(), 9 * count}, {mesh.tangents[first].data(), 81 * count}});
    succeeded = succeeded && status.ok();
  }
  return succeeded;
}

template <class Part>
double relative_error(const Mesh& mesh, const std::vector<Part>& found, Part Response::* part) {
  double error = 0, size = 0;
  for (std::size_t point = 0; point < found.size(); ++point) {
    const Part exact = gent(mesh.deformations[point]).*part;
    for (std::size_t e = 0; e < exact.size(); ++e) {
      error += std::pow(found[point][e] - exact[e], 2);
      size += std::pow(exact[e], 2);
    }
  }
  return std::sqrt(error / size);
}

/// The response to stretching along the first axis.
bool write_csv(const char* path, Executable material) {
  std::ofstream file(path);
  file << "stretch,stress_true,stress_learned,tangent_true,tangent_learned\n";
  for (int percent = 65; percent <= 135; ++percent) {
    const Matrix f{percent / 100.0, 0, 0, 0, 1, 0, 0, 0, 1};
    Response learned{};
    material.run({f}, {learned.stress, learned.tangent}).check();
    file << f[0] << ',' << gent(f).stress[0] << ',' << learned.stress[0] << ',' << gent(f).tangent[0] << ','
         << learned.tangent[0] << '\n';
  }
  if (!file.flush()) std::cerr << "Could not write " << path << '\n';
  return file.good();
}

}  // namespace

int main(int argc, char** argv) {
  const auto respond = [](const Tree& params, const Tensor& f) {
    return value_and_jacobian([&](const Tensor& at) { return stress(params, at); })(f);
  };
  const Executable material = compile(respond, train(), placeholder({9}, kDouble));

  Mesh mesh{deformations(2, 100'000, 0.25)};
  const auto start = std::chrono::steady_clock::now();
  const bool succeeded = update(mesh, material);
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;

  const double stress_error = relative_error(mesh, mesh.stresses, &Response::stress);
  const double tangent_error = relative_error(mesh, mesh.tangents, &Response::tangent);
  std::cout << mesh.deformations.size() << " points in " << time.count() << " ms\n"
            << "relative error of the stress: " << stress_error << ", and of the tangent: " << tangent_error << '\n';
  return succeeded && stress_error < 0.01 && tangent_error < 0.02 && (argc < 2 || write_csv(argv[1], material)) ? 0 : 1;
}
