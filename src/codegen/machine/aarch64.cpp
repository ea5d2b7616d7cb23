// Encodes allocated Code for AArch64 with NEON, in the standard calling convention (AAPCS64).
//
// x19 points to the frame, and x20 to the pool. x14, x15, v30 and v31 belong to no value, so that any instruction may
// use them on its way. VIXL's macro assembler keeps x16 and x17 for itself. It expands an immediate or an offset that
// is too large for its instruction, and extends a conditional branch beyond the 1 MiB that one can reach.

#if defined(__aarch64__)

#include <aarch64/macro-assembler-aarch64.h>  // VIXL

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <utility>

#include "codegen/machine/machine.hpp"

namespace weft::detail::machine {

namespace {

namespace arm = vixl::aarch64;
using arm::CPURegister;
using arm::MacroAssembler;
using arm::MemOperand;
using arm::Operand;
using arm::Register;
using arm::VRegister;

constexpr int kVectorBytes = 16;
/// The arguments come first, and the registers that a function must preserve last.
constexpr std::array kWords{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 21, 22, 23, 24, 25, 26, 27, 28};
constexpr int kFirstPreservedWord = 14;
/// A function must preserve the lower halves of v8 to v15, so they come last too.
constexpr std::array kVectors{0,  1,  2,  3,  4,  5,  6,  7, 16, 17, 18, 19, 20, 21, 22,
                              23, 24, 25, 26, 27, 28, 29, 8, 9,  10, 11, 12, 13, 14, 15};
constexpr int kFirstPreservedVector = 22;
constexpr int kOperandVector = 30;  // for the one operand that may be in memory
constexpr int kSpareVector = 31;

/// The registers that the function changes and its caller expects back. They go on the stack two at a time.
std::vector<std::pair<CPURegister, CPURegister>> preserved_pairs(const Allocation& allocation) {
  std::vector<std::pair<CPURegister, CPURegister>> pairs{{arm::x19, arm::x20}};
  for (std::size_t index = kFirstPreservedWord; index < kWords.size(); index += 2) {
    if ((allocation.used_words >> index & 3) != 0)
      pairs.emplace_back(arm::XRegister(kWords[index]), arm::XRegister(kWords[index + 1]));
  }
  int last_vector = -1;
  for (const std::vector<Instruction>* stream : {&allocation.usual, &allocation.rare}) {
    for (const Instruction& instruction : *stream) {
      if (instruction.result.is_register() && instruction.line.type != CodeType::word)
        last_vector = std::max(last_vector, instruction.result.index);
    }
  }
  for (int index = kFirstPreservedVector; index <= last_vector; index += 2)
    pairs.emplace_back(arm::DRegister(kVectors[index]), arm::DRegister(kVectors[index + 1]));
  return pairs;
}

class Aarch64Encoder : MacroAssembler {
 public:
  /// `buffer` is the room for the instructions. It begins `entry` bytes after the pool does.
  Aarch64Encoder(std::span<std::byte> buffer, std::int64_t entry, const Allocation& allocation,
                 std::int64_t frame_offset, Callee callee)
      : MacroAssembler(reinterpret_cast<vixl::byte*>(buffer.data()), buffer.size()),
        constants_(allocation.pool),
        callee_(callee),
        labels_(allocation.label_count) {
    GetScratchVRegisterList()->Remove(kSpareVector);
    arm::Label start;
    Bind(&start);
    Stp(arm::x29, arm::x30, MemOperand(arm::sp, -16, arm::PreIndex));
    Mov(arm::x29, arm::sp);
    const auto saved = preserved_pairs(allocation);
    for (const auto& [first, second] : saved) Stp(first, second, MemOperand(arm::sp, -16, arm::PreIndex));
    Add(frame_, arm::x1, frame_offset);
    Adr(pool_, &start);
    Sub(pool_, pool_, entry);
    for (const Instruction& instruction : allocation.usual) encode(instruction);
    for (auto pair = saved.rbegin(); pair != saved.rend(); ++pair)
      Ldp(pair->first, pair->second, MemOperand(arm::sp, 16, arm::PostIndex));
    Ldp(arm::x29, arm::x30, MemOperand(arm::sp, 16, arm::PostIndex));
    Ret();
    for (const Instruction& instruction : allocation.rare) encode(instruction);
    FinalizeCode();
  }

  using MacroAssembler::GetSizeOfCodeGenerated;

 private:
  /// The part of an address that is in registers: base + index * scale.
  struct IndexedBase {
    Location base;
    Location index;
    int scale;

    bool operator==(const IndexedBase&) const = default;
  };

  // Operands.

  static Register word(Location at) { return arm::XRegister(kWords[at.index]); }
  /// The lowest `bytes` of a vector register, as a load or a store names them.
  static VRegister low_bytes(int number, int bytes) { return VRegister(number, 8 * bytes); }
  /// A vector register in the narrowest arrangement that holds these lanes, such as v0.2s. Only a float may be a
  /// scalar, such as s0, since many integer instructions have no scalar form.
  static VRegister vector(int number, CodeType type, int lanes) {
    if (!is_float(type)) lanes = std::max(lanes, 2);
    return VRegister(number, 8 * bytes_of(type, lanes), lanes);
  }
  /// The same register, as bitwise instructions name it.
  static VRegister bits(const VRegister& reg) { return reg.Is128Bits() ? reg.V16B() : reg.V8B(); }

  MemOperand memory(Location at) const {
    return MemOperand(at.kind == Location::Kind::frame ? frame_ : pool_, at.index);
  }

  /// The number of the register that holds a vector. One that is in memory is first loaded into `otherwise`.
  int in_register(Location at, int otherwise = kOperandVector) {
    if (at.is_register()) return kVectors[at.index];
    Ldr(low_bytes(otherwise, kVectorBytes), memory(at));
    return otherwise;
  }

  /// A word as a register or, if it is a constant, as an immediate. One in the frame is first loaded into `otherwise`.
  Operand word_operand(Location at, const Register& otherwise) {
    if (at.is_register()) return word(at);
    if (at.kind == Location::Kind::frame) {
      Ldr(otherwise, memory(at));
      return otherwise;
    }
    std::int64_t value = 0;
    std::memcpy(&value, &constants_[at.index], sizeof(value));
    return value;
  }

  Register word_in_register(Location at, const Register& otherwise) {
    if (at.is_register()) return word(at);
    Mov(otherwise, word_operand(at, otherwise));
    return otherwise;
  }

  /// The register that holds an address apart from its immediate. Neighbouring accesses to one array share the sum.
  Register indexed_base(const Instruction& instruction) {
    const auto& [line, result, in, label] = instruction;
    if (!in[2].is_register()) return word(in[1]);
    const IndexedBase wanted{in[1], in[2], line.scale};
    if (std::exchange(summed_, wanted) != wanted)
      Add(sum_, word(in[1]), Operand(word(in[2]), arm::LSL, std::countr_zero(line.scale)));
    return sum_;
  }

  /// An access takes either an immediate or an index, and can scale an index only by the `bytes` that it moves.
  MemOperand address(const Instruction& instruction, int bytes) {
    const auto& [line, result, in, label] = instruction;
    if (in[2].is_register() && line.immediate == 0 && (line.scale == 1 || line.scale == bytes))
      return {word(in[1]), word(in[2]), arm::LSL, static_cast<unsigned>(std::countr_zero(line.scale))};
    return MemOperand(indexed_base(instruction), line.immediate);
  }

  // Instructions.

  void encode(const Instruction& instruction) {
    const auto& [line, result, in, label] = instruction;
    switch (line.opcode) {
      case Opcode::version: Bind(&labels_[label]); break;
      case Opcode::end_patch: B(&labels_[label]); break;
      case Opcode::begin_patch:
      case Opcode::leave_unless: branch(instruction); break;
      case Opcode::begin_loop:
      case Opcode::end_loop: count(instruction); break;
      case Opcode::call: call_out(instruction); break;
      case Opcode::store: store(instruction); break;
      case Opcode::store_bytes: store_bytes(instruction); break;
      case Opcode::variable: move(line, result, in[0]); break;
      default: line.type == CodeType::word ? on_words(instruction) : on_vectors(instruction);
    }
    // The sum is out of date once one of its terms changes, and wherever control may come from elsewhere.
    const bool changes_term =
        line.type == CodeType::word && summed_ && (result == summed_->base || result == summed_->index);
    if (changes_term || label >= 0 || line.opcode == Opcode::call) summed_.reset();
  }

  void copy(int to, int from) {
    if (to != from) Mov(VRegister(to).V16B(), VRegister(from).V16B());
  }

  /// Every vector's place in the frame has room for a whole register.
  void move(const Line& line, Location to, Location from) {
    if (line.type == CodeType::word) {
      if (!to.is_register()) return Str(word_in_register(from, spare_), memory(to));
      return Mov(word(to), word_operand(from, word(to)));
    }
    if (!to.is_register()) return Str(low_bytes(in_register(from), kVectorBytes), memory(to));
    copy(kVectors[to.index], in_register(from, kVectors[to.index]));
  }

  void branch(const Instruction& instruction) {
    const auto& [line, result, in, label] = instruction;
    if (line.source == CodeType::word) {
      Cmp(word(in[0]), line.immediate);
      return B(&labels_[label], arm::hs);
    }
    const int bytes = bytes_of(line.source, line.lanes);
    VRegister mask(in_register(in[0]));
    if (bytes == kVectorBytes) {
      // The greater of each pair of lanes brings the whole mask into 64 bits.
      Umaxp(VRegister(kSpareVector).V4S(), mask.V4S(), mask.V4S());
      mask = VRegister(kSpareVector);
    }
    bytes == 4 ? Fmov(spare_.W(), mask.S()) : Fmov(spare_, mask.D());
    line.opcode == Opcode::begin_patch ? Cbnz(spare_, &labels_[label]) : Cbz(spare_, &labels_[label]);
  }

  void count(const Instruction& instruction) {
    const auto& [line, result, in, label] = instruction;
    const Register counter = word_in_register(in[0], spare_);
    if (line.opcode == Opcode::end_loop) {
      Add(counter, counter, line.immediate);
      if (!in[0].is_register()) Str(counter, memory(in[0]));
    }
    Cmp(counter, word_operand(in[1], sum_));
    B(&labels_[label], line.opcode == Opcode::end_loop ? arm::lt : arm::ge);
  }

  void call_out(const Instruction& instruction) {
    Mov(arm::x0, describe_call(instruction.line));
    Add(arm::x1, frame_, instruction.result.index);
    Mov(arm::x2, kVectorBytes);
    Mov(spare_, std::bit_cast<std::uint64_t>(callee_));
    Blr(spare_);
  }

  void on_words(const Instruction& instruction) {
    const auto& [line, result, in, label] = instruction;
    const Register out = word(result);
    const auto factor = static_cast<std::uint64_t>(line.immediate);
    switch (line.opcode) {
      case Opcode::load:
        return line.source == CodeType::i32 ? Ldrsw(out, address(instruction, 4)) : Ldr(out, address(instruction, 8));
      case Opcode::convert:
        return in[0].is_register() ? Fmov(out, low_bytes(in_register(in[0]), 8)) : Ldr(out, memory(in[0]));
      case Opcode::add: return Add(out, word(in[0]), word(in[1]));
      case Opcode::subtract: return Sub(out, word(in[0]), word(in[1]));
      case Opcode::bit_and: return And(out, word(in[0]), word(in[1]));
      case Opcode::multiply:
        if (std::has_single_bit(factor)) return Lsl(out, word(in[0]), std::countr_zero(factor));
        Mov(spare_, factor);
        return Mul(out, word(in[0]), spare_);
      default:
        Cmp(word(in[0]), word(in[1]));
        return Csel(out, word(in[0]), word(in[1]), line.opcode == Opcode::lesser ? arm::lt : arm::gt);
    }
  }

  void store(const Instruction& instruction) {
    const int bytes = bytes_of(instruction.line.source, instruction.line.lanes);
    const VRegister value = low_bytes(in_register(instruction.in[0]), bytes);
    Str(value, address(instruction, bytes));
  }

  void store_bytes(const Instruction& instruction) {
    const int lanes = instruction.line.lanes;
    const VRegister spare(kSpareVector);
    Ushr(spare.V4S(), VRegister(in_register(instruction.in[0])).V4S(), 31);
    if (lanes > 1) {
      Xtn(spare.V4H(), spare.V4S());
      Xtn(spare.V8B(), spare.V8H());
    }
    Str(low_bytes(kSpareVector, lanes), address(instruction, lanes));
  }

  void load_bytes(const Instruction& instruction, const VRegister& out) {
    const int lanes = instruction.line.lanes;
    // A load clears the rest of its register, so one byte needs no widening.
    Ldr(low_bytes(out.GetCode(), lanes), address(instruction, lanes));
    if (lanes == 1) return;
    Uxtl(out.V8H(), out.V8B());
    Uxtl(out.V4S(), out.V4H());
  }

  /// The instruction that fills every lane takes an address that is all in one register.
  void load_one(const Instruction& instruction, const VRegister& out) {
    const Register base = indexed_base(instruction);
    if (instruction.line.immediate == 0) return Ld1r(out, MemOperand(base));
    Add(spare_, base, instruction.line.immediate);
    Ld1r(out, MemOperand(spare_));
  }

  void convert(const Instruction& instruction, const VRegister& out) {
    const auto& [line, result, in, label] = instruction;
    if (line.source == CodeType::word) return Fmov(out.D(), word(in[0]));
    const VRegister from = vector(in_register(in[0]), line.source, line.lanes);
    if (is_float(line.source) && !is_float(line.type)) {
      if (!is_wide(line.source)) return Fcvtzs(out.V4S(), from.V4S());
      Fcvtzs(out.V2D(), from.V2D());
      return Xtn(out, out.V2D());
    }
    if (is_float(line.source) && line.lanes == 1) return Fcvt(out, from);
    if (is_float(line.source)) return is_wide(line.source) ? Fcvtn(out, from) : Fcvtl(out, from);
    if (is_wide(line.source)) return Xtn(out, from);
    if (line.type == CodeType::f32) return Scvtf(out, vector(from.GetCode(), CodeType::f32, line.lanes));
    Sxtl(out.V2D(), from);
    if (line.type == CodeType::f64) Scvtf(out, out);
  }

  void multiply_add(const Instruction& instruction, const VRegister& out, const VRegister& a, const VRegister& b) {
    const auto& [line, result, in, label] = instruction;
    const auto like_out = [&](int number) { return vector(number, instruction.line.type, instruction.line.lanes); };
    if (line.lanes == 1) {
      const VRegister c = like_out(in_register(in[2]));
      if (line.opcode == Opcode::fma) return Fmadd(out, a, b, c);
      return line.opcode == Opcode::fms ? Fnmsub(out, a, b, c) : Fmsub(out, a, b, c);
    }
    // The vector forms add to their result, so the addend goes there first, unless that would overwrite a factor.
    const bool is_in_place = result == in[2] && line.opcode != Opcode::fms;
    const VRegister total = !is_in_place && (out.Is(a) || out.Is(b)) ? like_out(kSpareVector) : out;
    const int addend = in_register(in[2], total.GetCode());
    line.opcode == Opcode::fms ? Fneg(total, like_out(addend)) : copy(total.GetCode(), addend);
    line.opcode == Opcode::fnma ? Fmls(total, a, b) : Fmla(total, a, b);
    copy(out.GetCode(), total.GetCode());
  }

  /// Each of the three instructions that choose bits overwrites another of its operands.
  void select(const VRegister& out, const VRegister& mask, const VRegister& chosen, const VRegister& otherwise) {
    if (out.Is(chosen)) return Bif(bits(out), bits(otherwise), bits(mask));
    if (out.Is(otherwise)) return Bit(bits(out), bits(chosen), bits(mask));
    copy(out.GetCode(), mask.GetCode());
    Bsl(bits(out), bits(chosen), bits(otherwise));
  }

  /// NEON's minimum and maximum treat NaN and -0 otherwise than `lesser` and `greater` do, so these compare and select.
  void choose(const Line& line, const VRegister& out, const VRegister& a, const VRegister& b) {
    const VRegister mask = out.Is(a) || out.Is(b) ? vector(kSpareVector, line.type, line.lanes) : out;
    line.opcode == Opcode::lesser ? Fcmgt(mask, b, a) : Fcmgt(mask, a, b);
    select(out, mask, a, b);
  }

  void compare(const Instruction& instruction) {
    const auto& [line, result, in, label] = instruction;
    const VRegister out = vector(kVectors[result.index], line.source, line.lanes);
    const VRegister a = vector(in_register(in[0]), line.source, line.lanes);
    const VRegister b = vector(in_register(in[1]), line.source, line.lanes);
    if (!is_float(line.source)) return line.opcode == Opcode::equal ? Cmeq(out, a, b) : Cmgt(out, b, a);
    if (line.opcode == Opcode::less) return Fcmgt(out, b, a);
    if (line.opcode == Opcode::less_equal) return Fcmge(out, b, a);
    if (line.opcode == Opcode::unordered && !a.Is(b)) {
      // The maximum is NaN if either is, and only NaN differs from itself.
      Fmax(out, a, b);
      Fcmeq(out, out, out);
    } else {
      Fcmeq(out, a, b);
    }
    if (line.opcode != Opcode::equal) Mvn(bits(out), bits(out));
  }

  /// The lines with two or three operands of their own width.
  void combine(const Instruction& instruction, const VRegister& out) {
    const auto& [line, result, in, label] = instruction;
    const VRegister a = vector(in_register(in[0]), line.type, line.lanes);
    const VRegister b = vector(in_register(in[1]), line.type, line.lanes);
    const bool floats = is_float(line.type);
    switch (line.opcode) {
      case Opcode::add: return floats ? Fadd(out, a, b) : Add(out, a, b);
      case Opcode::subtract: return floats ? Fsub(out, a, b) : Sub(out, a, b);
      case Opcode::multiply: return floats ? Fmul(out, a, b) : Mul(out, a, b);
      case Opcode::divide: return Fdiv(out, a, b);
      case Opcode::lesser:
      case Opcode::greater: return choose(line, out, a, b);
      case Opcode::bit_and: return And(bits(out), bits(a), bits(b));
      case Opcode::bit_or: return Orr(bits(out), bits(a), bits(b));
      case Opcode::bit_xor: return Eor(bits(out), bits(a), bits(b));
      case Opcode::and_not: return Bic(bits(out), bits(b), bits(a));
      case Opcode::select: return select(out, a, b, vector(in_register(in[2]), line.type, line.lanes));
      case Opcode::join: return out.Is128Bits() ? Zip1(out.V2D(), a.V2D(), b.V2D()) : Zip1(out, a, b);
      default: return multiply_add(instruction, out, a, b);
    }
  }

  void on_vectors(const Instruction& instruction) {
    const auto& [line, result, in, label] = instruction;
    const int bytes = bytes_of(line.type, line.lanes);
    const VRegister out = vector(kVectors[result.index], line.type, line.lanes);
    const auto operand = [&] {
      return vector(in_register(instruction.in[0]), instruction.line.type, instruction.line.lanes);
    };
    const auto count = static_cast<int>(line.immediate);
    switch (line.opcode) {
      case Opcode::sqrt: return Fsqrt(out, operand());
      case Opcode::shift_left: return Shl(out, operand(), count);
      case Opcode::shift_right: return count == 0 ? move(line, result, in[0]) : Ushr(out, operand(), count);
      case Opcode::convert: return convert(instruction, out);
      case Opcode::equal:
      case Opcode::not_equal:
      case Opcode::less:
      case Opcode::less_equal:
      case Opcode::unordered: return compare(instruction);
      case Opcode::broadcast: return Dup(out, low_bytes(in_register(in[0]), bytes_of(line.type, 1)), 0);
      case Opcode::upper_half: return Mov(low_bytes(out.GetCode(), bytes), low_bytes(in_register(in[0]), bytes), 1);
      case Opcode::load: return Ldr(low_bytes(out.GetCode(), bytes), address(instruction, bytes));
      case Opcode::load_one: return load_one(instruction, out);
      case Opcode::load_bytes: return load_bytes(instruction, out);
      default: return combine(instruction, out);
    }
  }

  const Register sum_ = arm::x14;
  const Register spare_ = arm::x15;
  const Register frame_ = arm::x19;
  const Register pool_ = arm::x20;
  std::optional<IndexedBase> summed_;  // what `sum_` holds
  std::span<const std::byte> constants_;
  Callee callee_;
  std::vector<arm::Label> labels_;
};

}  // namespace

bool can_assemble(int vector_bytes) { return vector_bytes == kVectorBytes; }

Function assemble(const Code& code, int /*vector_bytes*/, std::int64_t frame_offset, Callee callee) {
  constexpr std::size_t kMostBytesPerInstruction = 96;
  const Allocation allocation =
      allocate(code, {static_cast<int>(kVectors.size()), static_cast<int>(kWords.size()), kVectorBytes, true});
  const std::size_t entry = (allocation.pool.size() + 63) / 64 * 64;
  std::vector<std::byte> bytes = allocation.pool;
  bytes.resize(entry + 256 + (allocation.usual.size() + allocation.rare.size()) * kMostBytesPerInstruction);
  const std::span<std::byte> room = std::span(bytes).subspan(entry);
  const Aarch64Encoder encoder(room, static_cast<std::int64_t>(entry), allocation, frame_offset, callee);
  bytes.resize(entry + encoder.GetSizeOfCodeGenerated());
  return {std::move(bytes), entry, allocation.frame_bytes};
}

}  // namespace weft::detail::machine

#endif
