#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

namespace weft {

/// Where a tensor's elements live. Naming a device loads nothing; the first tensor put on it does.
class Device {
 public:
  enum class Kind : std::uint8_t { cpu, cuda, opencl };

  constexpr Device() = default;
  static constexpr Device cpu() { return {}; }
  static constexpr Device cuda(int index = 0) { return {Kind::cuda, index}; }
  static constexpr Device opencl(int index = 0) { return {Kind::opencl, index}; }
  /// Reads "cpu", "cuda", "cuda:1", "opencl" and so on.
  static Device parse(std::string_view name);

  constexpr Kind kind() const { return kind_; }
  constexpr int index() const { return index_; }
  constexpr bool is_cpu() const { return kind_ == Kind::cpu; }

  bool operator==(const Device&) const = default;

 private:
  constexpr Device(Kind kind, int index) : kind_(kind), index_(index) {}

  Kind kind_ = Kind::cpu;
  int index_ = 0;
};

std::string to_string(Device device);
std::ostream& operator<<(std::ostream& out, Device device);

}  // namespace weft
