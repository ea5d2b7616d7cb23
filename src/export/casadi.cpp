// CasADi finds a function's derivatives by their names, and composes any others from those. So beside f the file has
// jac_f and adj1_f, and for second derivatives jac_adj1_f and fwd1_jac_f.
//
// Each takes and gives matrices of doubles, as the lists of their entries by columns. A derivative takes the function's
// inputs, its outputs, and then any seeds. It has no use for the outputs, so it asks for none of their entries.

#include <numeric>

#include "export/files.hpp"
#include "io/contents.hpp"
#include "ops/axes.hpp"
#include "runtime/ahead.hpp"
#include "tensor/node.hpp"
#include "transform/trace.hpp"
#include "weft/ops/indexing.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/sparse/jacobian.hpp"

namespace weft::detail {

namespace c99 {

namespace {

using Positions = std::vector<std::int64_t>;

struct Matrix {
  std::string name;
  std::int64_t rows, columns;
  /// Rising, and counted down the columns. Without them it is dense.
  std::optional<Positions> entries{};

  std::int64_t count() const { return entries ? std::ssize(*entries) : rows * columns; }
  Matrix renamed(const std::string& prefix) const { return {prefix + name, rows, columns, entries}; }
};

struct External {
  std::string name;
  std::vector<Matrix> inputs{}, outputs{};
  FlatFunction function{};
};

Leaves placeholders_for(const std::vector<Matrix>& matrices) {
  Leaves leaves;
  for (const Matrix& matrix : matrices) leaves.push_back(placeholder({matrix.count()}, DType::f64));
  return leaves;
}

/// A tensor of rank 2 keeps its rows and columns. Any other is a column.
External values_of(const std::string& name, const Program& program, const Leaves& weights,
                   const std::vector<Port>& ports) {
  External f{name};
  for (const auto& [port, spec] : ports) {
    if (is_complex(spec.dtype)) fail("CasADi has no complex numbers, but '{}' is a {}", port, spec);
    const std::int64_t columns = spec.shape.rank() == 2 ? spec.shape[1] : 1;
    (weights.size() + f.inputs.size() < static_cast<std::size_t>(program.input_count) ? f.inputs : f.outputs)
        .push_back({port, spec.shape.rank() == 2 ? spec.shape[0] : spec.shape.elements(), columns});
  }
  f.function = [=](Leaves in) {
    for (std::size_t index = 0; index < in.size(); ++index) {
      const auto& [shape, dtype, device] = ports[index].spec;
      in[index] = (shape.rank() == 2 ? transpose(reshape(in[index], {shape[1], shape[0]})) : reshape(in[index], shape))
                      .to(dtype);
    }
    Leaves out = replay(program, join(weights, in));
    for (Tensor& y : out) y = flattened(y.rank() == 2 ? transpose(y) : y).to(DType::f64);
    return out;
  };
  return f;
}

/// Without its seeds, its outputs and its function.
External derivative_of(const External& f, const std::string& prefix) {
  External derivative{prefix + f.name, f.inputs};
  for (const Matrix& y : f.outputs) derivative.inputs.push_back({"out_" + y.name, y.rows, y.columns, Positions()});
  return derivative;
}

External product_of(const External& f, bool is_forward) {
  const std::string prefix = is_forward ? "fwd" : "adj";
  External product = derivative_of(f, prefix + "1_");
  for (const Matrix& seed : is_forward ? f.inputs : f.outputs) product.inputs.push_back(seed.renamed(prefix + "_"));
  for (const Matrix& result : is_forward ? f.outputs : f.inputs)
    product.outputs.push_back(result.renamed(prefix + "_"));
  product.function = [=](Leaves seeds) {
    const Leaves inputs = take_front(seeds, f.inputs.size());
    take_front(seeds, f.outputs.size());
    const Differentiation call(inputs, Flags(inputs.size(), true));
    const Leaves outputs = f.function(call.variables());
    return is_forward ? or_zeros(call.push_forward(outputs, seeds), outputs)
                      : or_zeros(call.pull_back(outputs, seeds), inputs);
  };
  return product;
}

/// Which of the matrices holds an entry of them all, and which of its own entries that is.
std::pair<std::size_t, std::int64_t> locate(const std::vector<Matrix>& matrices, std::int64_t entry) {
  std::size_t index = 0;
  for (; entry >= matrices[index].count(); ++index) entry -= matrices[index].count();
  return {index, entry};
}

/// It has a block for each output and input. Each of those must be dense, or have no entries.
External jacobian_of(const External& f) {
  External jacobian = derivative_of(f, "jac_");
  for (const Matrix& y : f.outputs) {
    for (const Matrix& x : f.inputs)
      jacobian.outputs.push_back(
          {fmt::format("jac_{}_{}", y.name, x.name), y.rows * y.columns, x.rows * x.columns, Positions()});
  }
  const auto whole = sparse_jacobian(f.function, placeholders_for(f.inputs));
  const Positions rows = whole.pattern().rows().to_vector<std::int64_t>(),
                  columns = whole.pattern().columns().to_vector<std::int64_t>();
  Positions by_columns(rows.size());
  std::iota(by_columns.begin(), by_columns.end(), 0);
  std::ranges::sort(by_columns, {}, [&](std::int64_t entry) { return std::pair{columns[entry], rows[entry]}; });
  std::vector<Positions> sources(jacobian.outputs.size()), entries(sources.size());
  for (const std::int64_t entry : by_columns) {
    const auto [output, row] = locate(f.outputs, rows[entry]);
    const auto [input, column] = locate(f.inputs, columns[entry]);
    const std::size_t block = output * f.inputs.size() + input;
    entries[block].push_back(column * jacobian.outputs[block].rows + row);
    sources[block].push_back(entry);
  }
  for (std::size_t block = 0; block < entries.size(); ++block) jacobian.outputs[block].entries = entries[block];
  jacobian.function = [whole, sources, count = f.inputs.size()](Leaves in) {
    const Tensor values = whole(take_front(in, count)).values();
    Leaves blocks;
    for (const Positions& own : sources) blocks.push_back(take(values, tensor(own), 0));
    return blocks;
  };
  return jacobian;
}

class InterfaceWriter {
 public:
  explicit InterfaceWriter(const std::string& name) : name_(name), source_(name) {}

  void add(const External& f) {
    const Leaves inputs = placeholders_for(f.inputs);
    const Program program = trace_ahead("export_casadi", f.function, {}, inputs);
    const std::vector<Port> ports = ports_of({}, program, 0);
    bodies_ += fmt::format("static int {}_body({}) {}\n", f.name, parameter_list(name_, ports, inputs.size(), false),
                           source_.add_function("export_casadi", program, {}));
    functions_.push_back(f);
  }

  void write(const std::string& path) {
    files_.declarations = fmt::format(
        "/* CasADi's interface for external functions, as in casadi.external(\"{}\", path_of_shared_library). The\n"
        " * workspace lies in `w`. */\n#ifndef casadi_int\n#define casadi_int long long int\n#endif\n",
        name_);
    std::int64_t longest = 0;
    for (const External& f : functions_) {
      write_interface(f);
      for (const Matrix& x : f.inputs) longest = std::max(longest, x.count());
    }
    const std::string zeros = fmt::format(
        "/* What a missing input stands for. */\nstatic const double {}_zeros[{}] = {{0}};\n\n", name_, longest + 1);
    files_.functions = bodies_ + (functions_.back().inputs.empty() ? "" : zeros) + patterns_ + files_.functions;
    write_files(path, name_, source_, files_);
  }

 private:
  /// In CasADi's form: the sizes, and then 1 if it is dense, or else the start of each column and the row of each
  /// entry.
  std::string pattern(const Matrix& matrix) {
    Positions numbers{matrix.rows, matrix.columns, 1};
    if (matrix.entries && matrix.count() != matrix.rows * matrix.columns) {
      numbers.pop_back();
      for (std::int64_t column = 0; column <= matrix.columns; ++column)
        numbers.push_back(std::ranges::lower_bound(*matrix.entries, column * matrix.rows) - matrix.entries->begin());
      for (const std::int64_t entry : *matrix.entries) numbers.push_back(entry % matrix.rows);
    }
    const auto [known, is_new] = pattern_names_.emplace(numbers, fmt::format("sparsity{}", pattern_names_.size()));
    if (is_new)
      patterns_ += fmt::format("static const casadi_int {}[] = {};\n\n", known->second,
                               initialiser(numbers.size(), [&](std::size_t i) { return std::to_string(numbers[i]); }));
    return known->second;
  }

  void define(const std::string& head, const std::string& body) {
    files_.declarations += head + ";\n";
    files_.functions += fmt::format("{} {{\n{}}}\n\n", head, body);
  }

  void write_interface(const External& f) {
    files_.declarations += '\n';
    std::int64_t doubles = ceil_div(source_.workspace_bytes(), 8);
    std::string arguments;
    for (std::size_t index = 0; index < f.inputs.size(); ++index)
      arguments += fmt::format("\n      arg[{0}] ? arg[{0}] : {1}_zeros,", index, name_);
    for (std::size_t index = 0; index < f.outputs.size(); ++index) {
      arguments += fmt::format("\n      res[{0}] ? res[{0}] : w + {1},", index, doubles);
      doubles += f.outputs[index].count();
    }
    define(fmt::format("int {}(const double** arg, double** res, casadi_int* iw, double* w, int mem)", f.name),
           fmt::format("  (void)arg, (void)res, (void)iw, (void)mem;\n  return {}_body({}\n      ({}_workspace*)w);\n",
                       f.name, arguments, name_));
    define(
        fmt::format("int {}_work(casadi_int* sz_arg, casadi_int* sz_res, casadi_int* sz_iw, casadi_int* sz_w)", f.name),
        fmt::format("  if (sz_arg) *sz_arg = {};\n  if (sz_res) *sz_res = {};\n  if (sz_iw) *sz_iw = 0;\n  if (sz_w) "
                    "*sz_w = {};\n  return 0;\n",
                    f.inputs.size(), f.outputs.size(), doubles));
    for (const auto& [side, matrices] : {std::pair{"in", &f.inputs}, {"out", &f.outputs}}) {
      std::string names, patterns;
      for (int index = 0; const Matrix& matrix : *matrices) {
        names += fmt::format("    case {}: return \"{}\";\n", index, matrix.name);
        patterns += fmt::format("    case {}: return {};\n", index++, pattern(matrix));
      }
      const auto choice = [](const std::string& cases) {
        return "  switch (i) {\n" + cases + "    default: return 0;\n  }\n";
      };
      define(fmt::format("casadi_int {}_n_{}(void)", f.name, side), fmt::format("  return {};\n", matrices->size()));
      define(fmt::format("const char* {}_name_{}(casadi_int i)", f.name, side), choice(names));
      define(fmt::format("const casadi_int* {}_sparsity_{}(casadi_int i)", f.name, side), choice(patterns));
    }
  }

  std::string name_;
  SourceFile source_;
  std::vector<External> functions_;
  std::map<Positions, std::string> pattern_names_;
  std::string bodies_, patterns_;
  Files files_;
};

}  // namespace

}  // namespace c99

void write_casadi(const std::string& path, const ExportOptions& options, const FlatFunction& f,
                  const SplitArguments& given) {
  naming_file("export", path, [&] {
    if (options.order < 0 || options.order > 2) fail("the order must be 0, 1 or 2, but is {}", options.order);
    const std::string name = c99::function_name(path, options);
    const Program program = trace_ahead("export_casadi", f, given.weights.leaves, given.inputs);
    Leaves weights;
    for (const Tensor& weight : given.weights.leaves) weights.push_back(wrap(host_values("a weight", weight)));
    std::vector<c99::Port> ports = c99::ports_of(options, program, weights.size());
    // Here a name is only a string.
    for (const auto& [names, first] :
         {std::pair{options.inputs, std::size_t{0}}, {options.outputs, given.inputs.size()}}) {
      for (std::size_t index = 0; index < names.size(); ++index) {
        if (c99::identifier(names[index]) == names[index] &&
            std::ranges::count(join(options.inputs, options.outputs), names[index]) == 1)
          ports[first + index].name = names[index];
      }
    }
    const c99::External values = c99::values_of(name, program, weights, ports);
    c99::InterfaceWriter writer(name);
    writer.add(values);
    int order = 1;
    try {
      if (options.order >= order && !given.inputs.empty()) {
        const c99::External jacobian = c99::jacobian_of(values), adjoint = c99::product_of(values, false);
        writer.add(jacobian);
        writer.add(adjoint);
        if (options.order >= ++order) {
          writer.add(c99::jacobian_of(adjoint));
          writer.add(c99::product_of(jacobian, true));
        }
      }
    } catch (const Error& error) {
      fail("{} To do without derivatives of order {}, set the option `order` to {}.", error.what(), order, order - 1);
    }
    writer.write(path);
  });
}

}  // namespace weft::detail
