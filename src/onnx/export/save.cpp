#include "weft/onnx/save.hpp"

#include <set>

#include "io/contents.hpp"
#include "onnx/export/open_batch.hpp"
#include "onnx/export/program_writer.hpp"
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
    // They lie far apart, so that no choice which depends on the length goes unseen. A second try is for a function
    // that has one of them as another size.
    try {
      return for_any_batch({11, 67, 1031});
    } catch (const Error&) {
      return for_any_batch({19, 83, 1061});
    }
  }

 private:
  File for_any_batch(const Batches& batches) const {
    std::array<Export, 3> shared{
        {{origins_, prefix_, batches[0]}, {origins_, prefix_, batches[1]}, {origins_, prefix_, batches[2]}}};
    std::array files{written(shared[0]), written(shared[1]), written(shared[2])};
    open_batch(files, batches, shared[0]);
    return std::move(files[0]);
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

    File file{.producer = kWeft, .opsets = {{"", kUsualOpset}}, .graph = std::move(out.graph())};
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
               const NamedLeaves& weights, const Leaves& inputs) {
  naming_file("save", path,
              [&] { write_file(path, onnx::Exporter(options, f, weights, inputs).run(), options.external_data); });
}

}  // namespace weft::detail
