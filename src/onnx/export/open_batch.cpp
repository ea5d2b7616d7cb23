#include "onnx/export/open_batch.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/fail.hpp"
#include "transform/leaves.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::detail::onnx {

namespace {

using Batches = std::vector<std::int64_t>;

[[noreturn]] void refuse_batch(const std::string& what) {
  fail("{} depends on the length of the batch, so that cannot be left open", what);
}

/// The main graph, and then the functions' bodies.
std::vector<const Graph*> graphs_of(const File& file) {
  std::vector graphs{&file.graph};
  for (const Function& function : file.functions) graphs.push_back(&function.body);
  return graphs;
}

std::string difference_of(const Graph& a, const Graph& b) {
  if (a.inputs.size() != b.inputs.size() || a.outputs.size() != b.outputs.size()) return "the number of values";
  const auto plain = [](const Attribute& x) { return std::tie(x.name, x.kind, x.ints, x.floats, x.strings); };
  for (std::size_t index = 0; index < std::min(a.nodes.size(), b.nodes.size()); ++index) {
    const Node &x = a.nodes[index], &y = b.nodes[index];
    if (x.op_type != y.op_type || x.inputs != y.inputs || x.outputs != y.outputs || x.notes != y.notes ||
        !std::ranges::equal(x.attributes, y.attributes, {}, plain, plain))
      return fmt::format("which steps it takes, from a {} on,", x.op_type);
    for (std::size_t at = 0; at < x.attributes.size(); ++at) {
      const Attribute &own = x.attributes[at], &other = y.attributes[at];
      if (own.value.defined() && own.value.spec() != other.value.spec())
        return fmt::format("a constant that is a {} or a {}", own.value.spec(), other.value.spec());
      if (std::string inner = own.body != nullptr ? difference_of(*own.body, *other.body) : ""; !inner.empty())
        return inner;
    }
  }
  return a.nodes.size() == b.nodes.size() ? "" : "the number of steps";
}

/// factor batch^power + offset.
struct Formula {
  double factor, power, offset;
};

Formula fitted(const Batches& batches, const std::vector<double>& values, DType dtype) {
  const auto length = [&](std::size_t index) { return static_cast<double>(batches[index]); };
  const double slope = (values[2] - values[0]) / (length(2) - length(0));
  std::vector<Formula> candidates;
  for (const double power : {-2.0, 2.0, -0.5, 0.5, -1.0, 1.0}) {
    if (is_floating(dtype)) candidates.push_back({values[0] / std::pow(length(0), power), power, 0});
  }
  if (is_floating(dtype) || slope == std::round(slope)) candidates.push_back({slope, 1, values[0] - slope * length(0)});
  const double tolerance = is_floating(dtype) ? 4 * finfo(dtype).eps : 0;
  for (const Formula& f : candidates) {
    std::size_t index = 0;
    const auto fits = [&](double value) {
      return std::abs(f.factor * std::pow(length(index++), f.power) + f.offset - value) <= tolerance * std::abs(value);
    };
    if (std::ranges::all_of(values, fits)) return f;
  }
  refuse_batch(
      fmt::format("a number that is [{}] for the lengths [{}]", fmt::join(values, ", "), fmt::join(batches, ", ")));
}

class BatchOpener {
 public:
  BatchOpener(Batches batches, Export& shared) : batches_(std::move(batches)), shared_(shared) {}

  /// Rewrites the first of the graphs, which are alike.
  void open(const std::vector<Graph*>& graphs) {
    Graph& graph = *graphs[0];
    for (const auto ports : {&Graph::inputs, &Graph::outputs}) {
      for (std::size_t index = 0; index < (graph.*ports).size(); ++index)
        open((graph.*ports)[index].port, (graphs[1]->*ports)[index].port);
    }
    Builder out(shared_);
    for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
      Node& node = graph.nodes[index];
      for (std::size_t at = 0; at < node.attributes.size(); ++at) {
        std::vector<Graph*> bodies;
        Leaves constants;
        for (const Graph* each : graphs) {
          bodies.push_back(each->nodes[index].attributes[at].body.get());
          constants.push_back(each->nodes[index].attributes[at].value);
        }
        if (bodies[0] != nullptr) open(bodies);
        const auto differs = [&a = constants[0]](const Tensor& b) {
          return any(a != b && (a == a || b == b)).item<bool>();
        };
        if (constants[0].defined() && std::ranges::any_of(constants, differs))
          node = {"Identity", {computed(out, constants)}, node.outputs};
      }
      out.graph().nodes.push_back(std::move(node));
    }
    graph.nodes = std::move(out.graph().nodes);
  }

 private:
  void open(weft::onnx::Port& port, const weft::onnx::Port& second) const {
    if (!port.shape || !second.shape || port.shape->size() != second.shape->size()) return;
    for (std::size_t axis = 0; axis < port.shape->size(); ++axis) {
      weft::onnx::Size& size = (*port.shape)[axis];
      const std::optional<std::int64_t> other = (*second.shape)[axis].length;
      if (size.length != other) size = {.name = size.length == batches_[0] && other == batches_[1] ? "batch" : ""};
    }
  }

  /// In float64, which holds every size exactly.
  std::string computed(Builder& out, const Leaves& constants) const {
    const Tensor by_element = reshape(stack(constants, -1), {constants[0].size(), std::ssize(constants)});
    std::vector<double> factors, powers, offsets;
    for (std::int64_t index = 0; index < by_element.size(0); ++index) {
      const Formula f = fitted(batches_, by_element[index].to_vector<double>(), constants[0].dtype());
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

  Batches batches_;
  Export& shared_;
};

}  // namespace

std::string first_difference(const File& a, const File& b) {
  const auto own = graphs_of(a), other = graphs_of(b);
  for (std::size_t index = 0; index < std::min(own.size(), other.size()); ++index) {
    if (std::string text = difference_of(*own[index], *other[index]); !text.empty()) return text;
  }
  return own.size() == other.size() ? "" : "the number of functions";
}

void open_batch(std::vector<Probe>& probes, Export& shared) {
  File& file = probes[0].file;
  Batches batches;
  for (const Probe& probe : probes) {
    if (const std::string difference = first_difference(file, probe.file); !difference.empty())
      refuse_batch(difference);
    batches.push_back(probe.batch);
  }
  BatchOpener opener(batches, shared);
  for (std::size_t index = 0; index <= file.functions.size(); ++index) {
    std::vector<Graph*> graphs;
    for (Probe& probe : probes)
      graphs.push_back(index == 0 ? &probe.file.graph : &probe.file.functions[index - 1].body);
    opener.open(graphs);
  }

  Builder first(shared);
  const std::string length = first.add("Shape", {file.graph.inputs[0].port.name}, {attribute("end", 1)});
  first.graph().nodes.push_back({"Squeeze", {length}, {shared.batch_name()}});
  file.graph.nodes = join(first.graph().nodes, file.graph.nodes);
  finish(file.graph);
}

}  // namespace weft::detail::onnx
