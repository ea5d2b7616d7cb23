// Allocates registers in one pass over the lines. When none is free, the value whose next use is furthest away moves to
// its *home* in the frame. A value that is only at home may stay there, since one operand of a line can be in memory.
//
// At the head of a loop every value is at home, except that an innermost loop *pins* its counter, its carries and its
// most used constants to registers. A patch may move values as it likes, but puts them back before it returns.

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <utility>

#include "codegen/machine/lifetimes.hpp"
#include "codegen/machine/machine.hpp"

namespace weft::detail::machine {

namespace {

class Allocator {
 public:
  Allocator(const Code& code, const Registers& registers)
      : life_(code),
        values_(code.lines.size()),
        vector_bytes_(registers.vector_bytes),
        overwrites_addend_(registers.overwrites_addend),
        streams_(1) {
    files_[0].holders.assign(registers.vectors, -1);
    files_[1].holders.assign(registers.words, -1);
    for (const LineId id : code.order) {
      if (life_.last[id] < 0) continue;
      deaths_.emplace_back(life_.last[id], id);
      if (line(id).opcode == Opcode::argument) hold(id, static_cast<int>(line(id).immediate));
      values_[id].is_home = is_constant(id);
    }
    std::ranges::sort(deaths_, std::greater());
  }

  Allocation run() {
    for (now_ = 0; now_ < std::ssize(life_.order); ++now_) {
      visit(life_.order[now_]);
      release_dead();
    }
    result_.usual = std::move(streams_[0]);
    return std::move(result_);
  }

 private:
  struct Value {
    int reg = -1;
    int home = -1;
    bool is_home = false;  // whether its home holds it now
    /// The carry that it will become. If that is pinned, the value may borrow its register.
    LineId carry = -1;
  };

  struct File {
    std::vector<LineId> holders;  // per register
    std::uint32_t pinned = 0;
    std::uint32_t locked = 0;  // by the operands of the current line
  };

  struct OpenLoop {
    int head;
    int exit;
    int end;  // a position
  };

  struct OpenPatch {
    int back;
    std::array<File, 2> files;
    std::vector<std::pair<LineId, bool>> was_home;
  };

  const Line& line(LineId id) const { return life_.lines[id]; }
  bool is_word(LineId id) const { return line(id).type == CodeType::word; }
  bool is_constant(LineId id) const { return line(id).opcode == Opcode::constant || line(id).opcode == Opcode::ramp; }
  File& file_of(LineId id) { return files_[is_word(id) ? 1 : 0]; }
  bool is_pinned(LineId id) { return values_[id].reg >= 0 && (file_of(id).pinned >> values_[id].reg & 1) != 0; }
  void emit(const Instruction& instruction) { streams_.back().push_back(instruction); }
  void place_label(int label) { emit({.line = {Opcode::version}, .label = label}); }

  // Homes.

  /// Narrow values take 16 bytes, since an instruction on one may read that many.
  int home_bytes(LineId id) const { return std::max(16, bytes_of(line(id).type, line(id).lanes)); }

  int grow_frame(int bytes) {
    const std::int64_t offset = (result_.frame_bytes + bytes - 1) / bytes * bytes;
    result_.frame_bytes = offset + bytes;
    return static_cast<int>(offset);
  }

  int add_to_pool(LineId id) {
    const Line& constant = line(id);
    const int size = is_wide(constant.type) ? 8 : 4;
    const int room = home_bytes(id);
    const auto offset = static_cast<int>((result_.pool.size() + room - 1) / room * room);
    const auto [entry, is_new] = pool_.try_emplace({constant.opcode, size, room, constant.immediate}, offset);
    if (is_new) result_.pool.resize(offset + room);
    for (int lane = 0; is_new && lane < room / size; ++lane) {
      const std::int64_t bits = constant.opcode == Opcode::ramp ? lane * constant.immediate : constant.immediate;
      std::memcpy(&result_.pool[offset + lane * size], &bits, size);
    }
    return entry->second;
  }

  Location home_of(LineId id) {
    int& home = values_[id].home;
    if (is_constant(id)) return {Location::Kind::pool, home >= 0 ? home : home = add_to_pool(id)};
    if (home < 0) {
      std::vector<int>& free = free_homes_[home_bytes(id)];
      home = free.empty() ? grow_frame(home_bytes(id)) : free.back();
      if (!free.empty()) free.pop_back();
    }
    return {Location::Kind::frame, home};
  }

  Location location_of(LineId id) {
    return values_[id].reg >= 0 ? Location{Location::Kind::reg, values_[id].reg} : home_of(id);
  }

  /// `like` gives the type and the lanes.
  void move(LineId like, Location to, Location from) {
    if (to != from)
      emit({{.opcode = Opcode::variable, .type = line(like).type, .lanes = line(like).lanes}, to, {from}});
  }

  void send_home(LineId id) {
    if (!std::exchange(values_[id].is_home, true)) move(id, home_of(id), location_of(id));
  }

  // Registers.

  void hold(LineId id, int reg) {
    file_of(id).holders[reg] = id;
    values_[id].reg = reg;
    if (is_word(id)) result_.used_words |= 1U << reg;
  }

  void drop(LineId id) {
    const int reg = std::exchange(values_[id].reg, -1);
    if (reg >= 0 && file_of(id).holders[reg] == id) file_of(id).holders[reg] = -1;
  }

  static int free_register(const File& file) {
    const auto free = std::ranges::find(file.holders, -1);
    return free != file.holders.end() ? static_cast<int>(free - file.holders.begin()) : -1;
  }

  int take_register(File& file) {
    if (const int free = free_register(file); free >= 0) return free;
    int chosen = -1;
    int furthest = -1;
    for (int reg = 0; reg < std::ssize(file.holders); ++reg) {
      if (((file.pinned | file.locked) >> reg & 1) != 0) continue;
      const int next = life_.next_use(file.holders[reg], now_);
      if (next > furthest) std::tie(chosen, furthest) = std::pair{reg, next};
    }
    send_home(file.holders[chosen]);
    drop(file.holders[chosen]);
    return chosen;
  }

  void fetch(LineId id, int reg) {
    move(id, {Location::Kind::reg, reg}, home_of(id));
    hold(id, reg);
  }

  /// Empties every register that is not pinned.
  void clear_registers(bool saves) {
    for (File& file : files_) {
      for (const LineId id : file.holders) {
        if (id < 0 || is_pinned(id)) continue;
        if (saves) send_home(id);
        drop(id);
      }
    }
  }

  void release_dead() {
    for (; !deaths_.empty() && deaths_.back().first <= now_; deaths_.pop_back()) {
      const LineId id = deaths_.back().second;
      drop(id);
      if (values_[id].home >= 0 && !is_constant(id)) free_homes_[home_bytes(id)].push_back(values_[id].home);
    }
  }

  /// Brings the operands of a line to registers, but for one vector at most.
  std::array<Location, 3> prepare_operands(const Line& user) {
    const auto lock = [&](LineId id) { file_of(id).locked |= 1U << values_[id].reg; };
    for (File& file : files_) file.locked = 0;
    LineId staying = -1;
    for (const LineId id : user.operands) {
      if (id >= 0 && values_[id].reg >= 0) lock(id);
      if (id < 0 || values_[id].reg >= 0 || is_word(id) || std::ranges::count(user.operands, id) > 1) continue;
      if (staying < 0 || life_.next_use(id, now_) >= life_.next_use(staying, now_)) staying = id;
    }
    const int horizon = loops_.empty() ? Lifetimes::kNever : loops_.back().end;
    if (staying >= 0 && life_.next_use(staying, now_) < horizon && free_register(files_[0]) >= 0) staying = -1;
    std::array<Location, 3> in{};
    for (std::size_t index = 0; index < in.size(); ++index) {
      const LineId id = user.operands[index];
      if (id < 0) continue;
      if (values_[id].reg < 0 && id != staying) {
        fetch(id, take_register(file_of(id)));
        lock(id);
      }
      in[index] = location_of(id);
    }
    return in;
  }

  /// Prefers the register of the carry that the value becomes, and then that of an operand which dies.
  Location place_result(LineId id) {
    const bool spares_factors = overwrites_addend_ && line(id).opcode >= Opcode::fma && line(id).opcode <= Opcode::fnma;
    int reg = -1;
    for (const LineId operand : std::span(line(id).operands).subspan(spares_factors ? 2 : 0)) {
      if (operand < 0 || life_.last[operand] > now_ || values_[operand].reg < 0) continue;
      if (is_word(operand) == is_word(id) && !is_pinned(operand)) reg = values_[operand].reg;
      drop(operand);
    }
    const LineId carry = values_[id].carry;
    if (carry >= 0 && is_pinned(carry) && line(life_.order[life_.next_use(carry, now_)]).opcode == Opcode::assign) {
      values_[id].reg = values_[carry].reg;
    } else {
      // An operand may now go home and leave its register to the result.
      file_of(id).locked = 0;
      hold(id, reg >= 0 ? reg : take_register(file_of(id)));
    }
    return location_of(id);
  }

  // Lines.

  void visit(LineId id) {
    const Line& current = line(id);
    switch (current.opcode) {
      case Opcode::begin_loop: return begin_loop(id);
      case Opcode::end_loop: return end_loop(current);
      case Opcode::leave_unless: return emit({current, {}, prepare_operands(current), loops_.back().exit});
      case Opcode::begin_patch: return begin_patch(current);
      case Opcode::end_patch: return end_patch();
      case Opcode::assign: return assign(current.operands[0], current.operands[1]);
      case Opcode::call: return call(id);
      default: break;
    }
    const LineId source = current.operands[0];
    if (current.opcode == Opcode::variable && values_[source].reg < 0 && life_.last[source] == now_ &&
        !is_constant(source) && home_bytes(source) == home_bytes(id)) {
      values_[id].home = std::exchange(values_[source].home, -1);
      values_[id].is_home = true;
      return;
    }
    const std::array<Location, 3> in = prepare_operands(current);
    const Location result = current.type != CodeType::none ? place_result(id) : Location();
    current.opcode == Opcode::variable ? move(id, result, in[0]) : emit({current, result, in});
  }

  void assign(LineId variable, LineId value) {
    if (!patches_.empty() || !is_pinned(variable)) move(variable, home_of(variable), location_of(value));
    if (patches_.empty() && !is_pinned(variable)) drop(variable);
    if (values_[variable].reg >= 0) move(variable, location_of(variable), location_of(value));
  }

  void call(LineId id) {
    if (call_area_ < 0) call_area_ = grow_frame(4 * vector_bytes_);
    const auto slot = [&](int index) { return Location{Location::Kind::frame, call_area_ + index * vector_bytes_}; };
    for (int index = 0; index < 3 && line(id).operands[index] >= 0; ++index)
      move(line(id).operands[index], slot(index), location_of(line(id).operands[index]));
    clear_registers(true);
    // Only pinned values are left. Those that the loop changes are never at home.
    std::vector<LineId> saved;
    for (const File& file : files_)
      std::ranges::copy_if(file.holders, std::back_inserter(saved), [](LineId held) { return held >= 0; });
    for (const LineId held : saved) {
      if (!values_[held].is_home) move(held, home_of(held), location_of(held));
    }
    emit({line(id), slot(0)});
    for (const LineId held : saved) move(held, location_of(held), home_of(held));
    if (line(id).type == CodeType::none) return;
    hold(id, free_register(files_[0]));
    move(id, location_of(id), slot(3));
  }

  void begin_patch(const Line& begin) {
    const int entry = result_.label_count++;
    emit({begin, {}, prepare_operands(begin), entry});
    release_dead();
    OpenPatch patch{result_.label_count++, files_, {}};
    for (const File& file : files_) {
      for (const LineId id : file.holders) {
        if (id >= 0) patch.was_home.emplace_back(id, values_[id].is_home);
      }
    }
    place_label(patch.back);
    patches_.push_back(std::move(patch));
    streams_.emplace_back();
    place_label(entry);
  }

  void end_patch() {
    const OpenPatch patch = std::move(patches_.back());
    patches_.pop_back();
    for (const bool restores : {false, true}) {
      for (std::size_t kind = 0; kind < files_.size(); ++kind) {
        for (int reg = 0; reg < std::ssize(files_[kind].holders); ++reg) {
          const LineId before = patch.files[kind].holders[reg];
          const LineId held = files_[kind].holders[reg];
          if (held == before) continue;
          if (!restores && held >= 0) drop(held);
          if (restores && life_.last[before] > now_) fetch(before, reg);
        }
      }
    }
    for (const auto& [id, was_home] : patch.was_home) values_[id].is_home = was_home;
    emit({.line = {Opcode::end_patch}, .label = patch.back});
    result_.rare.insert(result_.rare.end(), streams_.back().begin(), streams_.back().end());
    streams_.pop_back();
  }

  /// What an innermost loop uses from outside, and how many registers its own values need at once.
  struct Demand {
    std::map<LineId, int> uses;  // a carry counts as very many
    std::array<int, 2> pressure{};
  };
  static constexpr int kCarryUses = 1 << 20;

  /// Lets `value`, which becomes `carry`, borrow its register. So may each partial sum on the way there.
  void mark_way_to_carry(LineId value, LineId carry, int after) {
    while (life_.first[value] > after && line(value).opcode != Opcode::call) {
      values_[value].carry = carry;
      const LineId addend = line(value).operands[2];
      if (line(value).opcode != Opcode::fma || life_.last[addend] != life_.first[value]) return;
      value = addend;
    }
  }

  /// Empty if the loop that begins now holds another.
  std::optional<Demand> survey_loop() {
    const int end = life_.end_of[now_];
    std::vector<int> usual;  // the positions outside its patches
    for (int position = now_ + 1, patch_end = now_; position < end; ++position) {
      const Opcode opcode = line(life_.order[position]).opcode;
      if (opcode == Opcode::begin_loop) return std::nullopt;
      if (position <= patch_end) continue;
      usual.push_back(position);
      if (opcode == Opcode::begin_patch) patch_end = life_.end_of[position];
    }

    Demand demand;
    std::map<LineId, int> last_read;  // of what comes from outside
    int exit = now_;
    for (const int position : usual) {
      const Line& inner = line(life_.order[position]);
      if (inner.opcode == Opcode::leave_unless) exit = position;
      if (inner.opcode == Opcode::assign) {
        const auto [carry, next, unused] = inner.operands;
        demand.uses[carry] += kCarryUses;
        mark_way_to_carry(next, carry, exit);
      }
      for (const LineId operand : std::span(inner.operands).subspan(inner.opcode == Opcode::assign ? 1 : 0)) {
        if (operand < 0 || life_.first[operand] >= now_) continue;
        ++demand.uses[operand];
        last_read[operand] = position;
      }
    }

    std::vector<std::array<int, 2>> dying(end - now_ + 1);
    std::array<int, 2> live{};
    int counted = now_;
    for (const int position : usual) {
      const LineId id = life_.order[position];
      while (counted < position) {
        ++counted;
        for (const int kind : {0, 1}) live[kind] -= dying[counted - now_][kind];
      }
      const bool borrows = values_[id].carry >= 0 && last_read[values_[id].carry] <= position;
      if (line(id).type == CodeType::none || borrows) continue;
      const int kind = is_word(id) ? 1 : 0;
      ++dying[life_.last[id] - now_][kind];
      demand.pressure[kind] = std::max(demand.pressure[kind], ++live[kind]);
    }
    return demand;
  }

  /// The values from outside that an innermost loop keeps in registers, the most used first.
  std::vector<LineId> choose_pinned(const Demand& demand) {
    std::vector<std::pair<int, LineId>> ranked;
    for (const auto& [id, uses] : demand.uses) ranked.emplace_back(-uses, id);
    std::ranges::sort(ranked);
    std::vector<LineId> chosen;
    std::array<int, 2> counts{0, 1};  // the counter is pinned too
    for (const auto& [rank, id] : ranked) {
      const int kind = is_word(id) ? 1 : 0;
      const int total = static_cast<int>(files_[kind].holders.size());
      const bool is_carry = -rank >= kCarryUses;
      const int pressure = demand.pressure[kind];
      const int reserved = is_carry ? std::clamp(pressure, 3, total / 2) : std::max(pressure + 1, 4);
      if (counts[kind] + reserved >= total) continue;
      ++counts[kind];
      chosen.push_back(id);
    }
    return chosen;
  }

  void pin(LineId id) { file_of(id).pinned |= 1U << values_[id].reg; }

  void begin_loop(LineId counter) {
    const auto [start, bound, unused] = line(counter).operands;
    std::optional<Demand> demand = survey_loop();
    const std::vector<LineId> pinned = demand ? choose_pinned(*demand) : std::vector<LineId>();
    for (const LineId id : pinned) {
      if (values_[id].reg >= 0) pin(id);
    }
    clear_registers(true);
    for (const LineId id : pinned) {
      if (values_[id].reg < 0) fetch(id, free_register(file_of(id)));
      pin(id);
      if (demand && demand->uses[id] >= kCarryUses) values_[id].is_home = false;
    }
    if (demand) {
      hold(counter, free_register(files_[1]));
      pin(counter);
    }
    values_[counter].is_home = values_[counter].reg < 0;
    move(counter, location_of(counter), location_of(start));
    loops_.push_back({result_.label_count++, result_.label_count++, life_.end_of[now_]});
    const bool surely_runs = is_constant(start) && is_constant(bound) && line(start).immediate < line(bound).immediate;
    if (!surely_runs) emit({line(counter), {}, {location_of(counter), location_of(bound)}, loops_.back().exit});
    place_label(loops_.back().head);
  }

  void end_loop(const Line& end) {
    clear_registers(false);
    emit({end, {}, {location_of(end.operands[0]), location_of(end.operands[1])}, loops_.back().head});
    place_label(loops_.back().exit);
    for (File& file : files_) file.pinned = 0;
    loops_.pop_back();
  }

  Lifetimes life_;
  std::vector<Value> values_;
  int vector_bytes_;
  bool overwrites_addend_;
  std::array<File, 2> files_;                   // of vectors, and of words
  std::vector<std::pair<int, LineId>> deaths_;  // by position, the next last
  std::map<int, std::vector<int>> free_homes_;  // by size
  std::map<std::tuple<Opcode, int, int, std::int64_t>, int> pool_;
  int call_area_ = -1;
  int now_ = 0;
  std::vector<OpenLoop> loops_;
  std::vector<OpenPatch> patches_;
  std::vector<std::vector<Instruction>> streams_;  // the usual path, and then each open patch
  Allocation result_;
};

}  // namespace

Allocation allocate(const Code& code, const Registers& registers) { return Allocator(code, registers).run(); }

}  // namespace weft::detail::machine
