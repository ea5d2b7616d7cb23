#include "optim/arrangement.hpp"

#include "core/fail.hpp"
#include "optim/number.hpp"
#include "runtime/trace_cache.hpp"
#include "tensor/node.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::detail {

bool Stage::operator==(const Stage& other) const {
  const bool is_same_rule =
      rule == other.rule || (rule->type == other.rule->type && rule->options && rule->options == other.rule->options);
  return is_same_rule && leaves == other.leaves && schedules == other.schedules;
}

Arrangement::Arrangement(Content content)
    : content_(std::make_shared<Content>(std::move(content))),
      updates_(std::make_shared<TraceCache>("optim::update", true)) {}

void Arrangement::set_content(Content content) { content_ = std::make_shared<Content>(std::move(content)); }

const Arrangement::Content& Arrangement::content(std::string_view caller) const {
  if (content_ == nullptr) fail("{}: the state is empty. Make one with optim::setup.", caller);
  return *content_;
}

std::string_view Arrangement::number_path(std::size_t index) const { return content_->number_paths[index]; }

std::string_view Arrangement::moment_path(std::size_t index) const { return content_->moment_paths[index]; }

bool Arrangement::operator==(const Arrangement& other) const {
  if (content_ == other.content_) return true;
  return content_ != nullptr && other.content_ != nullptr && content_->model.places == other.content_->model.places &&
         content_->number == other.content_->number && content_->slots == other.content_->slots &&
         content_->stages == other.content_->stages;
}

Numbers hyperparameters_of(const Stage& stage, const Leaves& numbers, std::size_t leaf) {
  Numbers values;
  for (std::size_t index = 0; index < stage.schedules.size(); ++index) {
    const auto& schedule = stage.schedules[index][leaf];
    values.push_back(schedule ? optim::Number((*schedule)(as_step(numbers[stage.clock()])))
                              : NumberAccess::of_leaf(numbers[stage.hyperparameter(index)], stage.rows[leaf]));
  }
  return values;
}

void check_rule(const AnyRule& rule, Numbers numbers) {
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    numbers[index] =
        NumberAccess::named(numbers[index], fmt::format("{}: {}", type_name(rule.type), rule.names[index]));
  }
  rule.check(numbers);
}

Tensor placed_on(Device device, const Tensor& x) {
  const bool is_too_wide = x.dtype() == DType::f64 && widest_float(device) != DType::f64 && node_of(x).has_data();
  return (is_too_wide ? x.to(Device::cpu()).to(DType::f32) : x).to(device);
}

optim::State fitted_to_device(const optim::State& state) {
  const Device device = state.step().device();
  return widest_float(device) == DType::f64 ? state : tree_map(std::bind_front(placed_on, device), state);
}

Tensor to_working(const Tensor& x, const Slot& slot) {
  return (is_complex(slot.dtype) ? stack({real(x), imag(x)}, -1) : x).to(slot.working);
}

Tensor from_working(const Tensor& x, const Slot& slot) {
  if (!is_complex(slot.dtype)) return x.to(slot.dtype);
  return squeeze(make_complex(slice(x, -1, 0, 1), slice(x, -1, 1, 2)), -1).to(slot.dtype);
}

}  // namespace weft::detail
