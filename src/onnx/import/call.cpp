#include "onnx/import/call.hpp"

#include <fmt/format.h>

#include <limits>

#include "onnx/import/frame.hpp"
#include "ops/building.hpp"

namespace weft::detail::onnx {

namespace {
constexpr std::int64_t kLargestCount = std::numeric_limits<std::int32_t>::max();
}  // namespace

int checked_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail("the axis is {}, but the rank is {}.", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Call::Call(const Node& node, Values inputs, const Frame& frame)
    : node_(node), inputs_(std::move(inputs)), frame_(frame) {
  for (const Value& input : inputs_) {
    if (input.tensor.defined() && !input.tensor.device().is_cpu()) device_ = input.tensor.device();
  }
}

std::int64_t Call::opset() const { return frame_.opset(); }

Tensor Call::placed(const Tensor& x) const { return x.device() == device_ || device_.is_cpu() ? x : x.to(device_); }

Tensor Call::operator[](std::size_t input) const {
  if (!has(input)) fail("input {} is missing, or is not a tensor.", input);
  return placed(inputs_[input].tensor);
}

Tensor Call::ranked(std::size_t input, int least, int most) const {
  Tensor x = (*this)[input];
  if (x.rank() < least || x.rank() > most) {
    fail("input {} has shape {}, but must have {} {} axes.", input, x.shape(),
         x.rank() < least ? "at least" : "at most", x.rank() < least ? least : most);
  }
  return x;
}

Leaves Call::from(std::size_t first) const {
  Leaves all;
  for (std::size_t input = first; input < inputs_.size(); ++input) all.push_back((*this)[input]);
  return all;
}

const Leaves& Call::sequence(std::size_t input) const {
  if (input >= inputs_.size() || inputs_[input].sequence == nullptr) fail("input {} is not a sequence.", input);
  return *inputs_[input].sequence;
}

bool Call::is_known(std::size_t input) const { return has(input) && node_of(inputs_[input].tensor).has_data(); }

Tensor Call::known(std::size_t input) const {
  if (!has(input)) return (*this)[input];
  if (!is_known(input)) {
    throw NeedsValues(fmt::format(
        "a shape depends on the values of '{}', which are not known while the model is traced. Call the model outside "
        "jit, vmap and compile, or let the traced function capture that input.",
        node_.inputs[input]));
  }
  return wrap(node_of(inputs_[input].tensor).value);
}

const Attribute* Call::attribute(std::string_view name, Attribute::Kind kind, bool is_needed) const {
  const Attribute* found = node_.find(name);
  if (found == nullptr && is_needed) fail("the attribute {} is missing.", name);
  if (found != nullptr && found->kind != kind) fail("the attribute {} has the wrong type.", name);
  return found;
}

std::int64_t Call::integer(std::string_view name, std::optional<std::int64_t> otherwise) const {
  const Attribute* found = attribute(name, Attribute::integer, !otherwise);
  return found != nullptr ? found->ints[0] : otherwise.value_or(0);
}

std::int64_t Call::count(std::string_view name, std::optional<std::int64_t> otherwise) const {
  const std::int64_t value = integer(name, otherwise);
  if (value < 1 || value > kLargestCount) fail("{} is {}, but must be from 1 to 2^31 - 1.", name, value);
  return value;
}

double Call::real(std::string_view name, double otherwise) const {
  const Attribute* found = attribute(name, Attribute::real, false);
  return found != nullptr ? found->floats[0] : otherwise;
}

std::string Call::text(std::string_view name, std::string_view otherwise) const {
  const Attribute* found = attribute(name, Attribute::text, false);
  return found != nullptr ? found->strings[0] : std::string(otherwise);
}

DType Call::dtype(std::string_view name, std::optional<DType> otherwise) const {
  const std::int64_t code = integer(name, otherwise ? std::optional(0) : std::nullopt);
  const std::optional<DType> dtype = code == 0 ? otherwise : dtype_for(code);
  if (!dtype) fail("{} is {}, which Weft does not have.", name, type_name(code));
  return *dtype;
}

const Graph& Call::graph(std::string_view name) const {
  const Attribute* found = attribute(name, Attribute::graph, true);
  if (found->body == nullptr) fail("the attribute {} is empty.", name);
  return *found->body;
}

int Call::axis(std::optional<std::int64_t> otherwise, int rank) const {
  return checked_axis(integer("axis", otherwise), rank);
}

Integers Call::integers(std::string_view name) const {
  const Attribute* found = attribute(name, Attribute::integers, false);
  return found != nullptr ? found->ints : Integers();
}

Integers Call::integers(std::string_view name, std::size_t input) const {
  return has(input) ? known_integers(input) : integers(name);
}

Integers Call::sizes(std::string_view name, std::size_t length, std::int64_t otherwise) const {
  Integers values = integers(name);
  if (values.empty()) values.assign(length, otherwise);
  if (values.size() != length || std::ranges::any_of(values, [](std::int64_t x) { return x < 0 || x > kLargestCount; }))
    fail("{} is [{}], but must be {} numbers from 0 to 2^31 - 1.", name, fmt::join(values, ", "), length);
  return values;
}

}  // namespace weft::detail::onnx
