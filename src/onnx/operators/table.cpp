#include "onnx/operators/table.hpp"

#include <unordered_map>

#include "io/stored.hpp"

namespace weft::detail::onnx {

namespace {

using Table = std::unordered_map<std::string_view, Operator>;

Table table_of(std::initializer_list<Operators> families) {
  Table table;
  for (const Operators& family : families) {
    for (const Operator& entry : family) table.emplace(entry.name, entry);
  }
  return table;
}

/// Removes the text up to the next separator from `text`, and returns it.
std::string_view take_word(std::string_view& text, char separator) {
  const std::string_view word = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}

/// `known` is as in an Operator.
std::string objection_to(const Attribute& attribute, std::string_view known) {
  const std::string subject = "the attribute " + describe_name(attribute.name);
  std::string_view choices;
  do {
    if (known.empty()) return subject + " is not supported";
    choices = take_word(known, ' ');
  } while (take_word(choices, '=') != attribute.name);
  if (!attribute.refusal.empty()) return fmt::format("{} is not supported, because {}", subject, attribute.refusal);
  if (!attribute.reference.empty()) return "";

  const bool is_number = attribute.kind == Attribute::integer;
  if (is_number && (attribute.name == "to" || attribute.name.ends_with("dtype")) && attribute.ints[0] != 0 &&
      !dtype_for(attribute.ints[0])) {
    return fmt::format("the dtype {} is not supported", type_name(attribute.ints[0]));
  }
  for (const std::string& value : is_number ? Names{std::to_string(attribute.ints[0])} : attribute.strings) {
    if (!choices.empty() && fmt::format("|{}|", choices).find("|" + value + "|") == std::string::npos)
      return fmt::format("{} is not supported as {}", subject, describe_name(value));
  }
  return "";
}

}  // namespace

Values Operator::operator()(const Call& call) const {
  if (const auto* unary = std::get_if<Unary>(&function)) return {(*unary)(call[0])};
  if (const auto* binary = std::get_if<Binary>(&function)) return {(*binary)(call[0], call[1])};
  if (const auto* single = std::get_if<Tensor (*)(const Call&)>(&function)) return {(*single)(call)};
  return std::get<Values (*)(const Call&)>(function)(call);
}

std::string Operator::objection(const Node& node) const {
  for (const Attribute& attribute : node.attributes) {
    if (std::string text = objection_to(attribute, attributes); !text.empty()) return text;
  }
  return "";
}

bool Operator::is_setting(std::size_t input) const {
  return input < 10 && settings.find(static_cast<char>('0' + input)) != std::string_view::npos;
}

const Operator* find_operator(const Node& node) {
  static const Table standard = table_of(
      {arithmetic_operators(), attention_operators(), control_operators(), detection_operators(), indexing_operators(),
       normalisation_operators(), product_operators(), recurrent_operators(), reduction_operators(),
       resampling_operators(), sequence_operators(), shape_operators(), signal_operators(), window_operators()});
  static const Table own = table_of({weft_operators()});
  if (!node.domain.empty() && node.domain != kWeft) return nullptr;
  const Table& table = node.domain.empty() ? standard : own;
  // The name of one of Weft's functions ends in what tells its versions apart, such as "hypot_float32".
  const std::string_view name = node.op_type;
  const auto found = table.find(node.domain.empty() ? name : name.substr(0, name.rfind('_')));
  return found != table.end() ? &found->second : nullptr;
}

}  // namespace weft::detail::onnx
