#include "weft/onnx/save.hpp"

#include <set>

#include "io/contents.hpp"
#include "onnx/export/open_batch.hpp"
#include "onnx/export/program_writer.hpp"
#include "platform/version.hpp"
#include "portable/lower.hpp"
#include "transform/trace.hpp"

namespace weft::detail {

namespace onnx {

namespace {

/// The oldest that has Gelu, and the one that Attention and RMSNormalization need.
constexpr std::int64_t kUsualOpset = 20, kAttentionOpset = 23;

Names names_for(const Names& given, std::size_t count, std::string_view kind) {
  if (!given.empty() && given.size() != count)
    fail("it has {} {}(s), but {} names for them", count, kind, given.size());
  Names names = given;
  while (names.size() < count) names.push_back(fmt::format("{}_{}", kind, names.size()));
  return names;
}

/// Adds the local functions that the graph needs, each after those that it needs itself.
void add_functions(const Graph& graph, Export& shared, File& file) {
  for_each_node(graph, [&](const Node& node) {
    if (node.op_type == "Attention" || node.op_type == "RMSNormalization") file.opsets[""] = kAttentionOpset;
    if (node.domain != kWeft) return;
    file.opsets[kWeft] = 1;
    Names names{node.op_type};
    for (const char* mode : {"backward", "forward"}) {
      if (const Attribute* rule = node.find(mode)) names.push_back(rule->strings[0]);
    }
    for (const std::string& name : names) {
      auto function = shared.functions.extract(name);
      if (function.empty()) continue;
      add_functions(function.mapped().body, shared, file);
      file.functions.push_back(std::move(function.mapped()));
    }
  });
}

class Exporter {
 public:
  Exporter(const weft::onnx::SaveOptions& options, const FlatFunction& f, const NamedLeaves& weights,
           const Leaves& inputs)
      : options_(options), f_(f), weights_(weights.leaves), inputs_(specs_of(inputs)), names_(weights.paths) {
    for (std::string& name : names_) name = name.empty() ? "weight" : name;
    names_ = join(names_, names_for(options.inputs, inputs.size(), "input"));
    const Names all = join(names_, options.outputs);
    while (std::ranges::any_of(all, [&](const std::string& name) { return name.starts_with(prefix_); })) prefix_ += '_';
  }

  File run() const {
    if (!options_.any_batch) {
      Export shared{origins_, prefix_};
      return written(shared);
    }
    if (inputs_.empty() || inputs_[0].shape.empty()) fail("any_batch needs a first input that has an axis");
    // They lie far apart, and differ in their factors. A second try is for a function that has one as another size.
    try {
      return for_any_batch({11, 74, 1035});
    } catch (const Error&) {
      return for_any_batch({19, 86, 1065});
    }
  }

 private:
  Probe probed(std::int64_t batch) const {
    Export shared{origins_, prefix_, batch};
    return {batch, written(shared)};
  }

  File for_any_batch(const std::array<std::int64_t, 3>& batches) const {
    Export shared{origins_, prefix_, batches[0]};
    std::vector<Probe> probes;
    try {
      probes = {{batches[0], written(shared)}, probed(batches[1]), probed(batches[2])};
    } catch (const Error& error) {
      fail("with {} or more as the first size of each input that has {} there: {}", batches[0], inputs_[0].shape[0],
           error.what());
    }
    // Short batches reveal a `min` or a `max`. One may also fail, or be written in other steps, since it is 1 or equals
    // another size. That is unlikely to hold for them all.
    std::size_t traced = 0;
    for (const std::int64_t batch :
         std::set<std::int64_t>{1, 2, 3, 5, std::max<std::int64_t>(inputs_[0].shape[0], 1)}) {
      try {
        Probe probe = probed(batch);
        traced += batch > 1 && batch <= 5 ? 1 : 0;
        if (first_difference(probes[0].file, probe.file).empty()) probes.push_back(std::move(probe));
      } catch (const Error&) {
        continue;
      }
    }
    const auto is_short = [](const Probe& probe) { return probe.batch <= 5; };
    if (traced >= 3 && std::ranges::none_of(probes, is_short))
      fail("the function takes other steps for a short batch, so that cannot be left open");
    open_batch(probes, shared);
    return std::move(probes[0].file);
  }

  File written(Export& shared) const {
    std::vector<Spec> specs = join(specs_of(weights_), inputs_);
    Builder out(shared);
    for (std::size_t index = 0; index < specs.size(); ++index) {
      Shape& shape = specs[index].shape;
      if (index < weights_.size()) {
        out.graph().initializers.push_back({names_[index], portable::in_pairs(weights_[index])});
        continue;
      }
      if (shared.batch > 0 && !shape.empty() && shape[0] == inputs_[0].shape[0]) shape[0] = shared.batch;
      out.add_input(names_[index], portable::in_pairs(specs[index]));
    }
    const Trace traced = trace_anywhere(trace, f_, specs);
    if (!traced.captures.empty()) fail("the function captures a tensor that a transform around the call is tracing");
    const Program program = portable::lowered(traced.program);
    const Names outputs = ProgramWriter(out, program, true).run(names_);
    const Names output_names = names_for(options_.outputs, outputs.size(), "output");
    if (outputs.empty()) fail("the function gives no tensor");
    std::set<std::string> seen{""};
    for (const std::string& name : join(names_, output_names)) {
      if (!seen.insert(name).second) fail("the name '{}' is empty, or is used twice", name);
    }
    for (std::size_t index = 0; index < outputs.size(); ++index)
      out.add_output(outputs[index], program[program.outputs[index]].spec, output_names[index]);

    File file{
        .producer = kWeft, .opsets = {{"", kUsualOpset}}, .graph = std::move(out.graph()), .texts = {{3, kVersion}}};
    finish(file.graph);
    add_functions(file.graph, shared, file);
    for (Function& function : file.functions) function.opsets = file.opsets;
    return file;
  }

  const weft::onnx::SaveOptions& options_;
  const FlatFunction& f_;
  Leaves weights_;
  std::vector<Spec> inputs_;
  Names names_;  // of the weights and the inputs
  std::string prefix_ = "t_";
  Origins origins_;
};

}  // namespace

}  // namespace onnx

void save_onnx(const std::string& path, const weft::onnx::SaveOptions& options, const FlatFunction& f,
               const SplitArguments& given) {
  naming_file("save", path, [&] {
    write_file(path, onnx::Exporter(options, f, given.weights, given.inputs).run(), options.external_data);
  });
}

}  // namespace weft::detail
