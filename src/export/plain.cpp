#include "export/files.hpp"
#include "io/contents.hpp"
#include "runtime/ahead.hpp"

namespace weft::detail {

void write_c(const std::string& path, const ExportOptions& options, const FlatFunction& f,
             const SplitArguments& given) {
  naming_file("export", path, [&] {
    const std::string name = c99::function_name(path, options);
    const Program program = trace_ahead("export_c", f, given.weights.leaves, given.inputs);
    const std::vector<c99::Port> ports = c99::ports_of(options, program, given.weights.leaves.size());
    c99::SourceFile source(name);
    const std::string block = source.add_function("export_c", program, given.weights);

    std::string buffers;
    for (const auto& [port, spec] : ports)
      buffers += fmt::format(" *   {}: {}{}\n", port, spec,
                             is_complex(spec.dtype) ? ", as real and imaginary parts in turn" : "");
    const auto head = [&](bool has_own_names) {
      return fmt::format("int {}({})", name, c99::parameter_list(name, ports, given.inputs.size(), has_own_names));
    };
    const std::string declaration = fmt::format(
        "/* Returns 0, or the status of a check that failed. Then no output has changed. An output may be an input "
        "too.\n"
        " * Each buffer is in row-major order:\n{} */\n{};\n",
        buffers, head(true));
    c99::write_files(path, name, source, {declaration, fmt::format("{} {}", head(false), block)});
  });
}

}  // namespace weft::detail
