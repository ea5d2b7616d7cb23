// Small random programs as eager ops, as generated code and in the interpreter. `make test-seeds` runs a million.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <deque>
#include <map>

#include "backend/cpu/generated/code_pool.hpp"
#include "backend/cpu/runtime/isa.hpp"
#include "support/checks.hpp"
#include "support/guarded_buffer.hpp"
#include "support/random_program.hpp"
#include "support/small_program.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

/// Hands out memory that ends at a guard page. Mapping is slow, so all seeds use the same buffers.
class GuardedPool {
 public:
  /// Calls `use` with a span of `count` elements of `dtype`, in the buffer that has this number.
  void visit(std::size_t number, DType dtype, std::int64_t count, const auto& use) {
    constexpr std::size_t kBytes = 4 << 20;
    while (buffers_.size() <= number) buffers_.emplace_back(kBytes);
    const GuardedBuffer& buffer = buffers_[number];
    switch (dtype) {
      case DType::f32: return use(buffer.last<float>(count));
      case DType::f64: return use(buffer.last<double>(count));
      case DType::i32: return use(buffer.last<std::int32_t>(count));
      case DType::i64: return use(buffer.last<std::int64_t>(count));
      default: return use(buffer.last<bool>(count));
    }
  }

 private:
  std::deque<GuardedBuffer> buffers_;
};

/// Prints a line if the process crashes while it lives, as it does at a guard page.
class CrashNote {
 public:
  explicit CrashNote(const std::string& line) {
    text = line + '\n';
    for (std::size_t number = 0; number < kSignals.size(); ++number) {
      struct sigaction action{};
      action.sa_handler = print;
      sigaction(kSignals[number], &action, &previous_actions[number]);
    }
  }
  CrashNote(const CrashNote&) = delete;
  CrashNote& operator=(const CrashNote&) = delete;
  ~CrashNote() { restore(); }

 private:
  static constexpr std::array kSignals{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};

  static void restore() {
    for (std::size_t number = 0; number < kSignals.size(); ++number)
      sigaction(kSignals[number], &previous_actions[number], nullptr);
  }

  /// On its return the fault happens again, and goes to the previous handler.
  static void print(int /*signal*/) {
    [[maybe_unused]] const auto written = write(STDERR_FILENO, text.data(), text.size());
    restore();
  }

  static inline std::string text;
  static inline std::array<struct sigaction, kSignals.size()> previous_actions;
};

/// One seed's program, with its transforms and inputs.
class SeedTrial {
 public:
  SeedTrial(std::uint64_t seed, GuardedPool& pool) : dice_(seed), program_seed_(dice_.next()), pool_(pool) {
    derivative_ = dice_.among({Derivative::none, Derivative::none, Derivative::none, Derivative::reverse,
                               Derivative::reverse, Derivative::forward});
    examples_ = dice_.one_in(6) ? dice_.among({1, 2, 3, 3, 5, 9}) : 0;

    // A first call finds out which inputs the program has.
    SmallCall call{.has_plain_loops = true, .needs_all_inputs = true};
    call.input = [&](std::uint64_t key, const InputRange& range) {
      const auto [known, is_new] = input_of_key_.try_emplace(key, inputs_.size());
      if (is_new) add_input(range);
      return is_mapped_[known->second] ? inputs_[known->second][0] : inputs_[known->second];
    };
    const Tensors results = run_small_program(program_seed_, call);
    program_inputs_ = inputs_.size();

    // The tangents or the cotangents are inputs too.
    const Tensors variables = floats_of(example(inputs_, 0));
    if (variables.empty() || floats_of(results).empty()) derivative_ = Derivative::none;
    if (derivative_ != Derivative::none) {
      for (const Tensor& x : derivative_ == Derivative::forward ? variables : floats_of(results))
        add_input({x.shape(), x.dtype(), -2, 2});
    }
    if (!call.is_exact || derivative_ != Derivative::none) tolerance_ = call.uses_float32 ? 1e-3 : 1e-10;
    if (dice_.one_in(8)) spoil_an_index();
  }

  testing::AssertionResult run() {
    const Outcome expected = attempt([&] { return eager(); });
    if (!expected.error.empty() && with_valid_index_.empty())
      return testing::AssertionFailure() << "eager: " << expected.error;
    const auto function = [&](const Tensors& inputs) { return batched(inputs); };
    {
      const detail::cpu::InterpreterOverride interpreted;
      const testing::AssertionResult result = compare(attempt([&] { return jit(function)(inputs_); }), expected);
      if (!result) return testing::AssertionFailure() << "interpreter: " << result.message();
    }
    const bool is_compiled = dice_.one_in(3);
    const testing::AssertionResult result =
        compare(attempt([&] { return is_compiled ? run_executable() : jit(function)(inputs_); }), expected);
    if (result) return result;
    return testing::AssertionFailure() << (is_compiled ? "Executable: " : "generated code: ") << result.message();
  }

 private:
  enum class Derivative : std::uint8_t { none, forward, reverse };

  struct Outcome {
    Tensors results;
    std::string error;
  };

  static Outcome attempt(const std::function<Tensors()>& action) {
    try {
      return {action(), ""};
    } catch (const Error& error) {
      return {{}, error.what()};
    }
  }

  static Tensors floats_of(Tensors tensors) {
    std::erase_if(tensors, [](const Tensor& x) { return !is_floating(x.dtype()); });
    return tensors;
  }

  /// Input number n lies in buffer number n.
  void add_input(const InputRange& range) {
    const bool is_mapped = examples_ > 0 && (inputs_.empty() || dice_.one_in(2));
    Shape shape = is_mapped ? Shape{examples_} : Shape();
    for (const std::int64_t size : range.shape) shape.push_back(size);
    if (range.is_index) index_inputs_.emplace_back(inputs_.size(), range);
    is_mapped_.push_back(is_mapped);
    pool_.visit(inputs_.size(), range.dtype, shape.elements(), [&]<class T>(std::span<T> elements) {
      for (T& element : elements) element = static_cast<T>(dice_.between(range.low, range.high));
      inputs_.push_back(view(elements.data(), shape));
    });
  }

  /// Moves one index just out of its range, or far out.
  void spoil_an_index() {
    if (index_inputs_.empty()) return;
    const auto& [number, range] = index_inputs_[dice_.below(std::ssize(index_inputs_))];
    const std::int64_t far = range.dtype == DType::i64 ? std::int64_t{1} << 32 : 1 << 29;
    const std::int64_t index = dice_.among({range.high + 1, range.low - 1, far, -far});
    const Tensor& input = inputs_[number];
    const std::int64_t position = dice_.below(input.size());
    const auto set_index = [&, buffer = number](std::int64_t value) {
      pool_.visit(buffer, input.dtype(), input.size(),
                  [&]<class T>(std::span<T> elements) { elements[position] = static_cast<T>(value); });
    };
    for (const std::int64_t valid : {range.high, std::max(range.high - 1, range.low)}) {
      set_index(valid);
      with_valid_index_.push_back(eager());
    }
    set_index(index);
  }

  Tensors example(Tensors inputs, std::int64_t position) const {
    for (std::size_t number = 0; number < inputs.size(); ++number) {
      if (is_mapped_[number]) inputs[number] = inputs[number][position];
    }
    return inputs;
  }

  /// The program's results for one example, and their derivatives.
  Tensors differentiated(Tensors inputs, bool has_plain_loops) const {
    SmallCall call{[&](std::uint64_t key, const InputRange&) { return inputs[input_of_key_.at(key)]; },
                   has_plain_loops};
    if (derivative_ == Derivative::none) return run_small_program(program_seed_, call);
    const Tensors directions(inputs.begin() + static_cast<std::ptrdiff_t>(program_inputs_), inputs.end());
    inputs.resize(program_inputs_);
    const Tensors variables = floats_of(inputs);
    const auto of_floats = [&](const Tensors& floats) {
      auto next = floats.begin();
      for (Tensor& input : inputs) input = is_floating(input.dtype()) ? *next++ : input;
      return floats_of(run_small_program(program_seed_, call));
    };
    Tensors results;
    Tensors derivatives;
    if (derivative_ == Derivative::forward) {
      std::tie(results, derivatives) = jvp(of_floats, variables, directions);
    } else {
      const auto [values, pullback] = vjp(of_floats, variables);
      results = values;
      derivatives = pullback(directions);
    }
    results.insert(results.end(), derivatives.begin(), derivatives.end());
    return results;
  }

  Tensors batched(const Tensors& inputs) const {
    if (examples_ == 0) return differentiated(inputs, false);
    Tensors mapped;
    for (std::size_t number = 0; number < inputs.size(); ++number) {
      if (is_mapped_[number]) mapped.push_back(inputs[number]);
    }
    return vmap([&](const Tensors& own) {
      Tensors all = inputs;
      auto next = own.begin();
      for (std::size_t number = 0; number < all.size(); ++number) {
        if (is_mapped_[number]) all[number] = *next++;
      }
      return differentiated(all, false);
    })(mapped);
  }

  /// Uses C++ loops in place of `vmap`, `scan` and `while_loop`, which would compile their functions.
  Tensors eager() const {
    std::vector<Tensors> columns;
    for (std::int64_t position = 0; position < std::max<std::int64_t>(examples_, 1); ++position) {
      const Tensors results = differentiated(example(inputs_, position), true);
      columns.resize(results.size());
      for (std::size_t number = 0; number < results.size(); ++number) columns[number].push_back(results[number]);
    }
    Tensors stacked;
    for (const Tensors& column : columns) stacked.push_back(owned(examples_ > 0 ? stack(column) : column[0]));
    return stacked;
  }

  /// The outputs end at guard pages too, and some overwrite an input.
  Tensors run_executable() {
    Executable executable =
        compile([&](const Tensors&, const Tensors& inputs) { return batched(inputs); }, Tensors(), inputs_);
    std::vector<InputBuffer> inputs;
    for (const Tensor& x : inputs_)
      pool_.visit(inputs.size(), x.dtype(), x.size(), [&](auto elements) { inputs.emplace_back(elements); });
    std::vector<OutputBuffer> outputs;
    std::vector<bool> is_overwritten(inputs.size());
    Tensors results;
    for (const Spec& spec : executable.outputs()) {
      std::size_t buffer = dice_.below(std::ssize(inputs));
      if (inputs_[buffer].spec() == spec && !is_overwritten[buffer]) {
        is_overwritten[buffer] = true;
      } else {
        buffer = inputs.size() + outputs.size();
      }
      pool_.visit(buffer, spec.dtype, spec.shape.elements(), [&](auto elements) {
        outputs.emplace_back(elements);
        results.push_back(view(elements.data(), spec.shape));
      });
    }
    executable.run(inputs, outputs).check();
    return results;
  }

  testing::AssertionResult compare(const Outcome& actual, const Outcome& expected) const {
    if (expected.error.empty() && !actual.error.empty()) return testing::AssertionFailure() << actual.error;
    if (expected.error.empty()) return agree(actual.results, expected.results);
    // Compiled code may skip the check of an index, but only if no result depends on it.
    const auto is_same = [&](const Tensors& results) { return static_cast<bool>(agree(actual.results, results)); };
    if (!actual.error.empty() || std::ranges::all_of(with_valid_index_, is_same)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "this error is missing: " << expected.error;
  }

  testing::AssertionResult agree(const Tensors& actual, const Tensors& expected) const {
    if (all_close(actual, expected, tolerance_)) return testing::AssertionSuccess();
    // Terms may cancel, so rounding errors are in proportion to the largest number, and not to each result.
    double largest = 1;
    for (const Tensor& result : floats_of(expected)) largest = std::max(largest, max(abs(result)).item<double>());
    return all_close(actual, expected, tolerance_ * std::max(largest / 100, 1.0));
  }

  Dice dice_;
  std::uint64_t program_seed_;
  GuardedPool& pool_;
  Derivative derivative_;
  std::int64_t examples_;  // 0 without `vmap`
  double tolerance_ = 0;
  /// If an index is spoilt, the results with two valid indices in its place.
  std::vector<Tensors> with_valid_index_;

  Tensors inputs_;  // the program's own, and then the tangents or the cotangents
  std::size_t program_inputs_ = 0;
  std::vector<bool> is_mapped_;
  std::map<std::uint64_t, std::size_t> input_of_key_;
  std::vector<std::pair<std::size_t, InputRange>> index_inputs_;
};

TEST(SmallPrograms, GeneratedCodeAndTheInterpreterGiveEagerResultsAndStayInsideTheirBuffers) {
  std::vector<std::string> sets = detail::cpu::instruction_sets();
  std::erase_if(sets, [](const std::string& name) {
    const detail::cpu::InstructionSetOverride chosen(name);
    return detail::cpu::generated_vector_bytes() == 0;
  });
  if (sets.empty()) GTEST_SKIP() << "No code is generated on this machine.";

  GuardedPool pool;
  for (const std::uint64_t seed : program_seeds(1000)) {
    const std::string& set = sets[seed % sets.size()];
    const detail::cpu::InstructionSetOverride chosen(set);
    const std::string name = "WEFT_TEST_SEEDS=" + std::to_string(seed) + " on " + set;
    const CrashNote note(name + " crashed");
    testing::AssertionResult result = testing::AssertionFailure();
    try {
      result = SeedTrial(seed, pool).run();
    } catch (const std::exception& error) {
      result << error.what();
    }
    if (!result) ADD_FAILURE() << name << ": " << result.message();
  }
}

}  // namespace
}  // namespace weft::test
