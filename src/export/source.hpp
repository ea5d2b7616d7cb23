#pragma once

#include <map>

#include "compiler/plan/arena.hpp"
#include "export/kernel.hpp"
#include "transform/leaves.hpp"

namespace weft::detail::c99 {

/// A buffer of a function. A complex one holds pairs of real numbers.
struct Port {
  std::string name;
  Spec spec;
};

/// The C type of a buffer's elements.
std::string_view element_type(DType dtype);

/// A C file of functions that share their kernels, their constants and the type of their workspace.
class SourceFile {
 public:
  /// `name` begins the name of the workspace's type.
  explicit SourceFile(std::string name) : name_(std::move(name)) {}

  /// Returns the block of a function whose parameters are `input0`, ..., `output0`, ... and `workspace`, and which
  /// gives a status. The Program's first inputs are the weights.
  std::string add_function(const char* caller, const Program& program, const NamedLeaves& weights);

  /// All that must come before the functions, given their text.
  std::string definitions(std::string_view functions) const;
  std::string workspace_type() const;
  std::int64_t workspace_bytes() const;
  /// For the statuses from 1 on.
  const std::vector<Check>& checks() const { return checks_; }

 private:
  class PlanWriter;

  /// The name of an array with these values.
  std::string add_constant(const Tensor& value, const std::string& origin);
  std::string add_kernel(const Kernel& kernel, bool can_fail, const std::string& definition);

  std::string name_;
  std::string constants_, kernels_;
  /// From their text to their names.
  std::map<std::string, std::string> known_;
  /// In elements. Each dtype has an array of its own, since C lets no memory change its type.
  std::map<DType, Arena> arenas_;
  std::vector<Check> checks_;
};

}  // namespace weft::detail::c99
