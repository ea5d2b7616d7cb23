#include "train/history_file.hpp"

#include <fmt/format.h>

#include "io/contents.hpp"
#include "io/endings.hpp"

namespace weft::detail {

namespace {

using CsvRow = std::vector<std::string>;

/// Puts an apostrophe before a name that a spreadsheet would evaluate as a formula.
std::string column_for(const std::string& metric) {
  return metric.find_first_of("=+-@\t\r") == 0 ? "'" + metric : metric;
}

std::string as_field(std::string_view text) {
  std::string field;
  for (const char letter : text) field.append(letter == '"' ? 2 : 1, letter);
  return field.find_first_of(",;\"\r\n") == std::string::npos ? field : '"' + field + '"';
}

std::string as_line(CsvRow row, std::size_t width) {
  row.resize(std::max(row.size(), width));
  for (std::string& field : row) field = as_field(field);
  return fmt::format("{}\r\n", fmt::join(row, ","));
}

/// Also accepts what spreadsheets write: a byte order mark, semicolons as separators, and any line endings.
std::vector<CsvRow> parse_csv(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  const std::size_t first_separator = text.find_first_of(",;");
  const char separator = first_separator != std::string_view::npos ? text[first_separator] : ',';
  std::vector<CsvRow> rows{{""}};
  bool is_quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') {
      is_quoted = !is_quoted;
      if (is_quoted && at > 0 && text[at - 1] == '"') rows.back().back() += '"';
    } else if (!is_quoted && letter == separator) {
      rows.back().emplace_back();
    } else if (!is_quoted && (letter == '\r' || letter == '\n')) {
      rows.push_back({""});
    } else {
      rows.back().back() += letter;
    }
  }
  std::erase(rows, CsvRow{""});
  return rows;
}

}  // namespace

HistoryFile::HistoryFile(std::string path, std::int64_t repeated_rows)
    : path_(std::move(path)), repeated_rows_(repeated_rows) {
  naming_file("save", path_, [&] {
    refuse_other_endings(path_, {".csv", ".txt"}, "a history is a .csv file");
    const AtomicFile trial(path_);
    if (std::error_code ignored; !std::filesystem::exists(path_, ignored)) return;
    const InputFile file(path_);
    earlier_rows_ = parse_csv(file.read_text("the table", 0, file.size()));
    if (earlier_rows_.empty()) return;
    if (earlier_rows_[0][0] != "epoch")
      fail("it is not a history, whose first column is \"epoch\"; choose another file, or delete it");
  });
  if (earlier_rows_.empty()) return;
  columns_ = std::move(earlier_rows_[0]);
  earlier_rows_.erase(earlier_rows_.begin());
}

void HistoryFile::write(const std::vector<Epoch>& epochs) {
  std::vector<CsvRow> rows = earlier_rows_;
  // Find the rows that this run has written before, and drop them. They are those of the last run in the file whose
  // losses equal this run's, for all epochs that both have.
  const auto has_loss = [](const CsvRow& row, const Epoch& epoch) {
    return std::ranges::count(row, fmt::format("{}", epoch["loss"])) > 0;
  };
  for (auto end = rows.end(), start = end; start != rows.begin();) {
    if ((*--start)[0] != "1") continue;
    const auto [row, epoch] = std::ranges::mismatch(std::span(start, end), epochs, has_loss);
    if (end - start <= repeated_rows_ && (row == std::span(start, end).end() || epoch == epochs.end())) {
      rows.erase(start, end);
      break;
    }
    if (repeated_rows_ != INT64_MAX) break;
    end = start;
  }
  for (const Epoch& epoch : epochs) {
    CsvRow& row = rows.emplace_back(1, std::to_string(epoch.number));
    for (const auto& [name, value] : epoch.metrics) {
      const auto column = static_cast<std::size_t>(std::ranges::find(columns_, column_for(name)) - columns_.begin());
      if (column == columns_.size()) columns_.push_back(column_for(name));
      row.resize(columns_.size());
      row[column] = fmt::format("{}", value);
    }
  }
  std::string text = as_line(columns_, 0);
  for (CsvRow& row : rows) text += as_line(std::move(row), columns_.size());
  naming_file("save", path_, [&] {
    AtomicFile file(path_);
    file.write_text(text);
    file.commit();
  });
}

}  // namespace weft::detail
