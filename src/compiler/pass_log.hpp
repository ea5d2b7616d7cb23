#pragma once

#include <string>

#include "codegen/plan.hpp"

namespace weft::detail {

/// Sees the Program after each pass of one compilation. The environment says what it does: `WEFT_VERIFY=1` verifies
/// each Program, and `WEFT_DUMP=folder` writes it to a file there, and last the Plan.
class PassLog {
 public:
  /// An op that runs eagerly is a Program too, but is not dumped.
  explicit PassLog(bool may_dump);

  void note(std::string_view pass, const Program& program);
  void note(const Plan& plan);

  /// Whether WEFT_DUMP is set.
  static bool dumps();
  void dump(std::string_view stage, const std::string& text);

 private:
  bool verifies_;
  std::string prefix_;  // of the files' paths, or empty
  int pass_count_ = 0;
};

}  // namespace weft::detail
