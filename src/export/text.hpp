#pragma once

// C as text. Writers add lines without any indentation, which `laid_out` gives them at the end.

#include <fmt/format.h>

#include <functional>
#include <string>
#include <vector>

namespace weft::detail::c99 {

class Text {
 public:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Args>(args)...);
    text_ += '\n';
  }
  void close(std::size_t blocks = 1) {
    while (blocks-- > 0) line("}}");
  }

  const std::string& str() const { return text_; }

 private:
  std::string text_;
};

/// With a line for each statement, indented. The code has no strings and no initialisers of several lines.
std::string laid_out(std::string_view code);

/// With commas, and a few on each line.
std::string listed(const std::vector<std::string>& items);

/// The braces and the lines of an array's numbers.
std::string initialiser(std::size_t count, const std::function<std::string(std::size_t)>& number_at);

/// The nearest name of letters, digits and single underscores that starts with a letter. It may be a reserved one.
std::string identifier(std::string_view name);
/// Whether C, C++ or the standard headers that Weft's files include give a meaning to this name.
bool is_reserved(std::string_view name);

/// Whether the C library has a function of this name, in another header.
bool is_library_function(std::string_view name);

/// Text that can stand in a comment or between double quotes. Whatever could end either becomes an underscore.
std::string harmless(std::string_view text);

}  // namespace weft::detail::c99
