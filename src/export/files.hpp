#pragma once

// What a plain C file and one for CasADi have in common.

#include "export/source.hpp"
#include "weft/export/c_source.hpp"

namespace weft::detail::c99 {

/// Throws if the path or the name will not do.
std::string function_name(const std::string& path, const ExportOptions& options);

/// The function's inputs and then its outputs, with names that are distinct identifiers.
std::vector<Port> ports_of(const ExportOptions& options, const Program& program, std::size_t weight_count);

/// Such as "const float* input0, float* output0, policy_workspace* workspace".
std::string parameter_list(const std::string& name, const std::vector<Port>& ports, std::size_t input_count,
                           bool has_own_names);

struct Files {
  /// What the header declares, and the functions that follow the definitions in the source.
  std::string declarations;
  std::string functions;
};

/// It adds the function that explains a status.
void write_files(const std::string& path, const std::string& name, const SourceFile& source, const Files& files);

}  // namespace weft::detail::c99
