#include "train/history_file.hpp"

#include "io/contents.hpp"

namespace weft::detail {

namespace {

/// A spreadsheet would run text that starts as a formula does, so that gets an apostrophe.
std::string as_field(std::string_view text) {
  std::string field = text.find_first_of("=+-@\t\r") == 0 ? "'" : "";
  for (const char letter : text) field.append(letter == '"' ? 2 : 1, letter);
  return field.find_first_of(",;\"\r\n") == std::string::npos ? field : '"' + field + '"';
}

}  // namespace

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
  naming_file("save", path, [&] {
    AtomicFile file(path);
    file.remove_abandoned();
    file.write_text(text + "\r\n");
    file.commit();
  });
}

}  // namespace weft::detail
