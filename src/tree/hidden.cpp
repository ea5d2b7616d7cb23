#include "weft/tree/hidden.hpp"

#include "core/fail.hpp"
#include "weft/tree/named.hpp"

namespace weft::detail {

std::string bytes_outside(const FieldExtent& whole, std::span<FieldExtent> fields, bool has_more) {
  std::ranges::sort(fields, std::less(), &FieldExtent::address);
  const auto* next = static_cast<const char*>(whole.address);
  const char* const end = next + whole.size;
  std::string bytes;
  const auto skip_to = [&](const char* place, std::size_t alignment) {
    if (has_more || place - next >= static_cast<std::ptrdiff_t>(alignment)) bytes.append(next, place);
  };
  for (const FieldExtent& field : fields) {
    const auto* start = static_cast<const char*>(field.address);
    if (std::less()(start, next) || !std::less()(start, end)) continue;
    skip_to(start, field.alignment);
    next = start + field.size;
  }
  skip_to(end, whole.alignment);
  return bytes;
}

void throw_hidden_tensor(const std::type_info& type, Hiding hiding) {
  const std::string name = full_type_name(type);
  if (hiding == Hiding::unlisted_field) {
    fail(
        "{} has a tensor in a field that it does not list, which would get no gradient and be left out of files. List "
        "every such field in WEFT_FIELDS, in a derived struct too. WEFT_TRAINABLE keeps a field from being trained.",
        name);
  }
  if (hiding == Hiding::pointer) {
    fail(
        "{} has a pointer or a reference that leads to a tensor, or to a class with virtual functions, which may hold "
        "one. A tree cannot follow it. Hold tensors by value, and capture the rest in the function.",
        name);
  }
  fail(
      "{} holds a tensor, but is not a tree, so that tensor would get no gradient and be left out of files. List a "
      "struct's fields with WEFT_FIELDS, specialise weft::Fields, or hold the tensor in a standard container.",
      name);
}

}  // namespace weft::detail
