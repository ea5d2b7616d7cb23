#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>

#include "io/stored.hpp"

namespace weft::detail {

using Json = nlohmann::json;

/// Limits the number of values before parsing, because a parsed value takes many times the memory of its text.
inline void check_json_size(std::string_view what, std::string_view text) {
  constexpr std::int64_t kMaxValues = 1'000'000;
  const auto starts_value = [](char letter) { return letter == ',' || letter == '[' || letter == '{'; };
  if (std::ranges::count_if(text, starts_value) > kMaxValues)
    fail("{} has more values than the limit of {}", what, kMaxValues);
}

/// Do not copy, compare or print the result. Unlike parsing and destruction those recurse, so a deeply nested document
/// would overflow the stack.
inline Json parse_json(std::string_view what, std::string_view text) {
  check_json_size(what, text);
  Json document = Json::parse(text, nullptr, false);
  if (document.is_discarded()) fail("{} is truncated or damaged: it is not valid JSON", what);
  return document;
}

/// `text` as a JSON string, with its quotes.
inline std::string json_string(const std::string& text) {
  try {
    return Json(text).dump();
  } catch (const Json::type_error&) {
    fail("{} is not valid UTF-8", describe_name(text));
  }
}

}  // namespace weft::detail
