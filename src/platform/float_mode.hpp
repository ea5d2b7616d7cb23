#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace weft::detail::cpu {

/// Sets this thread's floating-point mode while it lives.
class FloatMode {
 public:
  /// Selects the current mode with traps disabled, because the unused lanes of a vector could raise them.
  struct WithoutTraps {};

  explicit FloatMode(std::uint64_t mode) { change_to(mode); }
  explicit FloatMode(WithoutTraps /*tag*/) { change_to(without_traps(saved_)); }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;
  ~FloatMode() {
    if (changed_) set(saved_);
  }

  std::uint64_t previous() const { return saved_; }

#if defined(__x86_64__)
  static std::uint64_t current() { return _mm_getcsr(); }

 private:
  static constexpr std::uint64_t kMaskTraps = 0x1F80;
  static std::uint64_t without_traps(std::uint64_t mode) { return mode | kMaskTraps; }
  static void set(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static std::uint64_t current() {
    std::uint64_t mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }

 private:
  static constexpr std::uint64_t kEnableTraps = 0x9F00;
  static std::uint64_t without_traps(std::uint64_t mode) { return mode & ~kEnableTraps; }
  static void set(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
  static std::uint64_t current() { return 0; }

 private:
  static std::uint64_t without_traps(std::uint64_t mode) { return mode; }
  static void set(std::uint64_t /*mode*/) {}
#endif

  void change_to(std::uint64_t mode) {
    changed_ = mode != saved_;
    if (changed_) set(mode);
  }

  std::uint64_t saved_ = current();
  bool changed_ = false;
};

}  // namespace weft::detail::cpu
