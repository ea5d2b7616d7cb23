#pragma once

#include <functional>
#include <string>
#include <vector>

#include "weft/core/dtype.hpp"

namespace weft::detail::c {

struct SupportFunction {
  std::string name;
  std::string text;
  /// Of the floats that it works on, if any.
  DType dtype = DType::f32;
};

/// The functions that the expressions in `source` call, each after those that it calls itself.
std::vector<SupportFunction> support_functions(std::string_view source);

/// `text`, with each identifier or number replaced by what `replace` makes of it.
std::string with_words(std::string_view text, const std::function<std::string(std::string_view)>& replace);

}  // namespace weft::detail::c
