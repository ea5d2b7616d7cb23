#include "weft/onnx/model.hpp"

#include <fmt/format.h>

#include <set>

#include "io/contents.hpp"
#include "io/stored.hpp"
#include "onnx/import/check.hpp"
#include "onnx/import/parameters.hpp"
#include "onnx/import/pytorch.hpp"
#include "tensor/node.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/reduction.hpp"
#include "weft/transform/vmap.hpp"
#include "weft/tree/tools.hpp"

namespace weft::detail {

struct OnnxModel {
  OnnxModel(const std::string& path, const weft::onnx::LoadOptions& options)
      : file(onnx::read_file(path)), functions(file.functions), max_steps(options.max_steps) {
    check_tensor_count(file.graph.initializers.size());
    restore_ties_of_pytorch(file);
    check_file(file, functions);
    check_distinct(file.graph.initializers, &onnx::Initializer::name);
    parameters = find_parameters(file, options.parameters);
    std::vector<Tree::Child> leaves;
    for (const auto& [index, name] : parameters) leaves.emplace_back(name, file.graph.initializers[index].value);
    params = nest(leaves);

    // Old files list their initializers among the inputs.
    std::set<std::string_view> stored;
    for (const onnx::Initializer& initializer : file.graph.initializers) stored.insert(initializer.name);
    for (const onnx::ValueInfo& input : file.graph.inputs) {
      if (!stored.contains(input.port.name)) inputs.push_back(input.port);
    }
    for (const onnx::ValueInfo& output : file.graph.outputs) outputs.push_back(output.port);
  }

  /// What `given` has in place of a parameter.
  Tensor value_of(const onnx::Parameter& parameter, const Tree& given) const {
    Tensor value = given.at(parameter.path);
    const Spec& spec = file.graph.initializers[parameter.index].value.spec();
    if (value.shape() != spec.shape || is_inexact(value.dtype()) != is_inexact(spec.dtype))
      fail("onnx::Model: the parameter \"{}\" is a {}, but the file has a {}.", parameter.path, value.spec(), spec);
    return value;
  }

  onnx::File file;
  onnx::Functions functions;
  std::optional<std::int64_t> max_steps;
  std::vector<onnx::Parameter> parameters;
  Tree params;
  std::vector<weft::onnx::Port> inputs;
  std::vector<weft::onnx::Port> outputs;
};

}  // namespace weft::detail

namespace weft::onnx {

namespace {

using detail::fail;

bool has_shape(const Port& port, const Shape& shape) {
  const auto fits = [](const Size& size, std::int64_t length) { return size.length.value_or(length) == length; };
  return !port.shape || std::ranges::equal(*port.shape, shape, fits);
}

/// Whether the file fixes the batch at 1, and `x` has another.
bool needs_mapping(const Port& port, const Tensor& x) {
  return x.rank() > 0 && !has_shape(port, x.shape()) && has_shape(port, detail::with_size(x.shape(), 0, 1));
}

Tensor checked_input(const Port& port, const Tensor& x) {
  const bool are_integers = is_integer(x.dtype()) && is_integer(port.dtype) && can_cast(x.dtype(), port.dtype);
  const bool are_floats = is_floating(x.dtype()) && is_floating(port.dtype);
  if (!has_shape(port, x.shape()) || !(x.dtype() == port.dtype || are_integers || are_floats)) {
    fail("onnx::Model: the file takes {}, but got a {}.{}", to_string(port), x.spec(),
         needs_mapping(port, x) ? " For a batch, use vmap or the model's layer()." : "");
  }
  return are_integers ? x.to(port.dtype) : x;
}

/// The model on each example of a batch in turn.
std::vector<Tensor> mapped(const Model& model, const Tree& params, const std::vector<Tensor>& inputs) {
  return vmap([&](std::vector<Tensor> example) {
    for (Tensor& x : example) x = expand_dims(x, 0);
    std::vector<Tensor> outputs = model(params, example);
    for (Tensor& y : outputs) y = y.rank() > 0 && y.size(0) == 1 ? y[0] : y;
    return outputs;
  })(inputs);
}

}  // namespace

std::string to_string(const Port& port) {
  std::vector<std::string> sizes;
  for (const auto& [length, name] : port.shape.value_or(std::vector{Size{.name = "..."}}))
    sizes.push_back(length ? std::to_string(*length) : name.empty() ? "?" : name);
  return fmt::format("{}: {}[{}]", port.name, port.dtype, fmt::join(sizes, ", "));
}

std::vector<Tensor> Model::operator()(const Tree& params, const std::vector<Tensor>& inputs) const {
  const detail::OnnxModel& model = *model_;
  if (inputs.size() != model.inputs.size()) {
    std::string ports;
    for (const Port& port : model.inputs) ports += "\n  " + to_string(port);
    fail("onnx::Model: it got {} input(s), but the file has {}:{}", inputs.size(), model.inputs.size(), ports);
  }
  detail::onnx::Run run{{model_, &model.functions}, false, model.max_steps};
  detail::onnx::Frame frame(run, model.file.opsets);
  const auto bind = [&](const std::string& name, const Tensor& x) {
    run.is_traced = run.is_traced || !detail::node_of(x).has_data();
    frame.bind(name, x);
  };
  for (const detail::onnx::Parameter& parameter : model.parameters)
    bind(model.file.graph.initializers[parameter.index].name, model.value_of(parameter, params));
  for (std::size_t index = 0; index < inputs.size(); ++index)
    bind(model.inputs[index].name, checked_input(model.inputs[index], inputs[index]));

  std::vector<Tensor> outputs;
  for (const detail::onnx::Value& output : frame.evaluate(model.file.graph)) {
    if (!output.tensor.defined())
      fail("onnx::Model: the output '{}' is not a tensor.", model.outputs[outputs.size()].name);
    outputs.push_back(detail::without_tie(output.tensor));
  }
  return outputs;
}

const Tree& Model::params() const { return model_->params; }
const std::vector<Port>& Model::inputs() const { return model_->inputs; }
const std::vector<Port>& Model::outputs() const { return model_->outputs; }

std::vector<Tensor> Model::placeholders(const std::map<std::string, std::int64_t>& lengths) const {
  std::map<std::string, std::int64_t> unused = lengths;
  for (const auto& [name, length] : lengths) {
    if (length < 0) fail("onnx::Model: the size '{}' cannot have the length {}.", name, length);
  }
  std::vector<Tensor> inputs;
  std::string ports;
  for (const Port& port : model_->inputs) {
    if (!port.shape) fail("onnx::Model: the file gives no shape for {}.", detail::describe_name(port.name));
    Shape shape;
    for (const auto& [length, name] : *port.shape) {
      if (shape.rank() == kMaxRank)
        fail("onnx::Model: {} has more than {} axes.", detail::describe_name(port.name), kMaxRank);
      shape.push_back(length.value_or(lengths.contains(name) ? lengths.at(name) : 1));
      unused.erase(name);
    }
    inputs.push_back(placeholder(shape, is_half(port.dtype) ? DType::f32 : port.dtype));
    ports += "\n  " + to_string(port);
  }
  if (!unused.empty()) fail("onnx::Model: no input has a size called '{}'. They are:{}", unused.begin()->first, ports);
  return inputs;
}

std::map<std::string, std::int64_t> Model::operations() const {
  std::map<std::string, std::int64_t> counts;
  const auto count = [&](const detail::onnx::Node& node) {
    ++counts[node.domain.empty() ? node.op_type : node.domain + "." + node.op_type];
  };
  for_each_node(model_->file.graph, count);
  for (const detail::onnx::Function& function : model_->file.functions) for_each_node(function.body, count);
  return counts;
}

namespace {

struct OnnxLayer {
  nn::Variables init(const Tensor& /*key*/, DType dtype) const {
    // float32 is the default, which must not round the file's weights.
    const auto converted = [&](const Tensor& x) {
      return is_floating(x.dtype()) && (dtype != DType::f32 || is_half(x.dtype())) ? x.to(dtype) : x;
    };
    return {tree_map(converted, model.params()), {}};
  }

  std::pair<Tree, Tree> apply(const Tree& x, const Tree& params, const Tree& state) const {
    std::vector<Tensor> inputs;
    for (const auto& [path, input] : x.leaves()) inputs.push_back(input);
    const bool is_mapped = !inputs.empty() && std::ranges::equal(model.inputs(), inputs, needs_mapping);
    const std::vector<Tensor> outputs = is_mapped ? mapped(model, params, inputs) : model(params, inputs);
    return {outputs.size() == 1 ? Tree(outputs[0]) : nn::pack({outputs.begin(), outputs.end()}), state};
  }

  Model model;
};

}  // namespace

nn::Layer Model::layer() const { return OnnxLayer{*this}; }

void Model::save(const std::string& path, const Tree& params) const {
  detail::naming_file("save", path, [&] {
    detail::onnx::File file = model_->file;
    for (const detail::onnx::Parameter& parameter : model_->parameters) {
      Tensor& stored = file.graph.initializers[parameter.index].value;
      const Tensor value = model_->value_of(parameter, params);
      stored = value.to(stored.dtype());
      if (is_floating(value.dtype()) && any(isinf(stored) && !isinf(value)).item<bool>())
        fail("the parameter \"{}\" has values that are too large for the file's {}", parameter.path, stored.dtype());
    }
    write_file(path, file, false);
  });
}

Model load(const std::string& path, const LoadOptions& options) {
  return detail::naming_file("load", path, [&] { return Model(std::make_shared<detail::OnnxModel>(path, options)); });
}

}  // namespace weft::onnx
