// A small op costs less than finding its Plan. But over flat operands one TileProgram serves every shape, so it is
// looked up by dtypes alone, and run without a Runner.

#include "backend/cpu/interpreter/direct.hpp"

#include <atomic>

#include "backend/cpu/runtime/cpu_backend.hpp"
#include "backend/cpu/runtime/isa.hpp"
#include "backend/cpu/runtime/kernel.hpp"
#include "platform/float_mode.hpp"

namespace weft::detail::cpu {

namespace {

constexpr std::int64_t kTile = 512;
constexpr std::int64_t kMaxElements = 1 << 14;  // too few to share among threads
constexpr std::int64_t kScratchBytes = 16 << 10;
constexpr std::size_t kMaxOperands = 3;

/// Entries are never changed or freed, so readers need no lock.
struct Entry {
  std::uint64_t key;
  std::optional<TileProgram> program;
  const Entry* next;
};

std::optional<TileProgram> translate_op(Op op, std::span<const Array* const> operands, DType dtype) {
  Program program;
  CompileOptions options;
  for (const Array* operand : operands) {
    program.add_input({{kTile}, operand->spec.dtype});
    options.input_strides.push_back({operand->is_filled() ? 0 : 1});
  }
  program.outputs = {program.add({op, {{kTile}, dtype}, id_range(0, program.input_count)})};
  const Plan plan = compile(program, options, backend().target(Effort::single_op));
  const auto* region = plan.kernels.size() == 1 ? std::get_if<Region>(plan.kernels.data()) : nullptr;
  if (region == nullptr || region->domain != Shape{kTile} || !plan.checks.empty()) return std::nullopt;
  TileProgram tiles = translate(with_two_axes(*region), {1, kTile}, vector_kernels());
  return tiles.scratch_bytes <= kScratchBytes ? std::optional(std::move(tiles)) : std::nullopt;
}

const std::optional<TileProgram>& program_for(Op op, std::span<const Array* const> operands, DType dtype,
                                              std::uint64_t key) {
  static std::array<std::atomic<const Entry*>, kOps.size()> lists;
  std::atomic<const Entry*>& list = lists[static_cast<std::size_t>(op)];
  for (const Entry* entry = list.load(std::memory_order_acquire); entry != nullptr; entry = entry->next) {
    if (entry->key == key) return entry->program;
  }
  auto* entry = new Entry{key, translate_op(op, operands, dtype), list.load(std::memory_order_acquire)};
  while (!list.compare_exchange_weak(entry->next, entry)) {
  }
  return entry->program;
}

}  // namespace

bool compute_directly(Op op, std::span<const Array* const> operands, Array& result) {
  const Spec& spec = result.spec;
  const std::int64_t elements = spec.shape.elements();
  if (op == Op::require || elements == 0 || operands.size() > kMaxOperands) return false;

  std::array<std::intptr_t, kMaxOperands + 1> slots;
  std::uint64_t key = static_cast<std::uint64_t>(instruction_set_id()) << 8 | static_cast<std::uint64_t>(spec.dtype);
  std::int64_t count = 1;
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const Array& operand = *operands[index];
    const bool is_filled = operand.is_filled();
    if (!is_filled &&
        (elements > kMaxElements || operand.spec.shape.elements() != elements || !operand.is_contiguous())) {
      return false;
    }
    if (!is_filled) count = elements;
    key = key << 8 | static_cast<std::uint64_t>(operand.spec.dtype) << 1 | (is_filled ? 1 : 0);
    slots[index] = reinterpret_cast<std::intptr_t>(operand.data());
  }
  const std::optional<TileProgram>& program = program_for(op, operands, spec.dtype, key);
  if (!program) return false;

  // Filled operands give a filled result.
  result.layout.strides = count == 1 ? zero_strides(spec.shape.rank()) : contiguous_strides(spec.shape);
  result.buffer = allocate_host(count * size_of(spec.dtype));
  slots[operands.size()] = reinterpret_cast<std::intptr_t>(result.buffer->data);
  alignas(64) std::array<std::byte, kScratchBytes> scratch;
  const FloatMode mode(FloatMode::WithoutTraps{});
  for (std::int64_t first = 0; first < count; first += kTile) {
    program->run({slots.data(), scratch.data()},
                 {kFirstPosition.data(), 0, first, {1, std::min(kTile, count - first)}});
  }
  return true;
}

}  // namespace weft::detail::cpu
