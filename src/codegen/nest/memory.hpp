#pragma once

// Turns a Plan's Accesses into the loads and stores of Code.

#include <map>

#include "codegen/builder.hpp"
#include "codegen/plan.hpp"

namespace weft::detail {

/// `offset` bytes, plus each word times its factor. The first word is a pointer.
struct Address {
  struct Term {
    LineId word;
    std::int64_t factor;
  };

  std::vector<Term> terms;
  std::int64_t offset = 0;
};

/// The lanes of one vector in memory.
struct VectorPlace {
  int slot;
  Address address;  // of the first lane
  DType dtype;
  int lanes = 1;
  std::int64_t lane_bytes = 0;  // from one lane to the next
  int padding = 0;              // as in Point

  /// `count` of its lanes, from number `first` on.
  VectorPlace part(int first, int count) const;
  /// One lane. With an `index`, which is a word, it lies `index_stride` elements further per unit of that.
  VectorPlace lane(int number, LineId index = -1, std::int64_t index_stride = 0) const;
};

/// The slots of one Plan.
class Memory {
 public:
  /// What generated code may use besides the Plan's slots.
  static constexpr int kFailureSlot = -1;
  static constexpr int kScratchSlot = -3;
  /// An address that comes with each call: that of a library's product, or of prepared weights.
  static constexpr int kPassedSlot = -4;

  /// `locate(slot)` adds the lines that find where a slot starts. A slot for which `is_fixed` holds does not change
  /// from here on, so its loads may move out of loops.
  Memory(CodeBuilder& builder, std::function<Address(int)> locate, std::function<bool(int)> is_fixed);

  CodeBuilder& builder() const { return builder_; }
  Address locate(int slot) const { return locate_(slot); }

  /// Loads that are given this see every store so far.
  LineId new_version() { return builder_.add_effect({Opcode::version}); }
  LineId load(const VectorPlace& place, LineId version);
  void store(const VectorPlace& place, LineId value);
  /// Loads one int32 or int64 as a word.
  LineId load_as_word(const VectorPlace& place, LineId version);
  /// Loads a word from a table that does not change.
  LineId load_word(LineId table, int index);

  /// From here on, what is stored in `slot` stays in registers. Only single elements at fixed offsets may be touched.
  void promote(int slot) { promoted_[slot]; }
  bool is_promoted(int slot) const { return promoted_.contains(slot); }
  /// The value of each element of a promoted slot, by its offset.
  std::map<std::int64_t, LineId>& promoted(int slot) { return promoted_.at(slot); }

 private:
  Line memory_line(Opcode opcode, LineId first, Address address, int lanes);

  CodeBuilder& builder_;
  std::function<Address(int)> locate_;
  std::function<bool(int)> is_fixed_;
  LineId first_version_;
  std::map<int, std::map<std::int64_t, LineId>> promoted_;
};

/// One lane of a vector.
LineId add_lane(CodeBuilder& builder, LineId vector, int lane);
/// A vector of `count` lanes, of which `lane(number)` gives each.
LineId add_vector(CodeBuilder& builder, int count, const std::function<LineId(int)>& lane, int first = 0);

/// Makes a vector whose last `padding` lanes repeat some of the others. Those others come in *parts* of falling powers
/// of two, which `part(first, lanes)` gives.
LineId add_padded(CodeBuilder& builder, int lanes, int padding, const std::function<LineId(int, int)>& part,
                  int first = 0);
/// The reverse: calls `use(first, part)` for each part of a vector.
void for_each_part(CodeBuilder& builder, LineId vector, int padding, const std::function<void(int, LineId)>& use);

}  // namespace weft::detail
