#include "onnx/import/parameters.hpp"

#include <fmt/format.h>

#include <set>

#include "io/stored.hpp"
#include "onnx/import/pytorch.hpp"
#include "onnx/operators/table.hpp"
#include "weft/ops/complex.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::detail::onnx {

namespace {

using NameSet = std::set<std::string, std::less<>>;

/// The values that are an operator's settings, such as running statistics or the scales of a Resize.
NameSet find_settings(const Graph& graph) {
  NameSet settings;
  std::vector<const Node*> copies;
  for_each_node(graph, [&](const Node& node) {
    const Operator* known = find_operator(node);
    for (std::size_t input = 0; known != nullptr && input < node.inputs.size(); ++input) {
      if (known->is_setting(input)) settings.insert(node.inputs[input]);
    }
    if ((node.op_type == "Identity" || node.op_type == "Cast") && !node.inputs.empty() && !node.outputs.empty())
      copies.push_back(&node);
  });
  for (auto copy = copies.rbegin(); copy != copies.rend(); ++copy) {
    if (settings.contains((*copy)->outputs[0])) settings.insert((*copy)->inputs[0]);
  }
  return settings;
}

bool looks_like_weight(const Initializer& stored) {
  // A mask holds infinities, or the lowest number.
  constexpr double kLargestWeight = 6e4;
  return stored.value.rank() > 0 && !stored.name.ends_with("running_mean") && !stored.name.ends_with("running_var") &&
         stored.value.size() > 0 && min(real(stored.value)).item<double>() > -kLargestWeight;
}

/// Gives each name a path that no other has, and that is not inside another.
class Paths {
 public:
  std::string add(std::string name) {
    if (!fits(name)) std::ranges::replace(name, '.', '_');
    for (const std::string stem = name; !fits(name);) name = fmt::format("{}_{}", stem, ++renamed_);
    leaves_.insert(name);
    for (std::size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1))
      branches_.insert(name.substr(0, dot));
    return name;
  }

 private:
  bool fits(const std::string& name) const {
    constexpr int kMostDots = 30;
    if (("." + name + ".").find("..") != std::string::npos || std::ranges::count(name, '.') > kMostDots) return false;
    for (std::size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1)) {
      if (leaves_.contains(std::string_view(name).substr(0, dot))) return false;
    }
    return !leaves_.contains(name) && !branches_.contains(name);
  }

  NameSet leaves_;
  NameSet branches_;
  std::int64_t renamed_ = 0;
};

}  // namespace

std::vector<Parameter> find_parameters(const File& file, const Names& wanted) {
  const std::map<std::string, bool> verdicts = verdicts_of_pytorch(file.graph);
  const NameSet settings = find_settings(file.graph);
  NameSet unseen(wanted.begin(), wanted.end());
  std::vector<Parameter> parameters;
  Names constants;
  Paths paths;
  for (std::size_t index = 0; index < file.graph.initializers.size(); ++index) {
    const Initializer& stored = file.graph.initializers[index];
    const auto verdict = verdicts.find(stored.name);
    // In Weft's own files, the initializers are the weights of the function.
    if (unseen.erase(stored.name) > 0 || file.producer == kWeft ||
        (is_inexact(stored.value.dtype()) &&
         (verdict != verdicts.end() ? verdict->second
                                    : !settings.contains(stored.name) && looks_like_weight(stored)))) {
      parameters.push_back({index, paths.add(stored.name)});
    } else if (is_inexact(stored.value.dtype())) {
      constants.push_back(describe_name(stored.name));
    }
  }
  if (unseen.empty()) return parameters;
  constants.resize(std::min<std::size_t>(constants.size(), 50));
  fail("{} is to be a parameter, but the file stores no such tensor. Its floating constants are [{}]",
       describe_name(*unseen.begin()), fmt::join(constants, ", "));
}

}  // namespace weft::detail::onnx
