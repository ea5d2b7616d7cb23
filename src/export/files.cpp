#include "export/files.hpp"

#include <filesystem>
#include <set>

#include "codegen/c_support.hpp"
#include "platform/atomic_file.hpp"
#include "platform/version.hpp"

namespace weft::detail::c99 {

namespace {

namespace fs = std::filesystem;

constexpr std::string_view kBanner = "/* Written by Weft";

/// Whether the generated code has a type, a function or an array that is called so.
bool is_generated_name(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  static const std::set<std::string_view> kStems{
      "constant",  "conv",        "conv_input", "conv_weight", "copy",    "f",        "i", "max_pool",
      "pool_pick", "pool_spread", "product",    "region",      "scatter", "sparsity", "u", "weights"};
  return (stem != name && kStems.contains(stem)) || !c::support_functions(name).empty();
}

void require_replaceable(const fs::path& path) {
  std::error_code error;
  if (fs::file_size(path, error) == 0 || error) return;
  const InputFile old(path);
  if (old.read_text("its start", 0, std::min<std::int64_t>(old.size(), kBanner.size())) != kBanner)
    fail("Weft did not write '{}', and will not replace it. Remove it, or choose another path", path.string());
}

std::string message_function(const std::string& name, const std::vector<Check>& checks) {
  std::string cases;
  for (int status = 1; const auto& [message, limit, site] : checks)
    cases +=
        fmt::format("    case {}: return \"{}\";\n", status++,
                    harmless(fmt::format(fmt::runtime(message), "(a value)", limit, fmt::arg("size", "(a value)"))));
  return fmt::format(
      "const char* {}_message(int status) {{\n  switch (status) {{\n    case 0: return \"ok\";\n{}"
      "    default: return \"no such status\";\n  }}\n}}\n",
      name, cases);
}

}  // namespace

std::string function_name(const std::string& path, const ExportOptions& options) {
  const fs::path file = fs::path(path).filename();
  if (file.extension() != ".c") fail("the name of a C file must end in .c");
  // The source includes the header by its name.
  if (harmless(file.string()) != file.string() || file.string().find('\'') != std::string::npos)
    fail("C cannot portably include a header of that name. Use letters, digits, '_' and '-'");
  const std::string name = identifier(options.name.empty() ? file.stem().string() : options.name);
  if (is_reserved(name) || is_library_function(name) || is_generated_name(name))
    fail("'{}' already has a meaning in C, or in the code that Weft writes. Give the function another name", name);
  return name;
}

std::vector<Port> ports_of(const ExportOptions& options, const Program& program, std::size_t weight_count) {
  std::vector<Port> ports;
  std::set<std::string> taken{"workspace"};
  const auto add = [&](std::string_view kind, const std::vector<std::string>& names, const std::vector<ValueId>& ids) {
    if (!names.empty() && names.size() != ids.size())
      fail("it has {} {}(s), but {} names for them", ids.size(), kind, names.size());
    for (std::size_t index = 0; index < ids.size(); ++index) {
      const std::string stem = names.empty() ? fmt::format("{}{}", kind, index) : identifier(names[index]);
      std::string name = stem;
      for (int number = 1; is_reserved(name) || !taken.insert(name).second; ++number)
        name = fmt::format("{}_v{}", stem, number);
      ports.push_back({name, program[ids[index]].spec});
    }
  };
  add("input", options.inputs, id_range(static_cast<ValueId>(weight_count), program.input_count));
  add("output", options.outputs, program.outputs);
  return ports;
}

std::string parameter_list(const std::string& name, const std::vector<Port>& ports, std::size_t input_count,
                           bool has_own_names) {
  std::vector<std::string> all;
  for (const auto& [own_name, spec] : ports) {
    const bool is_input = all.size() < input_count;
    const std::string numbered =
        fmt::format("{}{}", is_input ? "input" : "output", all.size() - (is_input ? 0 : input_count));
    all.push_back(fmt::format("{}{}* {}", is_input ? "const " : "", element_type(spec.dtype),
                              has_own_names ? own_name : numbered));
  }
  all.push_back(name + "_workspace* workspace");
  return listed(all);
}

void write_files(const std::string& path, const std::string& name, const SourceFile& source, const Files& files) {
  const fs::path header_path = fs::path(path).replace_extension(".h");
  require_replaceable(path);
  require_replaceable(header_path);
  std::error_code ignored;
  fs::create_directories(header_path.parent_path(), ignored);
  std::string capitals = name;
  for (char& letter : capitals) letter = letter >= 'a' ? static_cast<char>(letter - 'a' + 'A') : letter;

  AtomicFile header(header_path), code(path);
  header.write_text(fmt::format(
      R"({banner} {version}. */

#ifndef WEFT_EXPORT_{NAME}_H
#define WEFT_EXPORT_{NAME}_H

{include}

#ifdef __cplusplus
extern "C" {{
#endif

/* Scratch memory for one call at a time. It needs no initial values, and keeps nothing between calls. */
{workspace}#define {NAME}_WORKSPACE_BYTES {bytes}

{declarations}
/* What a status means. */
const char* {name}_message(int status);

#ifdef __cplusplus
}}
#endif

#endif
)",
      fmt::arg("include", "#include <stdint.h>"), fmt::arg("banner", kBanner), fmt::arg("version", kVersion),
      fmt::arg("NAME", capitals), fmt::arg("name", name), fmt::arg("workspace", source.workspace_type()),
      fmt::arg("bytes", source.workspace_bytes()), fmt::arg("declarations", files.declarations)));
  code.write_text(fmt::format("{} {}. It is C99, and needs only the maths library. */\n\n#include \"{}\"\n\n{}{}\n{}",
                              kBanner, kVersion, header_path.filename().string(), source.definitions(files.functions),
                              files.functions, message_function(name, source.checks())));
  code.commit();
  header.commit();
}

}  // namespace weft::detail::c99
