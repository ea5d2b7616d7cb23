// Weft's side of the checks against ONNX's own tests, ONNX Runtime and PyTorch.
//
// Usage: weft_onnx_cases TASK FOLDER. A case is NAME.onnx with NAME.in.safetensors, and each task adds files beside it.
//
//   write   Makes cases of Weft's ops, layers and random programs, with their results as NAME.expected.safetensors.
//   run     Gives NAME.eager.safetensors or NAME.refusal, and where it can be traced NAME.jit.safetensors. It also
//           exports the model as NAME.again, and runs that for NAME.back.safetensors.
//   models  For the real models: NAME.results.npz, NAME.slopes.npz and NAME.again.

#include <filesystem>
#include <fstream>
#include <iostream>

#include "support/layer_table.hpp"
#include "support/op_table.hpp"
#include "support/random_simulation.hpp"
#include "support/routine_table.hpp"
#include "weft/onnx.hpp"

namespace weft::test {
namespace {

Tensors read_list(const std::string& path) {
  const Tree all = io::load(path);
  Tensors list;
  while (all.contains(std::to_string(list.size()))) list.push_back(all.at(std::to_string(list.size())));
  return list;
}

void write_case(const std::string& stem, const ManyToMany& f, const Tensors& inputs) {
  try {
    onnx::save(stem + ".onnx", [&](std::tuple<>, const Tensors& in) { return f(in); }, std::tuple<>(), inputs);
    const auto in_pairs = [](const Tensor& x) { return is_complex(x.dtype()) ? stack({real(x), imag(x)}, -1) : x; };
    io::save(stem + ".in.safetensors", tree_map(in_pairs, inputs));
    io::save(stem + ".expected.safetensors", tree_map(in_pairs, f(inputs)));
  } catch (const Error& error) {
    std::cout << "not exported: " << error.what() << '\n';
  }
}

void write_cases(const std::string& folder) {
  for (const OpCase& row : op_table()) {
    const auto f = [&](const Tensors& in) { return row.value_and_gradients(in); };
    if (!row.inputs.empty()) write_case(folder + "/op_" + row.name, f, row.make_inputs(DType::f32));
  }
  for (const LayerCase& row : layer_table()) {
    const LayerPoint at = row.point(DType::f32);
    const Tree state = row.state(DType::f32);
    const auto f = [&](const Tensors& in) { return detail::flatten(row.results(detail::unflatten(at, in), state)); };
    write_case(folder + "/layer_" + row.name, f, detail::flatten(at));
  }
  for (const auto& [name, f, inputs] : routine_table()) write_case(folder + "/routine_" + name, f, inputs);
  for (const std::uint64_t seed : program_seeds(300)) {
    const RandomProgram program = seed % 10 == 0 ? make_random_simulation(seed) : make_random_program(seed);
    write_case(folder + "/random_" + std::to_string(seed), program.function, program.inputs);
  }
}

void run_case(const std::string& stem) {
  const onnx::Model model = onnx::load(stem + ".onnx");
  const Tensors inputs = read_list(stem + ".in.safetensors");
  io::save(stem + ".eager.safetensors", model(model.params(), inputs));
  // Integers may decide shapes, so they are captured.
  const auto f = [&](const Tree& params, Tensors in) {
    for (std::size_t index = 0; index < in.size(); ++index)
      in[index] = is_integer(in[index].dtype()) ? inputs[index] : in[index];
    return model(params, in);
  };
  try {
    io::save(stem + ".jit.safetensors", jit(f)(model.params(), inputs));
    onnx::save(stem + ".again", f, model.params(), inputs);
  } catch (const Error& error) {
    std::ofstream(stem + ".untraced") << error.what();
    return;
  }
  const onnx::Model again = onnx::load(stem + ".again");
  io::save(stem + ".back.safetensors", again(again.params(), inputs));
}

void run_model(const std::string& stem) {
  const onnx::Model model = onnx::load(stem + ".onnx");
  const Tree given = io::load(stem + ".inputs.npz");
  Tensors inputs;
  onnx::SaveOptions names;
  for (const onnx::Port& port : model.inputs()) inputs.push_back(given.at(names.inputs.emplace_back(port.name)));
  io::save(stem + ".results.npz", jit(model)(model.params(), inputs));
  onnx::save(stem + ".again", names, model, model.params(), inputs);

  const auto loss = [&](const std::pair<Tree, Tensors>& at) { return mean(square(model(at.first, at.second)[0])); };
  auto [slopes, of_inputs] = jit(grad(loss))(std::pair{model.params(), inputs});
  for (std::size_t index = 0; index < inputs.size(); ++index) slopes.set(names.inputs[index], of_inputs[index]);
  io::save(stem + ".slopes.npz", slopes);
}

}  // namespace
}  // namespace weft::test

int main(int argc, char** argv) {
  if (argc != 3) return 1;
  const std::string task = argv[1];
  if (task == "write") return weft::test::write_cases(argv[2]), 0;
  std::vector<std::string> stems;
  for (const auto& entry : std::filesystem::directory_iterator(argv[2])) {
    if (entry.path().extension() == ".onnx") stems.push_back(std::filesystem::path(entry).replace_extension());
  }
  for (const std::string& stem : stems) {
    try {
      task == "run" ? weft::test::run_case(stem) : weft::test::run_model(stem);
    } catch (const weft::Error& error) {
      std::ofstream(stem + ".refusal") << error.what();
    }
  }
}
