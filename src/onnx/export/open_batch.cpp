#include "onnx/export/open_batch.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::detail::onnx {

namespace {

void require_alike(bool holds) {
  if (!holds) fail("the function's steps or constants depend on the length of the batch, so that cannot be left open");
}

bool have_same_values(const Tensor& a, const Tensor& b) {
  if (!a.defined() || !b.defined()) return a.defined() == b.defined();
  require_alike(a.spec() == b.spec());
  return all(a == b || (a != a && b != b)).item<bool>();
}

/// factor batch^power + offset.
struct Formula {
  double factor, power, offset;
};

Formula fitted(const Batches& batches, const std::array<double, 3>& values, DType dtype) {
  const auto length = [&](int index) { return static_cast<double>(batches[index]); };
  const double slope = (values[2] - values[0]) / (length(2) - length(0));
  std::vector<Formula> candidates{{slope, 1, values[0] - slope * length(0)}};
  if (is_floating(dtype)) {
    for (const double power : {1.0, -1.0, 0.5, -0.5, 2.0, -2.0})
      candidates.insert(candidates.begin(), {values[0] / std::pow(length(0), power), power, 0});
  } else {
    require_alike(slope == std::round(slope));
  }
  const double tolerance = is_floating(dtype) ? 4 * finfo(dtype).eps : 0;
  const auto found = std::ranges::find_if(candidates, [&](const Formula& f) {
    const auto fits = [&](int index) {
      return std::abs(f.factor * std::pow(length(index), f.power) + f.offset - values[index]) <=
             tolerance * std::abs(values[index]);
    };
    return fits(1) && fits(2);
  });
  require_alike(found != candidates.end());
  return *found;
}

class BatchOpener {
 public:
  BatchOpener(const Batches& batches, Export& shared) : batches_(batches), shared_(shared) {}

  void open(Graph& graph, const Graph& second, const Graph& third) {
    for (const auto ports : {&Graph::inputs, &Graph::outputs}) {
      for (std::size_t index = 0; index < (graph.*ports).size(); ++index) {
        require_alike((second.*ports).size() == (graph.*ports).size());
        open((graph.*ports)[index].port, (second.*ports)[index].port);
      }
    }
    require_alike(graph.nodes.size() == second.nodes.size() && graph.nodes.size() == third.nodes.size());
    Builder out(shared_);
    for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
      Node& node = graph.nodes[index];
      const Node &b = second.nodes[index], &c = third.nodes[index];
      for (const Node* other : {&b, &c}) require_alike(are_alike(node, *other));
      for (std::size_t at = 0; at < node.attributes.size(); ++at) {
        const Attribute &own = node.attributes[at], &of_b = b.attributes[at], &of_c = c.attributes[at];
        if (own.body != nullptr) open(*own.body, *of_b.body, *of_c.body);
        if (!have_same_values(own.value, of_b.value) || !have_same_values(own.value, of_c.value))
          node = {"Identity", {computed(out, {own.value, of_b.value, of_c.value})}, node.outputs};
      }
      out.graph().nodes.push_back(std::move(node));
    }
    graph.nodes = std::move(out.graph().nodes);
  }

 private:
  /// But for their tensors and subgraphs.
  static bool are_alike(const Node& a, const Node& b) {
    const auto plain = [](const Attribute& x) { return std::tie(x.name, x.kind, x.ints, x.floats, x.strings); };
    return std::tie(a.op_type, a.inputs, a.outputs, a.notes) == std::tie(b.op_type, b.inputs, b.outputs, b.notes) &&
           std::ranges::equal(a.attributes, b.attributes, {}, plain, plain);
  }

  void open(weft::onnx::Port& port, const weft::onnx::Port& second) const {
    if (!port.shape || !second.shape) return;
    require_alike(port.shape->size() == second.shape->size());
    for (std::size_t axis = 0; axis < port.shape->size(); ++axis) {
      weft::onnx::Size& size = (*port.shape)[axis];
      const std::optional<std::int64_t> other = (*second.shape)[axis].length;
      if (size.length != other) size = {.name = size.length == batches_[0] && other == batches_[1] ? "batch" : ""};
    }
  }

  /// In float64, which holds every size exactly.
  std::string computed(Builder& out, const std::array<Tensor, 3>& constants) const {
    std::array<std::vector<double>, 3> values;
    std::ranges::transform(constants, values.begin(), [](const Tensor& x) { return x.to_vector<double>(); });
    std::vector<double> factors, powers, offsets;
    for (std::size_t index = 0; index < values[0].size(); ++index) {
      const Formula f = fitted(batches_, {values[0][index], values[1][index], values[2][index]}, constants[0].dtype());
      factors.push_back(f.factor);
      powers.push_back(f.power);
      offsets.push_back(f.offset);
    }
    const DType dtype = constants[0].dtype(), exact = is_floating(dtype) ? DType::f64 : DType::i64;
    const auto all = [&](const std::vector<double>& numbers) {
      return out.constant(tensor(numbers, constants[0].shape()).to(exact));
    };
    std::string length = shared_.batch_name();
    if (is_floating(dtype)) length = out.add("Pow", {out.cast(length, exact), all(powers)});
    return out.cast(out.add("Add", {out.add("Mul", {length, all(factors)}), all(offsets)}), dtype);
  }

  const Batches& batches_;
  Export& shared_;
};

}  // namespace

void open_batch(std::array<File, 3>& files, const Batches& batches, Export& shared) {
  auto& [file, second, third] = files;
  BatchOpener opener(batches, shared);
  opener.open(file.graph, second.graph, third.graph);
  require_alike(file.functions.size() == second.functions.size() && file.functions.size() == third.functions.size());
  for (std::size_t index = 0; index < file.functions.size(); ++index)
    opener.open(file.functions[index].body, second.functions[index].body, third.functions[index].body);

  Builder first(shared);
  const std::string length = first.add("Shape", {file.graph.inputs[0].port.name}, {attribute("end", 1)});
  first.graph().nodes.push_back({"Squeeze", {length}, {shared.batch_name()}});
  file.graph.nodes = join(first.graph().nodes, file.graph.nodes);
  finish(file.graph);
}

}  // namespace weft::detail::onnx
