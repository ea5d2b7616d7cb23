// Encodes allocated Code for x86-64 with AVX2 or AVX-512, in the System V calling convention.
//
// rbx points to the frame. rax, k1 and vector 15 belong to no value, so that any instruction may use them on its way.
// Masks are vectors with AVX-512 too: a comparison passes through k1.

#if defined(__x86_64__)

#define XBYAK_NO_OP_NAMES
#include <xbyak/xbyak.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "codegen/machine/machine.hpp"

namespace weft::detail::machine {

namespace {

using Xbyak::Operand;
using Xbyak::Reg64;
using Xbyak::Xmm;

/// The allocator knows nothing of the spare register, so its numbers from this one on stand for the next.
constexpr int kSpareVector = 15;
/// The arguments come first, and the registers that a function must preserve last.
constexpr std::array kWords{Operand::RDI, Operand::RSI, Operand::RDX, Operand::RCX, Operand::R8,
                            Operand::R9,  Operand::R10, Operand::R11, Operand::RBP, Operand::R12,
                            Operand::R13, Operand::R14, Operand::R15};
constexpr int kFirstPreserved = 8;

class X86Encoder : Xbyak::CodeGenerator {
 public:
  /// `buffer` starts with the pool.
  X86Encoder(std::span<std::byte> buffer, const Allocation& allocation, int vector_bytes, std::int64_t frame_offset,
             Callee callee)
      : CodeGenerator(buffer.size(), buffer.data()),
        vector_bytes_(vector_bytes),
        frame_offset_(frame_offset),
        callee_(callee),
        labels_(allocation.label_count) {
    setSize((allocation.pool.size() + 63) / 64 * 64);
    entry = getSize();
    std::vector<Reg64> saved{rbx};
    for (std::size_t index = kFirstPreserved; index < kWords.size(); ++index) {
      if ((allocation.used_words >> index & 1) != 0) saved.emplace_back(kWords[index]);
    }
    // A call needs the stack at a multiple of 16.
    if (saved.size() % 2 == 0) saved.push_back(rcx);
    for (const Reg64& reg : saved) push(reg);
    mov(rbx, rsi);
    for (const Instruction& instruction : allocation.usual) encode(instruction);
    vzeroupper();
    for (auto reg = saved.rbegin(); reg != saved.rend(); ++reg) pop(*reg);
    ret();
    for (const Instruction& instruction : allocation.rare) encode(instruction);
    size = getSize();
  }

  std::size_t entry;
  std::size_t size;

 private:
  using Binary = void (CodeGenerator::*)(const Xmm&, const Operand&, const Operand&);
  using Ternary = void (CodeGenerator::*)(const Xmm&, const Xmm&, const Operand&);

  // Operands.

  bool has_avx512() const { return vector_bytes_ == 64; }
  static Xmm numbered(int number, int bytes) {
    return {bytes > 32 ? Operand::ZMM : (bytes > 16 ? Operand::YMM : Operand::XMM), number};
  }
  static Xmm vector(Location at, int bytes) { return numbered(at.index + (at.index >= kSpareVector ? 1 : 0), bytes); }
  static Xmm spare(int bytes) { return numbered(kSpareVector, bytes); }
  /// Whether one of these registers exists only in AVX-512, and so is closed to the instructions that only AVX2 has.
  static bool needs_avx512(const auto&... operands) { return (operands.hasEvex() || ...); }
  /// Xbyak takes a Ymm for either of the broader kinds.
  static Xbyak::Ymm broad(const Xmm& x) { return Xbyak::Ymm(x.getIdx(), x.getKind(), static_cast<int>(x.getBit())); }
  static Reg64 word(Location at) { return Reg64(kWords[at.index]); }

  Xbyak::Address memory(Location at) const {
    if (at.kind == Location::Kind::frame) return ptr[rbx + static_cast<std::size_t>(frame_offset_ + at.index)];
    return ptr[rip + static_cast<const void*>(getCode() + at.index)];
  }

  /// Calls `use` with a register or with memory.
  void with_vector(Location at, int bytes, const auto& use) {
    at.is_register() ? use(vector(at, bytes)) : use(memory(at));
  }
  void with_word(Location at, const auto& use) { at.is_register() ? use(word(at)) : use(memory(at)); }

  /// Brings the one operand that may be in memory to the spare register.
  Xmm in_register(Location at, int bytes) {
    if (!at.is_register()) vmovups(spare(bytes), memory(at));
    return at.is_register() ? vector(at, bytes) : spare(bytes);
  }

  Xbyak::RegExp address(const Instruction& instruction) const {
    const Xbyak::RegExp start = word(instruction.in[1]) + static_cast<std::size_t>(instruction.line.immediate);
    return instruction.in[2].is_register() ? start + word(instruction.in[2]) * instruction.line.scale : start;
  }

  /// One of the instructions for f32 and f64 vectors, and for single ones.
  template <class Function>
  static Function pick(const Line& line, const std::array<Function, 4>& forms) {
    return forms[(line.lanes == 1 ? 2 : 0) + (is_wide(line.type) ? 1 : 0)];
  }
#define WEFT_FORMS(name) \
  {&CodeGenerator::name##ps, &CodeGenerator::name##pd, &CodeGenerator::name##ss, &CodeGenerator::name##sd}

  // Instructions.

  void encode(const Instruction& instruction) {
    const auto& [line, result, in, label] = instruction;
    const Location in_k1 = std::exchange(last_compared_, {});
    switch (line.opcode) {
      case Opcode::version: L(labels_[label]); return;
      case Opcode::end_patch: return jmp(labels_[label], T_NEAR);
      case Opcode::begin_patch:
      case Opcode::leave_unless: return branch(instruction, in_k1 == in[0]);
      case Opcode::begin_loop:
      case Opcode::end_loop: return count(instruction);
      case Opcode::call: return call_out(instruction);
      case Opcode::store:
        return store(address(instruction), in_register(in[0], bytes_of(line.source, line.lanes)),
                     bytes_of(line.source, line.lanes));
      case Opcode::store_bytes: return store_bytes(instruction);
      case Opcode::variable: return move(line, result, in[0]);
      default: return line.type == CodeType::word ? on_words(instruction) : on_vectors(instruction);
    }
  }

  void move(const Line& line, Location to, Location from) {
    const int bytes = bytes_of(line.type, line.lanes);
    if (line.type != CodeType::word) {
      if (!to.is_register()) return vmovups(memory(to), in_register(from, bytes));
      return with_vector(from, bytes, [&](const Operand& source) { vmovups(vector(to, bytes), source); });
    }
    if (to.is_register()) return with_word(from, [&](const Operand& source) { mov(word(to), source); });
    if (!from.is_register()) mov(rax, memory(from));
    mov(memory(to), from.is_register() ? word(from) : rax);
  }

  void branch(const Instruction& instruction, bool is_in_k1) {
    const Line& line = instruction.line;
    if (line.source == CodeType::word) {
      cmp(word(instruction.in[0]), static_cast<std::uint32_t>(line.immediate));
      return jae(labels_[instruction.label], T_NEAR);
    }
    const Xmm mask = in_register(instruction.in[0], bytes_of(line.source, line.lanes));
    if (is_in_k1 || needs_avx512(mask)) {
      if (!is_in_k1) is_wide(line.source) ? vpmovq2m(k1, mask) : vpmovd2m(k1, mask);
      kmovw(eax, k1);
    } else {
      is_wide(line.source) ? vmovmskpd(eax, mask) : vmovmskps(eax, mask);
    }
    test(eax, (1U << line.lanes) - 1);
    line.opcode == Opcode::begin_patch ? jnz(labels_[instruction.label], T_NEAR)
                                       : jz(labels_[instruction.label], T_NEAR);
  }

  void count(const Instruction& instruction) {
    const auto& [line, result, in, label] = instruction;
    const Reg64 counter = in[0].is_register() ? word(in[0]) : rax;
    if (!in[0].is_register()) mov(rax, memory(in[0]));
    if (line.opcode == Opcode::end_loop) {
      add(counter, static_cast<std::uint32_t>(line.immediate));
      if (!in[0].is_register()) mov(memory(in[0]), rax);
    }
    with_word(in[1], [&](const Operand& bound) { cmp(counter, bound); });
    line.opcode == Opcode::end_loop ? jl(labels_[label], T_NEAR) : jge(labels_[label], T_NEAR);
  }

  void call_out(const Instruction& instruction) {
    vzeroupper();
    mov(rdi, describe_call(instruction.line));
    lea(rsi, memory(instruction.result));
    mov(edx, vector_bytes_);
    mov(rax, std::bit_cast<std::uint64_t>(callee_));
    call(rax);
  }

  void on_words(const Instruction& instruction) {
    const auto& [line, result, in, label] = instruction;
    const Reg64 out = word(result);
    if (line.opcode == Opcode::load)
      return line.source == CodeType::i32 ? movsxd(out, dword[address(instruction)])
                                          : mov(out, ptr[address(instruction)]);
    if (line.opcode == Opcode::convert)
      return in[0].is_register() ? vmovq(out, vector(in[0], 16)) : mov(out, memory(in[0]));
    const Reg64 a = word(in[0]);
    if (line.opcode == Opcode::multiply && std::in_range<std::int32_t>(line.immediate))
      return imul(out, a, static_cast<int>(line.immediate));
    if (line.opcode == Opcode::add) return lea(out, ptr[a + word(in[1])]);
    line.opcode == Opcode::multiply ? mov(rax, static_cast<std::uint64_t>(line.immediate)) : mov(rax, a);
    if (line.opcode == Opcode::multiply) imul(rax, a);
    if (line.opcode == Opcode::subtract) sub(rax, word(in[1]));
    if (line.opcode == Opcode::bit_and) and_(rax, word(in[1]));
    if (line.opcode == Opcode::lesser || line.opcode == Opcode::greater) {
      cmp(rax, word(in[1]));
      line.opcode == Opcode::lesser ? cmovg(rax, word(in[1])) : cmovl(rax, word(in[1]));
    }
    mov(out, rax);
  }

  void load(const Xmm& to, const Xbyak::RegExp& from, int bytes) {
    if (bytes >= 16) return vmovups(to, ptr[from]);
    if (bytes >= 4) return bytes == 8 ? vmovsd(to, ptr[from]) : vmovss(to, ptr[from]);
    bytes == 2 ? movzx(eax, CodeGenerator::word[from]) : movzx(eax, byte[from]);
    vmovd(to, eax);
  }

  void store(const Xbyak::RegExp& to, const Xmm& from, int bytes) {
    if (bytes >= 16) return vmovups(ptr[to], from);
    if (bytes >= 4) return bytes == 8 ? vmovsd(ptr[to], from) : vmovss(ptr[to], from);
    bytes == 2 ? vpextrw(ptr[to], from, 0) : vpextrb(ptr[to], from, 0);
  }

  /// For AVX2. Calls `pack(lower, upper)` on the 128-bit halves of an operand. A narrow one stands for both.
  void with_halves(Location at, int bytes, const auto& pack) {
    if (bytes <= 16) {
      const Xmm whole = in_register(at, 16);
      return pack(whole, whole);
    }
    if (at.is_register()) {
      vextractf128(spare(16), Xbyak::Ymm(at.index), 1);
      return pack(vector(at, 16), spare(16));
    }
    pack(in_register(at, 16), memory({at.kind, at.index + 16}));
  }

  void store_bytes(const Instruction& instruction) {
    const Xmm bools = spare(16);
    const int bytes = 4 * instruction.line.lanes;
    if (has_avx512()) {
      vpmovdb(bools, in_register(instruction.in[0], bytes));
    } else {
      with_halves(instruction.in[0], bytes,
                  [&](const Xmm& lower, const Operand& upper) { vpackssdw(bools, lower, upper); });
      vpacksswb(bools, bools, bools);
    }
    vpabsb(bools, bools);
    store(address(instruction), bools, instruction.line.lanes);
  }

  void convert(const Instruction& instruction, const Xmm& out) {
    const auto& [line, result, in, label] = instruction;
    if (line.source == CodeType::word) return vmovq(out, word(in[0]));
    const int bytes = bytes_of(line.source, line.lanes);
    if (is_wide(line.source) && !is_float(line.source)) {
      if (has_avx512()) return vpmovqd(out, in_register(in[0], bytes));
      return with_halves(in[0], bytes,
                         [&](const Xmm& lower, const Operand& upper) { vshufps(out, lower, upper, 0x88); });
    }
    const Xmm from = in_register(in[0], bytes);
    if (is_float(line.source) && !is_float(line.type))
      return is_wide(line.source) ? vcvttpd2dq(out, from) : vcvttps2dq(out, from);
    if (line.source == CodeType::f64) return line.lanes == 1 ? vcvtsd2ss(out, from, from) : vcvtpd2ps(out, from);
    if (line.source == CodeType::f32) return line.lanes == 1 ? vcvtss2sd(out, from, from) : vcvtps2pd(out, from);
    if (!is_float(line.type)) return vpmovsxdq(out, from);
    line.type == CodeType::f64 ? vcvtdq2pd(out, from) : vcvtdq2ps(out, from);
  }

  void spread(const Xmm& out, const Operand& one, CodeType type) {
    if (!is_wide(type)) return vbroadcastss(out, one);
    out.isXMM() ? vmovddup(out, one) : vbroadcastsd(broad(out), one);
  }

  /// An instruction of two operands, of which only the second may be in memory.
  void binary(Location a, Location b, int bytes, bool commutes, const auto& write) {
    if (commutes && !a.is_register()) std::swap(a, b);
    const Xmm first = in_register(a, bytes);
    with_vector(b, bytes, [&](const Operand& second) { write(first, second); });
  }

  void multiply_add(const Instruction& instruction, const Xmm& out, int bytes) {
    const auto& [line, result, in, label] = instruction;
    using Forms = std::array<std::array<Ternary, 4>, 3>;
    static constexpr Forms kAdding{{WEFT_FORMS(vfmadd132), WEFT_FORMS(vfmadd213), WEFT_FORMS(vfmadd231)}};
    static constexpr Forms kSubtracting{{WEFT_FORMS(vfmsub132), WEFT_FORMS(vfmsub213), WEFT_FORMS(vfmsub231)}};
    static constexpr Forms kNegating{{WEFT_FORMS(vfnmadd132), WEFT_FORMS(vfnmadd213), WEFT_FORMS(vfnmadd231)}};
    const Forms& forms = line.opcode == Opcode::fma ? kAdding : (line.opcode == Opcode::fms ? kSubtracting : kNegating);
    const auto write = [&](int form, Location second, Location third) {
      binary(second, third, bytes, form == 2,
             [&](const Xmm& x, const Operand& y) { (this->*pick(line, forms[form]))(out, x, y); });
    };
    // The result replaces one operand. The digits of a form say which are multiplied, and which is added.
    if (result != in[2] && (result == in[0] || result == in[1])) {
      const Location factor = result == in[0] ? in[1] : in[0];
      return factor.is_register() ? write(1, factor, in[2]) : write(0, in[2], factor);
    }
    if (result != in[2]) move(line, result, in[2]);
    write(2, in[0], in[1]);
  }

  void compare(const Instruction& instruction, const Xmm& out, int bytes) {
    const Line& line = instruction.line;
    const bool wide = is_wide(line.type);
    const bool floats = is_float(line.source);
    // The predicates for equal, not_equal, less, less_equal and unordered, and those with the operands swapped.
    constexpr std::array<std::array<std::uint8_t, 5>, 2> kPredicates{{{0, 4, 0x11, 0x12, 3}, {0, 4, 0x1E, 0x1D, 3}}};
    const bool swaps = !floats || !instruction.in[0].is_register();
    const std::uint8_t predicate =
        kPredicates[swaps ? 1 : 0][static_cast<int>(line.opcode) - static_cast<int>(Opcode::equal)];
    const auto write = [&]<class To>(const To& to, const Xmm& x, const Operand& y) {
      using Comparison = void (CodeGenerator::*)(const To&, const Xmm&, const Operand&, std::uint8_t);
      if (floats) return (this->*pick<Comparison>(line, WEFT_FORMS(vcmp)))(to, x, y, predicate);
      if (line.opcode == Opcode::equal) return wide ? vpcmpeqq(to, x, y) : vpcmpeqd(to, x, y);
      wide ? vpcmpgtq(to, x, y) : vpcmpgtd(to, x, y);
    };
    binary(instruction.in[swaps ? 1 : 0], instruction.in[swaps ? 0 : 1], bytes, false,
           [&](const Xmm& x, const Operand& y) {
             if (!needs_avx512(out, x, y)) return write(out, x, y);
             write(k1, x, y);
             wide ? vpmovm2q(out, k1) : vpmovm2d(out, k1);
             last_compared_ = instruction.result;
           });
  }

  void select(const Instruction& instruction, const Xmm& out, int bytes) {
    const bool wide = is_wide(instruction.line.type);
    std::array<Location, 3> in = instruction.in;
    if (!has_avx512()) {
      const Xmm mask = in_register(in[0], bytes);
      return binary(in[2], in[1], bytes, false, [&](const Xmm& otherwise, const Operand& chosen) {
        wide ? vblendvpd(out, otherwise, chosen, mask) : vblendvps(out, otherwise, chosen, mask);
      });
    }
    // vpternlog takes any function of three bits as a truth table. Its result replaces the first operand, and only the
    // last may be in memory. These are the tables of the three operands themselves.
    std::array<int, 3> order{0, 1, 2};
    const auto rank = [&](int operand) {
      return in[operand] == instruction.result ? 0 : (in[operand].is_register() ? 1 : 2);
    };
    std::ranges::sort(order, {}, rank);
    std::array<int, 3> tables{};
    for (const int place : {0, 1, 2}) tables[order[place]] = std::array{0xF0, 0xCC, 0xAA}[place];
    const auto table = static_cast<std::uint8_t>((tables[0] & tables[1]) | (~tables[0] & tables[2]));
    if (in[order[0]] != instruction.result) move(instruction.line, instruction.result, in[order[0]]);
    binary(in[order[1]], in[order[2]], bytes, false,
           [&](const Xmm& x, const Operand& y) { vpternlogd(out, x, y, table); });
  }

  void rearrange(const Instruction& instruction, const Xmm& out, int bytes) {
    const auto& [line, result, in, label] = instruction;
    if (line.opcode == Opcode::join) {
      return binary(in[0], in[1], bytes / 2, false, [&](const Xmm& lower, const Operand& upper) {
        const Xbyak::Ymm whole = broad(numbered(lower.getIdx(), bytes));
        if (bytes == 64) return vinsertf64x4(Xbyak::Zmm(out.getIdx()), Xbyak::Zmm(lower.getIdx()), upper, 1);
        if (bytes == 32)
          return has_avx512() ? vinsertf32x4(broad(out), whole, upper, 1) : vinsertf128(broad(out), whole, upper, 1);
        bytes == 16 ? vunpcklpd(out, lower, upper) : vunpcklps(out, lower, upper);
      });
    }
    if (in[0].kind == Location::Kind::frame)
      return load(out, rbx + static_cast<std::size_t>(frame_offset_ + in[0].index + bytes), bytes);
    const Xmm whole = in_register(in[0], 2 * bytes);
    if (bytes == 32) return vextractf64x4(out, Xbyak::Zmm(whole.getIdx()), 1);
    if (bytes == 16) return has_avx512() ? vextractf32x4(out, broad(whole), 1) : vextractf128(out, broad(whole), 1);
    bytes == 8 ? vunpckhpd(out, whole, whole) : vmovshdup(out, whole);
  }

  void on_vectors(const Instruction& instruction) {
    const auto& [line, result, in, label] = instruction;
    const int bytes = bytes_of(line.type, line.lanes);
    const bool wide = is_wide(line.type);
    const Xmm out = vector(result, bytes);
    const auto on = [&](auto function, bool commutes) {
      binary(instruction.in[0], instruction.in[1], bytes, commutes,
             [&](const Xmm& x, const Operand& y) { (this->*function)(out, x, y); });
    };
    const auto on_floats = [&](const std::array<Binary, 4>& forms, bool commutes) {
      on(pick(instruction.line, forms), commutes);
    };
    const auto on_integers = [&](Ternary narrow, Ternary broad, bool commutes) { on(wide ? broad : narrow, commutes); };
    const bool floats = is_float(line.type);
    const auto count = static_cast<std::uint8_t>(line.immediate);
    switch (line.opcode) {
      case Opcode::add:
        return floats ? on_floats(WEFT_FORMS(vadd), true)
                      : on_integers(&CodeGenerator::vpaddd, &CodeGenerator::vpaddq, true);
      case Opcode::subtract:
        return floats ? on_floats(WEFT_FORMS(vsub), false)
                      : on_integers(&CodeGenerator::vpsubd, &CodeGenerator::vpsubq, false);
      case Opcode::multiply:
        return floats ? on_floats(WEFT_FORMS(vmul), true) : on_integers(&CodeGenerator::vpmulld, nullptr, true);
      case Opcode::divide: return on_floats(WEFT_FORMS(vdiv), false);
      case Opcode::lesser: return on_floats(WEFT_FORMS(vmin), false);
      case Opcode::greater: return on_floats(WEFT_FORMS(vmax), false);
      case Opcode::bit_and: return on(&CodeGenerator::vandps, true);
      case Opcode::bit_or: return on(&CodeGenerator::vorps, true);
      case Opcode::bit_xor: return on(&CodeGenerator::vxorps, true);
      case Opcode::and_not: return on(&CodeGenerator::vandnps, false);
      case Opcode::fma:
      case Opcode::fms:
      case Opcode::fnma: return multiply_add(instruction, out, bytes);
      case Opcode::sqrt: {
        const Xmm x = in_register(in[0], bytes);
        if (line.lanes == 1) return wide ? vsqrtsd(out, x, x) : vsqrtss(out, x, x);
        return wide ? vsqrtpd(out, x) : vsqrtps(out, x);
      }
      case Opcode::shift_left:
        return wide ? vpsllq(out, in_register(in[0], bytes), count) : vpslld(out, in_register(in[0], bytes), count);
      case Opcode::shift_right:
        return wide ? vpsrlq(out, in_register(in[0], bytes), count) : vpsrld(out, in_register(in[0], bytes), count);
      case Opcode::select: return select(instruction, out, bytes);
      case Opcode::convert: return convert(instruction, out);
      case Opcode::broadcast:
        return with_vector(in[0], 16, [&](const Operand& one) { spread(out, one, instruction.line.type); });
      case Opcode::upper_half:
      case Opcode::join: return rearrange(instruction, out, bytes);
      case Opcode::load: return load(out, address(instruction), bytes);
      case Opcode::load_one: return spread(out, ptr[address(instruction)], line.type);
      case Opcode::load_bytes:
        if (line.lanes >= 4) return vpmovzxbd(out, ptr[address(instruction)]);
        load(out, address(instruction), line.lanes);
        return vpmovzxbd(out, out);
      default: return compare(instruction, out, bytes);
    }
  }
#undef WEFT_FORMS

  int vector_bytes_;
  std::int64_t frame_offset_;
  Callee callee_;
  std::vector<Xbyak::Label> labels_;
  Location last_compared_;  // the mask that the previous instruction left in k1
};

}  // namespace

bool can_assemble(int vector_bytes) { return vector_bytes == 32 || vector_bytes == 64; }

Function assemble(const Code& code, int vector_bytes, std::int64_t frame_offset, Callee callee) {
  constexpr std::size_t kMostBytesPerInstruction = 48;
  Allocation allocation = allocate(code, {vector_bytes / 2 - 1, static_cast<int>(kWords.size()), vector_bytes});
  std::vector<std::byte> bytes = allocation.pool;
  bytes.resize(bytes.size() + 128 + (allocation.usual.size() + allocation.rare.size()) * kMostBytesPerInstruction);
  const X86Encoder encoder(bytes, allocation, vector_bytes, frame_offset, callee);
  bytes.resize(encoder.size);
  return {std::move(bytes), encoder.entry, allocation.frame_bytes};
}

}  // namespace weft::detail::machine

#endif
