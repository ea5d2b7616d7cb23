#include "weft/core/spec.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <ostream>

#include "core/fail.hpp"

namespace weft {

namespace {
constexpr std::array<std::string_view, 3> kDeviceNames{"cpu", "cuda", "opencl"};
}  // namespace

std::int64_t* Shape::copy_to_heap() const {
  auto* sizes = new std::int64_t[kMaxRank];
  std::copy(begin(), end(), sizes);
  return sizes;
}

void Shape::free_heap() noexcept {
  if (is_long()) delete[] sizes_.many;
  rank_ = 0;
}

void Shape::push_back_on_heap(std::int64_t size) {
  if (rank_ == kMaxRank) detail::fail("A tensor has at most {} axes.", kMaxRank);
  if (!is_long()) sizes_.many = copy_to_heap();
  sizes_.many[rank_++] = size;
}

Device Device::parse(std::string_view name) {
  const std::size_t colon = name.find(':');
  int index = 0;
  bool valid = true;
  if (colon != std::string_view::npos) {
    const char* end = name.data() + name.size();
    const auto parsed = std::from_chars(name.data() + colon + 1, end, index);
    valid = parsed.ec == std::errc() && parsed.ptr == end && index >= 0;
  }
  if (name == "cpu") return cpu();
  if (valid && name.substr(0, colon) == "cuda") return cuda(index);
  if (valid && name.substr(0, colon) == "opencl") return opencl(index);
  detail::fail("\"{}\" is not a device. Use cpu, cuda, opencl, or a numbered one such as cuda:1.", name);
}

std::string to_string(Device device) {
  const std::string_view name = kDeviceNames[static_cast<std::size_t>(device.kind())];
  return device.is_cpu() ? std::string(name) : fmt::format("{}:{}", name, device.index());
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::string to_string(const Spec& spec) {
  return fmt::format("{}{}{}", spec.dtype, spec.shape, spec.device.is_cpu() ? "" : " on " + to_string(spec.device));
}

std::ostream& operator<<(std::ostream& out, Device device) { return out << to_string(device); }
std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }
std::ostream& operator<<(std::ostream& out, const Spec& spec) { return out << to_string(spec); }

}  // namespace weft
