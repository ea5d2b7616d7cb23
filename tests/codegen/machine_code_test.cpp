// The encoder for this processor, on Code that compiled functions seldom or never reach.

#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstdlib>
#include <numeric>

#include "backend/cpu/generated/code_pool.hpp"
#include "codegen/builder.hpp"
#include "codegen/machine/machine.hpp"
#include "platform/executable_memory.hpp"
#include "support/checks.hpp"

namespace weft::test {
namespace {

using detail::CodeType;
using detail::LineId;
using detail::Opcode;

/// Writes a function that reads its first argument and writes its third.
class MachineCode : public testing::Test {
 protected:
  using Pointer = void (*)(const void* in, std::byte* scratch, void* out);

  void SetUp() override {
    if (detail::cpu::generated_vector_bytes() == 0) GTEST_SKIP() << "No machine code is generated here.";
  }

  static int most_lanes(CodeType type) { return detail::cpu::generated_vector_bytes() / (is_wide(type) ? 8 : 4); }

  LineId argument(int number) {
    return builder_.add({.opcode = Opcode::argument, .type = CodeType::word, .immediate = number});
  }

  LineId load(CodeType type, int lanes, std::int64_t offset, Opcode opcode = Opcode::load) {
    return builder_.add({opcode, type, {-1, argument(0), -1}, offset, static_cast<std::uint8_t>(lanes)});
  }

  void store(LineId value, std::int64_t offset, Opcode opcode = Opcode::store) {
    const detail::Line line = builder_[value];
    builder_.add_effect({opcode, CodeType::none, {value, argument(2), -1}, offset, line.lanes, line.type});
  }

  /// Assembles what has been written, and starts afresh. Its calls double their first operand, which is an int64.
  Pointer finish(std::int64_t frame_offset = 0) {
    const auto twice = [](std::uint64_t description, std::byte* values, std::int64_t stride) {
      for (std::uint64_t lane = 0; lane < (description >> 16 & 0xFF); ++lane)
        reinterpret_cast<std::int64_t*>(values + 3 * stride)[lane] = 2 * reinterpret_cast<std::int64_t*>(values)[lane];
    };
    const detail::Code code = std::exchange(builder_, detail::CodeBuilder(true)).finish();
    function_ = detail::machine::assemble(code, detail::cpu::generated_vector_bytes(), frame_offset, twice);
    scratch_.resize(frame_offset + function_.frame_bytes);
    return reinterpret_cast<Pointer>(const_cast<std::byte*>(memory_.emplace(function_.bytes).data() + function_.entry));
  }

  void run(const void* in, void* out, std::int64_t frame_offset = 0) {
    const Pointer function = finish(frame_offset);
    function(in, scratch_.data(), out);
  }

  template <class Float>
  void check_lesser_and_greater(CodeType type, int lanes, Float a, Float b) {
    std::array<Float, 32> in{};
    std::fill_n(in.begin(), 16, a);
    std::fill_n(in.begin() + 16, 16, b);
    const LineId first = load(type, lanes, 0);
    const LineId second = load(type, lanes, 16 * sizeof(Float));
    store(builder_.add(Opcode::lesser, first, second), 0);
    store(builder_.add(Opcode::greater, first, second), 16 * sizeof(Float));
    std::array<Float, 32> out{};
    run(in.data(), out.data());
    const auto bits = [](Float x) { return std::bit_cast<std::array<std::uint8_t, sizeof(Float)>>(x); };
    EXPECT_EQ(bits(out[lanes - 1]), bits(a < b ? a : b)) << a << " and " << b << " in " << lanes << " lanes";
    EXPECT_EQ(bits(out[lanes + 15]), bits(a > b ? a : b)) << a << " and " << b << " in " << lanes << " lanes";
  }

  detail::CodeBuilder builder_{true};
  detail::machine::Function function_{};
  std::vector<std::byte> scratch_;
  std::optional<detail::ExecutableMemory> memory_;
};

TEST_F(MachineCode, LesserAndGreaterGiveTheSecondOperandForNaNAndForTwoZeros) {
  const std::array values{kNaN, -0.0, 0.0, 1.0, -kInfinity};
  for (const double a : values) {
    for (const double b : values) {
      for (int lanes = 1; lanes <= most_lanes(CodeType::f32); lanes *= 2)
        check_lesser_and_greater(CodeType::f32, lanes, static_cast<float>(a), static_cast<float>(b));
      for (int lanes = 1; lanes <= most_lanes(CodeType::f64); lanes *= 2)
        check_lesser_and_greater(CodeType::f64, lanes, a, b);
    }
  }
}

TEST_F(MachineCode, NarrowLoadsAndStoresTouchNothingPastTheirEnd) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  void* pages = mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::uint8_t* end = static_cast<std::uint8_t*>(pages) + page;
  ASSERT_EQ(mprotect(end, page, PROT_NONE), 0);
  for (int lanes = 1; lanes <= most_lanes(CodeType::i32); lanes *= 2) {
    const auto constant = [&](int value) { return builder_.add_bits(CodeType::i32, lanes, value); };
    std::int32_t* integers = reinterpret_cast<std::int32_t*>(end) - lanes;
    std::iota(integers, integers + lanes, 1);
    store(builder_.add(Opcode::add, load(CodeType::i32, lanes, -4 * lanes),
                       load(CodeType::i32, lanes, -4, Opcode::load_one)),
          -4 * lanes);
    run(end, end);
    for (int lane = 0; lane < lanes; ++lane) EXPECT_EQ(integers[lane], lane + 1 + lanes);

    std::uint8_t* bools = end - lanes;
    for (int lane = 0; lane < lanes; ++lane) bools[lane] = lane % 3 == 1 ? 1 : 0;
    const LineId loaded = load(CodeType::i32, lanes, -lanes, Opcode::load_bytes);
    store(builder_.add_comparison(Opcode::equal, loaded, constant(0)), -lanes, Opcode::store_bytes);
    run(end, end);
    for (int lane = 0; lane < lanes; ++lane) EXPECT_EQ(bools[lane], lane % 3 == 1 ? 0 : 1);
  }
  munmap(pages, 2 * page);
}

TEST_F(MachineCode, APatchHeedsEachLaneOfItsMaskAndNoOther) {
  const int most = most_lanes(CodeType::i32);
  for (int lanes = 1; lanes <= most; lanes *= 2) {
    for (int chosen = 0; chosen < most; ++chosen) {
      LineId mask = builder_.add_comparison(Opcode::equal, load(CodeType::i32, most, 0),
                                            builder_.add_bits(CodeType::i32, most, chosen));
      while (builder_[mask].lanes > lanes) mask = builder_.add_half(mask, false);
      builder_.add_patch(mask, [&] { store(builder_.add_bits(CodeType::i32, 1, 1), 0); });
      std::int32_t has_run = 0;
      run(std::array{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}.data(), &has_run);
      EXPECT_EQ(has_run, chosen < lanes ? 1 : 0) << "lane " << chosen << " of " << lanes;
    }
  }
}

// On AArch64, a conditional branch reaches 1 MiB, and an offset from the frame or the pool at most 64 KiB.
TEST_F(MachineCode, BranchesAndOffsetsReachAcrossMegabytes) {
  constexpr std::int64_t kCount = 70'000;
  constexpr std::int64_t kStep = 0x12345678;
  const auto number = [&](std::int64_t value) { return builder_.add_bits(CodeType::i64, 1, value); };
  const LineId total = builder_.add_variable(number(0));
  const auto add_step = [&](LineId counter) {
    const LineId position = builder_.add_as(Opcode::convert, CodeType::i64, counter);
    const LineId goes_on = builder_.add_comparison(Opcode::less, position, number(3 * kStep));
    builder_.add_effect({Opcode::leave_unless, CodeType::none, {goes_on, -1, -1}, 0, 1, CodeType::mask64});
    std::vector<LineId> terms;
    for (std::int64_t index = 0; index < kCount; ++index)
      terms.push_back(builder_.add(Opcode::bit_xor, position, number(index)));
    LineId sum = total;
    for (std::int64_t index = 0; index < kCount; ++index) {
      sum = builder_.add(Opcode::add, sum, terms[index]);
      if (index % 100 != 0) continue;
      const LineId patched = builder_.add_variable(sum);
      builder_.add_patch(builder_.add_comparison(Opcode::less, load(CodeType::i64, 1, 8 * index), position),
                         [&] { builder_.assign(patched, builder_.add_as(Opcode::call, CodeType::i64, patched)); });
      sum = builder_.add(Opcode::bit_and, patched, number(0xFFFFFFFFFFFF));
    }
    return std::vector{sum};
  };
  builder_.add_loop({builder_.add_word(0), builder_.add_word(5 * kStep), kStep, {total}, false}, add_step);
  store(total, 0);

  std::vector<std::int64_t> thresholds(kCount);
  for (std::int64_t index = 0; index < kCount; ++index) thresholds[index] = index % 3 * kStep;
  std::int64_t expected = 0;
  for (std::int64_t position = 0; position < 3 * kStep; position += kStep) {
    for (std::int64_t index = 0; index < kCount; ++index) {
      expected += position ^ index;
      if (index % 100 == 0) expected = (thresholds[index] < position ? 2 * expected : expected) & 0xFFFFFFFFFFFF;
    }
  }
  std::int64_t actual = 0;
  run(thresholds.data(), &actual, 0x1234540);
  EXPECT_EQ(actual, expected);
  EXPECT_GT(function_.entry, 1U << 20);
  EXPECT_GT(function_.bytes.size() - function_.entry, 1U << 20);
  EXPECT_GT(function_.frame_bytes, 1 << 20);
}

#if defined(__aarch64__)
TEST(NeonCode, IsGeneratedByDefault) {
  if (std::getenv("WEFT_CODEGEN") != nullptr || std::getenv("WEFT_ISA") != nullptr) GTEST_SKIP();
  EXPECT_EQ(detail::cpu::generated_vector_bytes(), 16);
}

/// Puts the number of each register that a function must preserve in it, calls `function` with the other arguments,
/// and returns the sum of those registers.
extern "C" std::int64_t sum_registers_after(const void* in, std::byte* scratch, void* out, void* function);
asm(R"(
  .pushsection .text
  .balign 4
  sum_registers_after:
  .irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 30; str x\n, [sp, -16]!; mov x\n, \n; .endr
  .irp n, 8, 9, 10, 11, 12, 13, 14, 15; str d\n, [sp, -16]!; mov x4, \n; fmov d\n, x4; .endr
  blr x3
  mov x0, 0
  .irp n, 15, 14, 13, 12, 11, 10, 9, 8; fmov x4, d\n; add x0, x0, x4; ldr d\n, [sp], 16; .endr
  ldr x30, [sp], 16
  .irp n, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19; add x0, x0, x\n; ldr x\n, [sp], 16; .endr
  ret
  .popsection)");

TEST_F(MachineCode, PreservesTheCallersRegisters) {
  for (int count = 1; count <= 40; ++count) {
    std::vector<LineId> values;
    for (int index = 0; index < count; ++index) {
      values.push_back(load(CodeType::word, 1, 8 * index));
      values.push_back(load(CodeType::i64, 1, 8 * index));
    }
    for (const LineId value : values)
      store(builder_[value].type == CodeType::word ? builder_.add_as(Opcode::convert, CodeType::i64, value) : value, 0);
    std::array<std::int64_t, 40> zeros{};
    const Pointer function = finish();
    EXPECT_EQ(sum_registers_after(zeros.data(), scratch_.data(), zeros.data(), reinterpret_cast<void*>(function)),
              (19 + 28) * 10 / 2 + (8 + 15) * 8 / 2)
        << count << " values of each kind";
  }
}
#endif

}  // namespace
}  // namespace weft::test
