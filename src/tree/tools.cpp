#include "weft/tree/tools.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "ops/building.hpp"

namespace weft::detail {

std::string path_part(std::string_view name) { return std::string(name); }

std::string path_part(std::size_t position) { return std::to_string(position); }

std::string path_part(Field field) {
  std::string_view names = field.names;
  for (std::size_t index = 0; index < field.index; ++index) names.remove_prefix(names.find(',') + 1);
  names.remove_prefix(names.find_first_not_of(' '));
  return std::string(names.substr(0, names.find_first_of(" ,")));
}

void require_same_paths(std::string_view caller, const std::vector<std::string>& a, const std::vector<std::string>& b) {
  if (a == b) return;
  const auto [left, right] = std::ranges::mismatch(a, b);
  fail("{}: the trees differ in structure. Where the first has {}, the other has {}.", caller,
       left == a.end() ? "no more tensors" : fmt::format("\"{}\"", *left),
       right == b.end() ? "no more tensors" : fmt::format("\"{}\"", *right));
}

Tensor stop_gradient_leaf(const Tensor& x) { return without_gradient(x); }

}  // namespace weft::detail
