#include "compiler/pass_log.hpp"

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "codegen/plan_printer.hpp"
#include "core/fail.hpp"
#include "ir/printer.hpp"
#include "ir/verify.hpp"

namespace weft::detail {

namespace {

std::string_view setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::atomic<int> dumped_compilations = 0;

}  // namespace

PassLog::PassLog(bool may_dump) : verifies_(setting("WEFT_VERIFY") == "1") {
  const std::string_view folder = may_dump ? setting("WEFT_DUMP") : "";
  if (folder.empty()) return;
  std::error_code ignored;  // writing the first file reports it
  std::filesystem::create_directories(folder, ignored);
  prefix_ = fmt::format("{}/{:03}", folder, dumped_compilations++);
}

bool PassLog::dumps() { return !setting("WEFT_DUMP").empty(); }

void PassLog::dump(std::string_view stage, const std::string& text) {
  const std::string path = fmt::format("{}-{}-{}.txt", prefix_, pass_count_++, stage);
  if (!(std::ofstream(path) << text << std::flush))
    fail("WEFT_DUMP: cannot write '{}'. Name a folder that you may write to.", path);
}

void PassLog::note(std::string_view pass, const Program& program) {
  if (!prefix_.empty()) dump(pass, to_text(program));
  if (verifies_) verify(program, pass);
}

void PassLog::note(const Plan& plan) {
  if (!prefix_.empty()) dump("plan", to_text(plan));
}

}  // namespace weft::detail
