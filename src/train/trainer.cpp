#include "weft/train/trainer.hpp"

#include "backend/eager.hpp"
#include "core/fail.hpp"
#include "tensor/node.hpp"
#include "transform/plan_cache.hpp"
#include "transform/trace.hpp"
#include "weft/transform/grad.hpp"

namespace weft {

using detail::Array;
using detail::fail;
using detail::Leaves;

namespace {

/// Everything that a step updates.
struct Carry {
  Tree params;
  Tree state;
  optim::State optimiser;
  WEFT_FIELDS(params, state, optimiser)
};

struct CompiledStep {
  std::shared_ptr<const detail::Structure> structure;
  Spec x;
  Spec target;
  detail::Compiled compiled;
};

bool fits(const Spec& spec, const Tensor& x) { return spec.shape == x.shape() && spec.dtype == x.dtype(); }

/// The step writes the next state over the last, so the two must be alike.
void require_same_state(const Tree& before, const Tree& after) {
  std::array<Leaves, 2> leaves;
  std::array<detail::Structure, 2> structures;
  detail::flatten(before, leaves[0], structures[0]);
  detail::flatten(after, leaves[1], structures[1]);
  const auto is_alike = [](const Tensor& a, const Tensor& b) { return fits(a.spec(), b); };
  if (structures[0] != structures[1] || !std::ranges::equal(leaves[0], leaves[1], is_alike)) {
    fail("Trainer: a step may change only the values of the state's tensors, but the model turned\n{}\ninto\n{}",
         to_string(before), to_string(after));
  }
}

}  // namespace

struct Trainer::Implementation {
  nn::Layer model;
  Loss loss;
  Device device{};
  Carry skeleton{};
  std::shared_ptr<const detail::Structure> structure{};
  /// The leaves of the carry. They are not Tensors, which never change.
  std::vector<Array> values{};
  std::vector<const Array*> inputs{};  // `values`, and then the batch
  std::int64_t steps = 0;
  detail::PlanCache<CompiledStep> cache{};

  Carry snapshot() const {
    Leaves leaves;
    for (const Array& array : values) leaves.push_back(detail::wrap(array));
    return detail::unflatten(skeleton, leaves);
  }

  void load(const Carry& carry) {
    Leaves leaves;
    detail::Structure found;
    detail::flatten(carry, leaves, found);
    std::vector<Array> arrays;
    for (const Tensor& leaf : leaves) {
      arrays.push_back(detail::contiguous(detail::transfer(detail::values_of("Trainer", leaf), device)));
    }
    if (!structure || *structure != found) structure = std::make_shared<detail::Structure>(std::move(found));
    skeleton = detail::skeleton(carry);
    values = std::move(arrays);
    inputs.assign(values.size() + 2, nullptr);
    for (std::size_t index = 0; index < values.size(); ++index) inputs[index] = &values[index];
  }

  /// From (carry..., x, target) to (carry..., loss).
  Leaves flat_step(const Leaves& leaves) const {
    const Carry carry = detail::unflatten(skeleton, leaves);
    const auto objective = [&](const Tree& params) {
      auto [prediction, state] = model(leaves[values.size()], params, carry.state);
      return std::pair{loss(prediction, leaves.back()), std::move(state)};
    };
    const auto [result, gradients] = value_and_grad(objective)(carry.params);
    require_same_state(carry.state, result.second);
    const auto [optimiser, params] = optim::update(carry.optimiser, carry.params, gradients);
    return detail::flatten(std::pair{Carry{params, clone(result.second), optimiser}, result.first});
  }

  const detail::Compiled& compiled_for(const Tensor& x, const Tensor& target) {
    const auto matches = [&](const CompiledStep& step) {
      return fits(step.x, x) && fits(step.target, target) &&
             (step.structure == structure || *step.structure == *structure);
    };
    if (const auto* found = cache.find(matches)) return (*found)->compiled;

    std::vector<Spec> specs;
    for (const Array& array : values) specs.push_back(array.spec);
    for (const Tensor& part : {x, target}) specs.push_back({part.shape(), part.dtype(), device});
    const detail::Trace trace = detail::trace([&](const Leaves& leaves) { return flat_step(leaves); }, specs);
    if (!trace.captures.empty()) fail("Trainer::step cannot run inside grad or jit. Use grad and optim::update there.");
    const Device used = detail::only_device("Trainer", trace.program);
    if (used != device) fail("Trainer: the parameters are on {}, but the model uses {}.", device, used);
    const detail::CompileOptions options{.update_count = static_cast<int>(values.size()), .flush_denormals = true};
    auto step = std::make_shared<CompiledStep>(
        CompiledStep{structure, x.spec(), target.spec(), {trace.program, device, options, detail::Effort::replayed}});

    ++cache.stats.traces;
    cache.count(step->compiled);
    if (const CompiledStep* last = cache.last_used()) {
      cache.stats.retrace_reason = *last->structure != *structure
                                       ? "the optimiser's rules, schedules or frozen parameters changed"
                                       : fmt::format("the batch was {} and {}, and is {} and {}", last->x, last->target,
                                                     x.spec(), target.spec());
    }
    return cache.insert(std::move(step))->compiled;
  }
};

Trainer::Trainer(nn::Layer model, const Tree& params, const Tree& state, const optim::Rule& rule, Loss loss)
    : self_(new Implementation{std::move(model), std::move(loss)}) {
  self_->device = detail::common_device("Trainer", detail::flatten(params));
  self_->load({params, clone(state), optim::setup(rule, params)});
}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

Tensor Trainer::step(const Tensor& x, const Tensor& target) {
  Implementation& self = *self_;
  std::list<Array> copies;
  std::size_t slot = self.values.size();
  for (const Tensor* part : {&x, &target}) {
    const detail::Node& node = detail::node_of(*part);
    if (node.scopes.any_open()) fail("Trainer::step cannot run inside grad or jit. Use grad and optim::update there.");
    if (part->device() != self.device && !node.value.is_filled()) {
      fail("Trainer::step: the parameters are on {}, but the batch is on {}. Move it with to_device.", self.device,
           part->device());
    }
    self.inputs[slot++] = detail::as_input(*part, self.device, copies);
  }
  const detail::Compiled& compiled = self.compiled_for(x, target);

  // A buffer that a snapshot or the caller still holds must not be overwritten.
  for (Array& array : self.values) {
    if (array.buffer.use_count() > 1) array = detail::copy_of(array);
  }
  Tensor loss = detail::wrap(std::move(compiled.run(self.inputs)[0]));
  ++self.steps;
  return loss;
}

Tree Trainer::params() const { return self_->snapshot().params; }
Tree Trainer::state() const { return self_->snapshot().state; }
optim::State Trainer::optimiser_state() const { return self_->snapshot().optimiser; }

void Trainer::set_optimiser_state(const optim::State& state) {
  Carry carry = self_->snapshot();
  detail::require_optimiser_for("Trainer::set_optimiser_state", state, detail::named_leaves(carry.params));
  carry.optimiser = state;
  self_->load(carry);
}

void Trainer::adjust(const PathFilter& path, const optim::Hyperparameters& values) {
  set_optimiser_state(optim::adjust(optimiser_state(), path, values));
}

void Trainer::freeze(const PathFilter& path) { set_optimiser_state(optim::freeze(optimiser_state(), path)); }
void Trainer::thaw(const PathFilter& path) { set_optimiser_state(optim::thaw(optimiser_state(), path)); }

std::int64_t Trainer::steps() const { return self_->steps; }
JitStats Trainer::stats() const { return self_->cache.stats; }

}  // namespace weft
