#pragma once

// From Code to the bytes of a function, in two steps: registers are allocated, and each line is encoded.

#include <cstddef>
#include <span>
#include <string>

#include "codegen/code.hpp"

namespace weft::detail::machine {

/// Where a value is when a line uses it.
struct Location {
  enum class Kind : std::uint8_t {
    none,
    reg,    // among the vector registers or the word registers, as its type says
    frame,  // `index` bytes into the function's frame
    pool,   // `index` bytes into the constants
  };

  Kind kind = Kind::none;
  int index = 0;

  bool is_register() const { return kind == Kind::reg; }
  bool operator==(const Location&) const = default;
};

/// A Line with its locations. A few opcodes have a lower-level meaning here:
///   variable      moves a value between two locations, of which one may be memory
///   version       is the place of `label`
///   begin_patch   jumps to `label` if its mask holds in any lane, and leave_unless does if it holds in none
///   end_patch     jumps to `label`
///   begin_loop    jumps to `label` unless a < b
///   end_loop      adds `immediate` to a, and jumps to `label` if then a < b
///   call          has its operands and then its result in the frame, a whole vector apart, from `result` on
struct Instruction {
  Line line;
  Location result{};
  std::array<Location, 3> in{};
  int label = -1;
};

/// What the allocator may use. The arguments arrive in the first word registers.
struct Registers {
  int vectors;
  int words;
  int vector_bytes;
  /// Whether a multiply-add of vectors can overwrite only its addend, and not a factor.
  bool overwrites_addend = false;
};

struct Allocation {
  std::vector<Instruction> usual;
  /// The patches. They lie apart, so that the usual path neither jumps nor fetches them.
  std::vector<Instruction> rare;
  std::vector<std::byte> pool;
  std::int64_t frame_bytes = 0;
  int label_count = 0;
  std::uint32_t used_words = 0;  // a bit per register
};

Allocation allocate(const Code& code, const Registers& registers);

/// What a `call` line calls. `values` holds each operand, and then room for the result, at `stride` bytes.
using Callee = void (*)(std::uint64_t description, std::byte* values, std::int64_t stride);
/// The `immediate`, `lanes`, `source` and `type` of a call, from the high bits to the low. The last three have a byte.
std::uint64_t describe_call(const Line& line);

struct Function {
  /// They work at any address that is a multiple of 64.
  std::vector<std::byte> bytes;
  std::size_t entry;
  std::int64_t frame_bytes;
};

/// Whether this kind of processor has an instruction set with such vectors that `assemble` can write.
bool can_assemble(int vector_bytes);

/// A function of three words. The second points to memory, which holds the function's frame from `frame_offset` on.
Function assemble(const Code& code, int vector_bytes, std::int64_t frame_offset, Callee callee);

/// A line of text for each line of the Code.
std::string to_text(const Code& code);

}  // namespace weft::detail::machine
