#include "tensor/recorded_view.hpp"

#include <cstring>

#include "backend/eager.hpp"
#include "core/lifetime.hpp"
#include "tensor/watch.hpp"

namespace weft::detail {

namespace {

BorrowedBuffer& borrowed_buffer(const Array& view) { return static_cast<BorrowedBuffer&>(*view.buffer); }

}  // namespace

Array lasting_values(const Tensor& view) {
  const Array& borrowed = values_of("view", view);
  auto& copies = borrowed_buffer(borrowed).copies;
  const auto known = [&] {
    const auto lock = lock_briefly(&copies);
    return copies;
  }();

  Array values = borrowed.is_contiguous() ? borrowed : owning(borrowed);
  const std::int64_t bytes = values.is_borrowed() ? values.bytes() : values.buffer->bytes;
  for (const std::weak_ptr<Buffer>& candidate : known) {
    const std::shared_ptr<Buffer> copy = candidate.lock();
    if (copy != nullptr && copy->bytes == bytes && std::memcmp(copy->data, values.data(), bytes) == 0) {
      return {values.spec, {values.layout.strides}, copy};
    }
  }
  values = owning(values);
  const auto lock = lock_briefly(&copies);
  std::shift_left(copies.begin(), copies.end(), 1);
  copies.back() = values.buffer;
  return values;
}

std::optional<std::vector<Tensor>> with_views_copied(std::span<const Tensor> operands) {
  ScopeSet scopes;
  for (const Tensor& operand : operands) scopes.add_open(node_of(operand).scopes);
  const bool has_data = std::ranges::all_of(operands, [](const Tensor& x) { return node_of(x).has_data(); });

  std::optional<std::vector<Tensor>> copied;
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const Node& node = node_of(operands[index]);
    if (!node.value.is_live() || scopes.empty()) continue;
    if (!has_data && !scopes.any_trace_before(borrowed_buffer(node.value).serial)) continue;
    if (!copied) copied.emplace(operands.begin(), operands.end());
    (*copied)[index] = wrap(lasting_values(operands[index]), node.cuts);
  }
  return copied;
}

void note_views_read(std::span<const Tensor> operands) {
  for (const Tensor& operand : operands) {
    if (const Array& values = node_of(operand).value; values.is_live()) Watch::note_elements(values);
  }
}

}  // namespace weft::detail
