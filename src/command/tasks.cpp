#include "command/tasks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <iostream>

#include "weft/export.hpp"
#include "weft/onnx.hpp"

namespace weft::command {

namespace {

/// A file's names must not drive the terminal.
std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return text;
}

void show_tensors(std::string_view title, const Tree& tree) {
  std::int64_t numbers = 0, bytes = 0;
  std::string lines;
  for (const auto& [path, x] : tree.leaves()) {
    numbers += x.size();
    bytes += x.size() * size_of(x.dtype());
    lines += fmt::format("  {}{}{}\n", printable(path), path.empty() ? "" : ": ", to_string(x.spec()));
  }
  fmt::print("{}: {} numbers, {:.3g} MB\n{}", title, numbers, static_cast<double>(bytes) / 1e6, lines);
}

/// NumPy's defaults are float64 and int64, so a file's values are converted if that keeps their kind.
Tensor converted(const Tensor& x, const onnx::Port& port) {
  if (is_floating(port.dtype) && !is_complex(x.dtype())) return x.to(port.dtype);
  if (is_inexact(x.dtype())) return x;
  if (any(x.to(port.dtype).to(x.dtype()) != x).item<bool>())
    throw Error(fmt::format("the input {} got values that its dtype cannot hold", printable(to_string(port))));
  return x.to(port.dtype);
}

std::vector<Tensor> read_inputs(const Request& request, const onnx::Model& model) {
  std::vector<Tensor> inputs;
  if (request.inputs.size() == 1 && !request.inputs[0].ends_with(".npy")) {
    const Tree archive = io::load(request.inputs[0]);
    const auto leaves = archive.leaves();
    const bool is_single = leaves.size() == 1 && model.inputs().size() == 1;
    for (const onnx::Port& port : model.inputs()) {
      if (!is_single && !archive.contains(port.name))
        throw Error(fmt::format("'{}' has no array for the input {}", request.inputs[0], printable(to_string(port))));
      inputs.push_back(is_single ? leaves[0].second : archive.at(port.name));
    }
  } else {
    for (const std::string& path : request.inputs) inputs.push_back(io::load_array(path));
  }
  for (std::size_t index = 0; index < std::min(inputs.size(), model.inputs().size()); ++index)
    inputs[index] = converted(inputs[index], model.inputs()[index]);
  return inputs;
}

/// Floats are normal. The others are ones, which suit both indices and masks.
std::vector<Tensor> made_up_inputs(const Request& request, const onnx::Model& model) {
  std::vector<Tensor> inputs = model.placeholders(request.sizes);
  for (Tensor& x : inputs)
    x = is_floating(x.dtype()) ? random::normal(random::key(&x - inputs.data()), x.shape(), x.dtype())
                               : ones(x.shape(), x.dtype());
  return inputs;
}

/// No buffer can have a half type.
std::vector<Tensor> without_halves(std::vector<Tensor> all) {
  for (Tensor& x : all) x = is_half(x.dtype()) ? x.to(DType::f32) : x;
  return all;
}

auto on_buffers(const onnx::Model& model) {
  return [&](const Tree& params, const std::vector<Tensor>& inputs) { return without_halves(model(params, inputs)); };
}

double seconds_of(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// An Executable with buffers for one call.
class Runner {
 public:
  Runner(const onnx::Model& model, const std::vector<Tensor>& inputs)
      : executable_(compile(on_buffers(model), model.params(), inputs)) {
    for (const Tensor& x : inputs) {
      OutputBuffer buffer = add_buffer(x.spec());
      fill(buffer, x);
      inputs_.emplace_back(static_cast<const char*>(buffer.data), buffer.size).dtype = buffer.dtype;
    }
    for (const Spec& spec : executable_.outputs()) outputs_.push_back(add_buffer(spec));
  }

  void run(std::int64_t count) {
    for (std::int64_t call = 0; call < count; ++call) {
      if (const Status status = executable_.run(inputs_, outputs_); !status) throw Error(status.message());
    }
  }

  JitStats stats() const { return executable_.stats(); }

 private:
  OutputBuffer add_buffer(const Spec& spec) {
    OutputBuffer buffer(memory_.emplace_back(spec.shape.elements() * size_of(spec.dtype)).data(),
                        spec.shape.elements());
    buffer.dtype = spec.dtype;
    return buffer;
  }

  static void fill(const OutputBuffer& buffer, const Tensor& x) {
    const std::vector<double> values = x.to_vector<double>();
    for (std::size_t index = 0; index < values.size(); ++index)
      std::memcpy(static_cast<char*>(buffer.data) + index * size_of(x.dtype()),
                  Scalar(values[index]).to(x.dtype()).bytes(), size_of(x.dtype()));
  }

  Executable executable_;
  std::vector<std::vector<char>> memory_;
  std::vector<InputBuffer> inputs_;
  std::vector<OutputBuffer> outputs_;
};

}  // namespace

void show(const Request& request) {
  const std::string ending = std::filesystem::path(request.file).extension();
  if (ending == ".safetensors" || ending == ".npz" || ending == ".npy" || ending == ".json")
    return show_tensors("Tensors", io::load(request.file));
  const onnx::Model model = onnx::load(request.file);
  for (const auto& [title, ports] : {std::pair{"Inputs", model.inputs()}, std::pair{"Outputs", model.outputs()}}) {
    fmt::print("{}:\n", title);
    for (const onnx::Port& port : ports) fmt::print("  {}\n", printable(to_string(port)));
  }
  show_tensors("Parameters", model.params());
  fmt::print("Operations:\n");
  for (const auto& [name, count] : model.operations()) fmt::print("  {}: {}\n", printable(name), count);
}

void run_model(const Request& request) {
  const onnx::Model model = onnx::load(request.file);
  const std::vector<Tensor> outputs = model(model.params(), read_inputs(request, model));
  if (request.output.ends_with(".npy") && outputs.size() == 1) return io::save_array(request.output, outputs[0]);
  const auto name_of = [&](const std::string& number) { return model.outputs()[std::stoul(number)].name; };
  if (!request.output.empty()) return io::save(request.output, outputs, {.rename = name_of});
  for (std::size_t index = 0; index < outputs.size(); ++index)
    std::cout << printable(model.outputs()[index].name) << ":\n" << outputs[index] << '\n';
}

void time_model(const Request& request) {
  const onnx::Model model = onnx::load(request.file);
  const std::vector<Tensor> inputs =
      request.inputs.empty() ? made_up_inputs(request, model) : without_halves(read_inputs(request, model));
  std::optional<Runner> runner;
  const double compiling = seconds_of([&] { runner.emplace(model, inputs); });
  runner->run(1);
  constexpr double kTurnSeconds = 0.01;
  const auto calls = 1 + static_cast<std::int64_t>(kTurnSeconds / seconds_of([&] { runner->run(1); }));
  std::vector<double> turns;
  for (double spent = 0; spent < request.seconds; spent += turns.back())
    turns.push_back(seconds_of([&] { runner->run(calls); }));
  std::ranges::sort(turns);
  const double to_microseconds = 1e6 / static_cast<double>(calls);
  fmt::print("Call: {:.2f} us (median), {:.2f} us (best), on one core\n", turns[turns.size() / 2] * to_microseconds,
             turns[0] * to_microseconds);
  fmt::print("Compiled in {:.2f} s, to {} kernels and {:.3g} MB of workspace\n", compiling, runner->stats().kernels,
             static_cast<double>(runner->stats().arena_bytes) / 1e6);
  std::fflush(stdout);
  std::cout << profile([&] { runner->run(3 * calls); });
}

void export_model(const Request& request) {
  const onnx::Model model = onnx::load(request.file);
  ExportOptions options{.name = request.name, .order = request.order};
  for (const onnx::Port& port : model.inputs()) options.inputs.push_back(port.name);
  for (const onnx::Port& port : model.outputs()) options.outputs.push_back(port.name);
  const auto in_precision = [&](const Tensor& x) {
    return request.in_float64 && is_floating(x.dtype()) ? x.to(DType::f64) : x;
  };
  const Tree params = tree_map(in_precision, model.params());
  const std::vector<Tensor> inputs = tree_map(in_precision, model.placeholders(request.sizes));
  const std::string path = request.output.empty()
                               ? std::filesystem::path(request.file).filename().replace_extension(".c").string()
                               : request.output;
  request.for_casadi ? export_casadi(path, options, on_buffers(model), params, inputs)
                     : export_c(path, options, on_buffers(model), params, inputs);
}

}  // namespace weft::command
