#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace weft::detail::gpu {

/// The generated kernels of a Plan. Each text is compiled after the dialect's prelude.
///
/// A function is named by a hash of its text. So equal kernels are compiled once, even in different Plans.
class Source {
 public:
  // Each takes a function's text from its parameter list on, and returns its name.
  const std::string& add_routine(const std::string& text);
  const std::string& add_kernel(const std::string& text, std::set<std::string> routines);

  std::vector<std::string> kernel_names() const;
  /// A kernel with all that it calls.
  std::string text_of(const std::string& kernel) const;
  std::string whole_text() const;

 private:
  struct Function {
    std::string definition;
    std::set<std::string> calls{};
  };

  std::map<std::string, Function> routines_;
  std::map<std::string, Function> kernels_;
};

}  // namespace weft::detail::gpu
