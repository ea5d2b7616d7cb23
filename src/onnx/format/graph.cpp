#include "onnx/format/graph.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"

namespace weft::detail::onnx {

namespace {

constexpr auto kTypeCodes = std::to_array<std::pair<std::int64_t, DType>>({
    {1, DType::f32},
    {2, DType::u8},
    {3, DType::i8},
    {4, DType::u16},
    {5, DType::i16},
    {6, DType::i32},
    {7, DType::i64},
    {9, DType::boolean},
    {10, DType::f16},
    {11, DType::f64},
    {12, DType::u32},
    {13, DType::u64},
    {14, DType::c64},
    {15, DType::c128},
    {16, DType::bf16},
});

}  // namespace

const Attribute* Node::find(std::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &Attribute::name);
  return found != attributes.end() ? &*found : nullptr;
}

std::optional<DType> dtype_for(std::int64_t code) {
  const auto* found = std::ranges::find(kTypeCodes, code, &std::pair<std::int64_t, DType>::first);
  return found != kTypeCodes.end() ? std::optional(found->second) : std::nullopt;
}

std::int64_t code_for(DType dtype) {
  return std::ranges::find(kTypeCodes, dtype, &std::pair<std::int64_t, DType>::second)->first;
}

std::string type_name(std::int64_t code) {
  constexpr std::int64_t kString = 8, kFirstNarrow = 17;
  constexpr std::array kNarrow{"float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz",
                               "uint4",        "int4",           "float4e2m1", "float8e8m0",
                               "uint2",        "int2",           "float6e2m3", "float6e3m2"};
  if (const std::optional<DType> dtype = dtype_for(code)) return to_string(*dtype);
  if (code >= kFirstNarrow && code < kFirstNarrow + std::ssize(kNarrow)) return kNarrow[code - kFirstNarrow];
  return code == kString ? "string" : fmt::format("number {}", code);
}

void for_each_node(const Graph& graph, const std::function<void(const Node&)>& visit) {
  for (const Node& node : graph.nodes) {
    visit(node);
    for (const Attribute& attribute : node.attributes) {
      if (attribute.body != nullptr) for_each_node(*attribute.body, visit);
    }
  }
}

}  // namespace weft::detail::onnx
