#include "onnx/format/origins.hpp"

#include <atomic>
#include <utility>

#include "tensor/node.hpp"

namespace weft::detail::onnx {

namespace {
thread_local Origins* collecting = nullptr;
}  // namespace

Origins::Origins() : outer_(std::exchange(collecting, this)) {}
Origins::~Origins() { collecting = outer_; }

Leaves Origins::mark(const Node& node, const Leaves& inputs, Leaves results) {
  if (collecting == nullptr) return results;
  // A `jit` may keep its trace for a later export, so no key is used twice.
  static std::atomic<std::int64_t> count = 0;
  const auto key = static_cast<double>(++count);
  collecting->origins_[key] = {node, specs_of(inputs)};
  for (AxisMask output = 0; output < results.size(); ++output)
    results[output] = as_composite({kImported, output, key}, results[output], inputs);
  return results;
}

const Origin* Origins::find(double key) const {
  const auto found = origins_.find(key);
  return found != origins_.end() ? &found->second : nullptr;
}

}  // namespace weft::detail::onnx
