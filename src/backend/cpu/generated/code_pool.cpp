#include "backend/cpu/generated/code_pool.hpp"

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "backend/cpu/interpreter/scalar_loops.hpp"
#include "backend/cpu/vector_kernels.hpp"
#include "codegen/machine/machine.hpp"
#include "compiler/pass_log.hpp"
#include "core/fail.hpp"

namespace weft::detail::cpu {

namespace {

std::atomic<int> interpreter_overrides = 0;

bool is_generation_wanted() {
  const char* setting = std::getenv("WEFT_CODEGEN");
  const std::string_view choice = setting != nullptr && *setting != '\0' ? setting : "on";
  if (choice != "on" && choice != "off") fail("WEFT_CODEGEN must be on or off, but is \"{}\".", choice);
  return choice == "on";
}

/// The functions that generated code leaves to the interpreter's scalar loops, and the report of a failed check.
void run_call(std::uint64_t description, std::byte* values, std::int64_t stride) {
  constexpr std::array kDTypes{DType::f32, DType::f64, DType::i32, DType::i64};
  const auto op = static_cast<Op>(description >> 24 & 0xFF);
  const auto lanes = static_cast<std::int64_t>(description >> 16 & 0xFF);
  std::array<TileView, 4> views{};
  for (std::size_t index = 0; index < views.size(); ++index)
    views[index].address = reinterpret_cast<std::intptr_t>(values + index * stride);
  if (op == Op::require) {
    Failure& failure = **views[2].row<Failure*>(0);
    for (std::int64_t lane = 0; lane < lanes && failure.check < 0; ++lane) {
      if (views[0].row<std::int64_t>(0)[lane] != 0)
        failure = {static_cast<std::int64_t>(description >> 32), views[1].row<std::int64_t>(0)[lane]};
    }
    return;
  }
  const DType operand = kDTypes[description >> 8 & 0xFF];
  const LoopFunction function =
      op == Op::cast ? cast_loop(operand, kDTypes[description & 0xFF]) : scalar_map(op, operand);
  function({.out = 3, .in = {0, 1, 2}}, views.data(), 1, lanes);
}

}  // namespace

int generated_vector_bytes() {
  static const bool is_allowed = is_generation_wanted() && ExecutableMemory::is_allowed();
  const auto bytes = static_cast<int>(vector_kernels().f32.lanes * size_of(DType::f32));
  return is_allowed && machine::can_assemble(bytes) && interpreter_overrides == 0 ? bytes : 0;
}

InterpreterOverride::InterpreterOverride() { ++interpreter_overrides; }
InterpreterOverride::~InterpreterOverride() { --interpreter_overrides; }

GeneratedFunction CodePool::add(std::string_view name, const Shape& domain, const Writer& write) {
  CodeBuilder builder(true);
  const auto argument = [&](int number) {
    return builder.add({.opcode = Opcode::argument, .type = CodeType::word, .immediate = number});
  };
  const LineId slots = argument(0);
  const LineId scratch = argument(1);
  const LineId arguments = argument(2);
  Memory memory(
      builder,
      [&](int slot) -> Address {
        if (slot == Memory::kScratchSlot) return {{{scratch, 1}}};
        return {{{slot == Memory::kPassedSlot ? memory.load_word(arguments, -1) : memory.load_word(slots, slot), 1}}};
      },
      [](int /*slot*/) { return false; });
  GeneratedFunction function;
  write(memory, arguments, function.scratch_bytes);
  const Code code = std::move(builder).finish();
  const machine::Function made =
      machine::assemble(code, vector_bytes_, round_up(function.scratch_bytes, 64), &run_call);

  // Sealing copies the code, so a large Plan's is sealed a part at a time.
  if (bytes_.size() > 1 << 20) seal();
  if (bytes_.empty()) mappings_.emplace_back();
  bytes_.resize(round_up(std::ssize(bytes_), 64));
  function.scratch_bytes = round_up(function.scratch_bytes, 64) + round_up(made.frame_bytes, 64);
  function.start_ = &mappings_.back().start;
  function.entry_ = bytes_.size() + made.entry;
  bytes_.insert(bytes_.end(), made.bytes.begin(), made.bytes.end());
  if (wants_perf_map())
    symbols_.push_back({function.entry_, made.bytes.size() - made.entry, fmt::format("weft {} {}", name, domain)});
  if (PassLog::dumps()) dump_ += fmt::format("{} {}\n{}\n", name, domain, machine::to_text(code));
  return function;
}

void CodePool::seal() {
  if (bytes_.empty()) return;
  auto& [memory, start] = mappings_.back();
  start = memory.emplace(bytes_).data();
  for (const Symbol& symbol : symbols_) add_to_perf_map(start + symbol.offset, symbol.bytes, symbol.name);
  if (!dump_.empty()) PassLog(true).dump("code", dump_);
  bytes_ = std::vector<std::byte>();
  symbols_.clear();
  dump_.clear();
}

}  // namespace weft::detail::cpu
