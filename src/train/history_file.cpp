#include "train/history_file.hpp"

#include "core/fail.hpp"
#include "io/file.hpp"

namespace weft::detail {

namespace {

/// A spreadsheet would run text that starts as a formula does, so that gets an apostrophe.
std::string as_field(std::string_view text) {
  std::string field = text.find_first_of("=+-@\t\r") == 0 ? "'" : "";
  for (const char letter : text) field.append(letter == '"' ? 2 : 1, letter);
  return field.find_first_of(",;\"\r\n") == std::string::npos ? field : '"' + field + '"';
}

void with_file(const std::string& path, const auto& action) {
  try {
    AtomicFile file(path);
    action(file);
  } catch (const Error& error) {
    fail("fit: cannot write the history to \"{}\": {}", path, error.what());
  }
}

}  // namespace

void check_history_file(const std::string& path) {
  with_file(path, [](AtomicFile& /*file*/) {});
}

void write_history(const std::string& path, const std::vector<Epoch>& epochs) {
  std::vector<std::string_view> names;
  std::string text = "epoch";
  for (const Epoch& epoch : epochs) {
    for (const auto& [name, value] : epoch.metrics) {
      if (std::ranges::count(names, name) == 0) text += ',' + as_field(names.emplace_back(name));
    }
  }
  for (const Epoch& epoch : epochs) {
    text += fmt::format("\r\n{}", epoch.number);
    for (const std::string_view name : names) {
      const auto found = std::ranges::find(epoch.metrics, name, &std::pair<std::string, double>::first);
      text += found != epoch.metrics.end() ? fmt::format(",{}", found->second) : ",";
    }
  }
  with_file(path, [&](AtomicFile& file) {
    file.write_text(text + "\r\n");
    file.commit();
  });
}

}  // namespace weft::detail
