#include "onnx/import/pytorch.hpp"

#include <set>

#include "core/fail.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::detail::onnx {

namespace {

/// Each text between `opening` and the next quote.
std::set<std::string> quoted_after(std::string_view text, std::string_view opening) {
  std::set<std::string> names;
  for (std::size_t at = text.find(opening); at != std::string_view::npos; at = text.find(opening)) {
    text.remove_prefix(at + opening.size());
    const std::string_view name = text.substr(0, text.find('\''));
    names.emplace(name);
    text.remove_prefix(std::min(name.size() + 1, text.size()));
  }
  return names;
}

std::string_view note(const Notes& notes, const std::string& key) {
  const auto found = notes.find(key);
  return found != notes.end() ? std::string_view(found->second) : "";
}

constexpr const char* kSignature = "pkg.torch.export.ExportedProgram.graph_signature";

using Stored = std::map<std::string, Tensor, std::less<>>;

Stored floating_tensors(const Graph& graph) {
  Stored stored;
  for (const Initializer& x : graph.initializers) {
    if (x.value.defined() && is_floating(x.value.dtype())) stored[x.name] = x.value;
  }
  return stored;
}

/// The older exporter leaves an Identity under the name of each parameter that it has dropped.
void store_copies(Graph& graph) {
  const Stored stored = floating_tensors(graph);
  std::set<std::string> outputs;
  for (const ValueInfo& output : graph.outputs) outputs.insert(output.port.name);
  std::erase_if(graph.nodes, [&](const Node& node) {
    if (node.op_type != "Identity" || node.inputs.size() != 1 || node.outputs.size() != 1) return false;
    const std::string& name = node.outputs[0];
    if (!stored.contains(node.inputs[0]) || name.empty() || name.starts_with('/') || outputs.contains(name))
      return false;
    graph.initializers.push_back({name, stored.at(node.inputs[0])});
    return true;
  });
}

/// The module's parameters that the call behind a node takes. `targets` has their names, by those of their variables.
Names parameters_of_call(const Node& node, const std::map<std::string, std::string>& targets) {
  Names names;
  std::string_view call = note(node.notes, "pkg.torch.onnx.fx_node");
  for (std::size_t at = call.find('%'); at != std::string_view::npos; at = call.find('%')) {
    call.remove_prefix(at + 1);
    const auto found = targets.find(std::string(call.substr(0, std::min(call.find_first_of(",)] %"), call.size()))));
    if (found != targets.end()) names.push_back(found->second);
  }
  return names;
}

/// The newer one notes which parameters each node came from. A stored tensor that stands for several is stored again.
void separate_uses(Graph& graph) {
  std::map<std::string, std::string> targets;
  for (std::string_view rest = note(graph.notes, kSignature); !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    for (const std::string& target : quoted_after(line, "PARAMETER target='"))
      targets[std::string(line.substr(0, line.find(':')))] = target;
  }
  const std::map<std::string, bool> verdicts = verdicts_of_pytorch(graph);
  const Stored stored = floating_tensors(graph);
  std::map<std::string, std::string> first_meanings;
  for (const auto& [variable, target] : targets) first_meanings[target] = target;
  std::set<std::string> added;
  for (Node& node : graph.nodes) {
    const Names taken = parameters_of_call(node, targets);
    for (std::string& input : node.inputs) {
      if (!verdicts.contains(input) || !verdicts.at(input) || !stored.contains(input) ||
          std::ranges::count(taken, input) > 0)
        continue;
      const auto fits = [&](const std::string& name) {
        return !stored.contains(name) && name.ends_with("bias") == input.ends_with("bias");
      };
      if (std::ranges::count_if(taken, fits) != 1) continue;
      const std::string& meaning = *std::ranges::find_if(taken, fits);
      const std::string& first = first_meanings.emplace(input, meaning).first->second;
      if (first == meaning) continue;
      // A tensor that the exporter computed has another layout than the parameter.
      const std::string name = first == input ? meaning : fmt::format("{}_as_{}", meaning, input);
      if (added.insert(name).second) graph.initializers.push_back({name, stored.at(input)});
      input = name;
    }
  }
}

/// Only the tensors that an exporter computed have no dot in their names.
void transpose_tied(Graph& graph) {
  constexpr std::size_t kMostCandidates = 1000;
  Stored named = floating_tensors(graph);
  std::erase_if(named, [](const auto& x) { return x.second.rank() != 2 || x.first.find('.') == std::string::npos; });
  if (named.size() > kMostCandidates) return;
  std::set<std::string> inputs;
  for (const ValueInfo& input : graph.inputs) inputs.insert(input.port.name);
  std::erase_if(graph.initializers, [&](const Initializer& x) {
    if (!x.value.defined() || x.value.rank() != 2 || x.value.size() == 0 || x.name.find('.') != std::string::npos ||
        inputs.contains(x.name))
      return false;
    const Tensor turned = transpose(x.value);
    const auto original = std::ranges::find_if(named, [&](const auto& other) {
      return other.second.spec() == turned.spec() && all(other.second[0] == turned[0]).template item<bool>() &&
             all(other.second == turned).template item<bool>();
    });
    // Two weights that start as zeros are not tied.
    if (original == named.end() || all(turned == turned[0][0]).item<bool>()) return false;
    graph.nodes.insert(graph.nodes.begin(), {"Transpose", {original->first}, {x.name}});
    return true;
  });
}

}  // namespace

std::map<std::string, bool> verdicts_of_pytorch(const Graph& graph) {
  const std::set<std::string> parameters = quoted_after(note(graph.notes, kSignature), "PARAMETER target='");
  std::map<std::string, bool> verdicts;
  for (const auto& [port, has_type, refusal, notes, texts] : graph.value_info) {
    const std::string_view kind = note(notes, "pkg.torch.export.graph_signature.InputSpec.kind");
    const std::set<std::string> sources = quoted_after(note(notes, "pkg.onnxscript.optimizer.folded_from"), "'");
    if (kind.empty() && (sources.empty() || parameters.empty())) continue;
    verdicts[port.name] = kind == "PARAMETER" || std::ranges::any_of(sources, [&](const std::string& source) {
                            return parameters.contains(source);
                          });
  }
  return verdicts;
}

void restore_ties_of_pytorch(File& file) {
  if (file.producer != "pytorch") return;
  store_copies(file.graph);
  separate_uses(file.graph);
  transpose_tied(file.graph);
}

}  // namespace weft::detail::onnx
