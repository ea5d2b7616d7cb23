#include "weft/train/trainer.hpp"

#include <fmt/format.h>

#include "backend/eager.hpp"
#include "io/contents.hpp"
#include "optim/arrangement.hpp"
#include "optim/stored_state.hpp"
#include "runtime/trace_cache.hpp"
#include "tensor/node.hpp"
#include "train/resume.hpp"
#include "train/run.hpp"
#include "train/sharing.hpp"
#include "weft/nn/shape.hpp"
#include "weft/tensor/view.hpp"

namespace weft {

using detail::Array;
using detail::Carry;
using detail::fail;
using detail::Leaves;
using detail::Outcome;
using detail::Structure;
using detail::Task;

namespace {

constexpr const char* kInsideTransform = "A Trainer cannot run inside grad or jit. Use grad and optim::update there.";

/// A Tree without its tensors.
struct Form {
  explicit Form(const Tree& tree) : skeleton(detail::skeleton(tree)), structure(detail::Signature(tree).structure) {}
  Tree skeleton;
  Structure structure;
};

const Form& pair_form() {
  return detail::immortal([] { return Form({{"x", Tensor()}, {"y", Tensor()}}); });
}

/// The outputs of a compiled task other than its in-place updates: the model's next state, unless that is updated in
/// place, and then an Outcome.
struct Results {
  std::optional<Tree> state;
  Outcome outcome;
  WEFT_FIELDS(state, outcome)
};

struct TaskKey final : detail::CallKey {
  Task task{};
  std::shared_ptr<const Structure> carry;
  Structure input;
  std::vector<Spec> input_specs;
};

bool fits(const Spec& spec, const Tensor& x) { return spec.shape == x.shape() && spec.dtype == x.dtype(); }

/// All that a compiled task depends on.
Structure signature_of(const auto& tree) {
  Leaves leaves;
  Structure structure;
  detail::flatten(tree, leaves, structure);
  for (const Tensor& leaf : leaves) structure.add(to_string(Spec{leaf.shape(), leaf.dtype()}));
  return structure;
}

std::string difference(const TaskKey& last, const TaskKey& next) {
  if (last.task != next.task) return "another of the Trainer's functions was called";
  if (*last.carry != *next.carry)
    return "the optimiser's rules, schedules or frozen parameters, or the model's state changed";
  if (last.input != next.input) return "the batch's names or plain values changed";
  return fmt::format("the batch was {}, and is {}", fmt::join(last.input_specs, " and "),
                     fmt::join(next.input_specs, " and "));
}

}  // namespace

struct Trainer::Implementation {
  detail::Tasks tasks;
  optim::Rule rule;
  bool has_loss = false;  // whether it was made with a loss, rather than an objective
  Device device{};
  Carry skeleton{};
  detail::Team* team = nullptr;  // the skeleton's optimiser keeps it alive
  std::shared_ptr<const Structure> structure{};
  /// The leaves of the carry. They are Arrays because steps update them in place, and a Tensor is immutable.
  std::vector<Array> values{};
  std::vector<const Array*> inputs{};  // `values`, and then the batch
  std::int64_t steps = 0;
  detail::Stamps stamps{};
  detail::RunMemo memo{};
  detail::TraceCache cache{"Trainer"};
  /// A traced function that reads `values` captures this. It is reassigned when they change, so the function notices.
  Tensor version{};
  /// The denominator of the last loss's mean, unless that is the batch's rows.
  std::optional<Array> loss_weight{};

  /// One call of a task, as the cache sees it.
  struct Call final : detail::CachedCall {
    Call(const Implementation& owner, Task which, const Form& given_form, std::span<const Tensor> given)
        : self(owner), task(which), form(given_form), input(given) {}

    bool matches(const detail::CallKey& key) const override {
      const auto& known = static_cast<const TaskKey&>(key);
      return known.task == task && std::ranges::equal(known.input_specs, input, fits) &&
             known.input == form.structure && (known.carry == self.structure || *known.carry == *self.structure);
    }
    std::shared_ptr<const detail::CallKey> key() const override { return std::make_shared<TaskKey>(own_key()); }
    std::string difference(const detail::CallKey& key) const override {
      return weft::difference(static_cast<const TaskKey&>(key), own_key());
    }
    void record(detail::Recording& recording) const override {
      self.record(task, form, own_key().input_specs, recording);
    }

    TaskKey own_key() const {
      TaskKey key;
      key.task = task;
      key.carry = self.structure;
      key.input = form.structure;
      for (const Tensor& leaf : input) key.input_specs.push_back({leaf.shape(), leaf.dtype(), self.device});
      return key;
    }

    const Implementation& self;
    Task task;
    const Form& form;
    std::span<const Tensor> input;
  };

  void note_change() { const Tensor old = std::move(version); }

  Carry snapshot() const {
    static_cast<void>(version.defined());
    Leaves leaves;
    for (const Array& array : values) leaves.push_back(detail::wrap(array));
    return detail::unflatten(skeleton, leaves);
  }

  void load(const Carry& carry) {
    std::vector<Array> arrays;
    for (const Tensor& leaf : detail::flatten(carry)) {
      // Steps overwrite these arrays, so none may be memory that is borrowed from the host.
      arrays.push_back(
          detail::contiguous(detail::owning(detail::transfer(detail::values_of("Trainer", leaf), device))));
    }
    Structure found = signature_of(carry);
    if (!structure || *structure != found) structure = std::make_shared<Structure>(std::move(found));
    skeleton = detail::skeleton(carry);
    team = detail::team_of(skeleton.optimiser);
    values = std::move(arrays);
    note_change();
    inputs.clear();
    for (const Array& array : values) inputs.push_back(&array);
  }

  template <class T>
  void replace(T Carry::* part, const T& value) {
    Carry carry = snapshot();
    carry.*part = clone(value);
    load(carry);
  }

  void record(Task task, const Form& form, const std::vector<Spec>& input, detail::Recording& recording) const {
    std::vector<Spec> specs;
    for (const Array& array : values) specs.push_back(array.spec);

    const auto flat = [&](std::span<const Tensor> leaves) {
      const Carry before = detail::unflatten_next(skeleton, leaves);
      const Tree batch = detail::unflatten(form.skeleton, leaves);
      const detail::Watch watch(recording.readings);
      auto [after, outcome] = tasks.run(task, before, batch);
      const bool is_in_place = updates_parameters(task) && signature_of(before.state) == signature_of(after.state);
      Results results{{}, outcome};
      if (!is_in_place && task != Task::evaluate) results.state = std::exchange(after.state, {});
      const Leaves updates = updates_parameters(task) ? detail::flatten(after) : Leaves();
      recording.update_count = static_cast<int>(updates.size());
      recording.skeleton = std::make_shared<Results>(detail::skeleton(results));
      return detail::join(updates, detail::flatten(results));
    };
    recording.record("Trainer", flat, detail::join(specs, input));
    if (recording.is_enclosed()) throw Error(kInsideTransform);
    if (recording.device != device)
      fail("Trainer: the parameters are on {}, but the model uses {}.", device, recording.device);
  }

  Outcome run(Task task, const Form& form, std::span<const Tensor> input) {
    if (team == nullptr || task == Task::evaluate) return run_here(task, form, input);
    Outcome outcome;
    team->guard([&] { outcome = run_here(task, form, input); }, stamps.both());
    return outcome;
  }

  Outcome run_here(Task task, const Form& form, std::span<const Tensor> input) {
    std::list<Array> copies;
    inputs.resize(values.size());
    for (const Tensor& leaf : input) {
      const detail::Node& node = detail::node_of(leaf);
      if (node.scopes.any_open()) throw Error(kInsideTransform);
      if (leaf.device() != device && !node.value.is_filled()) {
        fail("Trainer: the parameters are on {}, but the batch is on {}. Move it with to_device.", device,
             leaf.device());
      }
      inputs.push_back(detail::as_input(leaf, device, copies));
    }
    const auto entry = cache.find_or_trace(Call(*this, task, form, input));
    const detail::Recording& recording = entry->recording;
    // A buffer that a snapshot or the caller still holds must not be overwritten.
    for (Array& array : std::span(values).first(recording.update_count)) {
      if (array.buffer.use_count() > 1) array = detail::copy_of(array);
    }
    if (updates_parameters(task)) note_change();
    std::vector<Array> arrays = cache.run(*entry, inputs, copies, false);
    const Results& like = *static_cast<const Results*>(recording.skeleton.get());
    const bool is_plain =
        !like.state && like.outcome.statistics.empty() && like.outcome.gradients.empty() && !like.outcome.culprit;
    loss_weight = like.outcome.loss_weight ? std::optional(arrays.back()) : std::nullopt;
    Outcome outcome = is_plain ? Outcome{detail::wrap(std::move(arrays[0]))} : take_results(like, arrays);
    if (updates_parameters(task)) ++steps;
    return outcome;
  }

  Outcome take_results(const Results& like, std::vector<Array>& arrays) {
    Leaves leaves;
    for (Array& array : arrays) leaves.push_back(detail::wrap(std::move(array)));
    Results results = detail::unflatten(like, leaves);
    if (const auto culprit = results.outcome.culprit ? results.outcome.culprit->item<std::int64_t>() : -1;
        culprit >= 0) {
      if (culprit == Outcome::kLoss)
        fail("Trainer: the loss is NaN, so the step was not taken. nn::debug_mode finds what makes a NaN.");
      fail(
          "Trainer: the gradient of \"{}\" is not finite, so the step was not taken. nn::debug_mode finds what makes a "
          "NaN.",
          detail::named_leaves(skeleton.params).paths[culprit]);
    }
    if (results.state) replace(&Carry::state, *results.state);
    return std::move(results.outcome);
  }

  Outcome run(Task task, const Tree& input) {
    if (has_loss && task != Task::apply_gradients) detail::require_known_target(input);
    return run(task, Form(input), detail::flatten(input));
  }
};

Trainer::Trainer(const nn::Layer& model, const Tree& params, const Tree& state, const optim::Rule& rule, Loss loss,
                 const TrainerOptions& options)
    : Trainer(model, params, state, rule, detail::supervised(std::move(loss)), options) {
  self_->has_loss = true;
}

Trainer::Trainer(const nn::Layer& model, const Tree& params, const Tree& state, const optim::Rule& rule,
                 Objective objective, const TrainerOptions& options)
    : self_(new Implementation{{model, std::move(objective), options}, rule}) {
  self_->device = detail::common_device("Trainer", detail::flatten(params));
  const Carry start = self_->tasks.start(params, state, rule);
  self_->load(start);
  self_->memo.first_settings = detail::optimiser_settings(start.optimiser);
}

Trainer::Trainer(const Tree& params, const optim::Rule& rule, const BareObjective& objective,
                 const TrainerOptions& options, int /*tag*/)
    : Trainer(nn::Identity(), params, {}, rule,
              Objective([objective](const nn::Layer& /*model*/, const Tree& own, const Tree& state, const Tree& batch) {
                const auto [loss, statistics] = objective(own, batch);
                return std::tuple{loss, state, statistics};
              }),
              options) {
  if (options.compute_dtype)
    fail("Trainer: compute_dtype acts on a model's layers, and there is no model. Convert inside the loss.");
}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

Tensor Trainer::step(const Tensor& x, const Tensor& target) {
  return self_->run(Task::step, pair_form(), std::array{x, target}).loss;
}

StepResult Trainer::step(const Tree& batch) {
  Outcome outcome = self_->run(Task::step, batch);
  return {std::move(outcome.loss), std::move(outcome.statistics)};
}

Tensor Trainer::evaluate(const Tensor& x, const Tensor& target) {
  return self_->run(Task::evaluate, pair_form(), std::array{x, target}).loss;
}

StepResult Trainer::evaluate(const Tree& batch) {
  Outcome outcome = self_->run(Task::evaluate, batch);
  return {std::move(outcome.loss), std::move(outcome.statistics)};
}

GradientResult Trainer::compute_gradients(const Tree& batch) {
  Outcome outcome = self_->run(Task::compute_gradients, batch);
  return {std::move(outcome.gradients), std::move(outcome.loss), std::move(outcome.statistics)};
}

void Trainer::apply_gradients(const Tree& gradients) { self_->run(Task::apply_gradients, gradients); }

Tree Trainer::params() const { return self_->snapshot().params; }
Tree Trainer::state() const { return self_->snapshot().state; }
optim::State Trainer::optimiser_state() const { return self_->snapshot().optimiser; }

void Trainer::set_params(const Tree& params) {
  detail::require_optimiser_for("Trainer::set_params", optimiser_state(), detail::named_leaves(params));
  self_->replace(&Carry::params, params);
  if (self_->team != nullptr) self_->stamps.note(params);
}

void Trainer::set_state(const Tree& state) { self_->replace(&Carry::state, state); }

void Trainer::set_optimiser_state(const optim::State& state) {
  detail::require_optimiser_for("Trainer::set_optimiser_state", state, detail::named_leaves(params()));
  self_->replace(&Carry::optimiser, detail::fitted_to_device(to_device(state, self_->device)));
  if (self_->team != nullptr) self_->stamps.note(state);
}

void Trainer::adjust(const PathFilter& path, const optim::Hyperparameters& values) {
  set_optimiser_state(optim::adjust(optimiser_state(), path, values));
}

void Trainer::freeze(const PathFilter& path) { set_optimiser_state(optim::freeze(optimiser_state(), path)); }
void Trainer::thaw(const PathFilter& path) { set_optimiser_state(optim::thaw(optimiser_state(), path)); }

void Trainer::save(const std::string& path, const Tree& extra) const {
  detail::require_no_divergence("Trainer::save", *this, path, std::nullopt);
  detail::RunMemo& memo = self_->memo;
  io::save_checkpoint(path,
                      detail::stored_run({self_->snapshot(), self_->steps, memo.position, memo.first_settings}, extra));
  memo.note_file(path);
  memo.extra = tree_map(owned, extra);
}

Tree Trainer::restore(const std::string& path) {
  const Tree stored = io::load_checkpoint(path);
  detail::Run run = detail::naming_file("restore", path,
                                        [&] { return detail::restored_run(stored, self_->snapshot(), self_->rule); });
  self_->load(run.carry);
  if (self_->team != nullptr) {
    self_->stamps.note(run.carry.params);
    self_->stamps.note(run.carry.optimiser);
  }
  self_->steps = run.steps;
  self_->memo = {std::move(run.position), std::move(run.first_settings), {}, stored["extra"]};
  self_->memo.note_file(path);
  return stored["extra"];
}

Device detail::TrainerAccess::device(const Trainer& trainer) { return trainer.self_->device; }

bool detail::TrainerAccess::may_skip(const Trainer& trainer) { return !trainer.self_->skeleton.guard.empty(); }

std::optional<Tensor> detail::TrainerAccess::loss_weight(const Trainer& trainer) {
  const std::optional<Array>& weight = trainer.self_->loss_weight;
  return weight ? std::optional(wrap(*weight)) : std::nullopt;
}

detail::Team* detail::TrainerAccess::team(const Trainer& trainer) { return trainer.self_->team; }

detail::RunMemo& detail::TrainerAccess::memo(Trainer& trainer) { return trainer.self_->memo; }

std::int64_t Trainer::steps() const { return self_->steps; }

std::int64_t Trainer::skipped_steps() const {
  const Tree guard = self_->snapshot().guard;
  return guard.empty() ? 0 : guard.at("skipped").item<std::int64_t>();
}

JitStats Trainer::stats() const { return self_->cache.stats(); }

void Trainer::clear_cache() { self_->cache.clear(); }

}  // namespace weft
