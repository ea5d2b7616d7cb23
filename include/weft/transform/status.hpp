#pragma once

#include <array>
#include <cstdint>
#include <iosfwd>
#include <string>

#include "weft/core/dtype.hpp"

namespace weft {

namespace detail {
class CallSite;
}  // namespace detail

/// How a call that may not throw has ended. It owns no memory, so it is safe to make, copy and drop in real time.
class [[nodiscard]] Status {
 public:
  enum class Code : std::uint8_t {
    ok,
    /// There were too many or too few buffers, or one had the wrong dtype or size, or overlapped another.
    bad_buffer,
    /// The values were at fault: an index was out of range, say, or a loop took too many steps.
    failed_check,
    /// The Executable was default-constructed or moved from.
    empty,
  };

  Status() = default;

  bool ok() const noexcept { return code_ == Code::ok; }
  explicit operator bool() const noexcept { return ok(); }
  Code code() const noexcept { return code_; }

  /// The cause, in words. This allocates.
  std::string message() const;
  /// Throws a weft::Error with the message, unless all is well.
  void check() const;

 private:
  friend class Executable;

  /// `format` is a literal, whose fields 0 to 2 are the numbers, and 3 and 4 the dtypes.
  Status(Code code, const char* format, std::array<std::int64_t, 3> numbers = {}, std::array<DType, 2> dtypes = {})
      : code_(code), dtypes_(dtypes), format_(format), numbers_(numbers) {}

  Code code_ = Code::ok;
  std::array<DType, 2> dtypes_{};
  const char* format_ = "ok";
  std::array<std::int64_t, 3> numbers_{};
  const detail::CallSite* site_ = nullptr;
};

std::ostream& operator<<(std::ostream& out, const Status& status);

}  // namespace weft
