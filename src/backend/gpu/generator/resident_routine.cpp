// A resident loop as one routine. Each block takes one of its steps, which holds a loop of its own, and runs the
// kernels of that one after the other with barriers between them.
//
// The time goes on waiting for memory. So temporaries are in shared memory, small weights stay in registers, and what
// a step scans is fetched during the step before.

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "backend/gpu/generator/writer.hpp"

namespace weft::detail::gpu {

namespace {

using std::int64_t;

/// Every GPU has at least 32 KiB of shared memory. The first 4 KiB are kept for the body's kernels to work in.
constexpr int64_t kKernelSharedBytes = 4 << 10;
constexpr int64_t kMostSharedBytes = 32 << 10;
/// Per thread, of at most 1 KiB.
constexpr int64_t kWeightRegisterBytes = 640;
constexpr int64_t kAheadRegisterBytes = 96;

/// The memory behind a slot.
struct SlotPointer {
  std::string bytes;  // a pointer
  bool is_shared;
  bool is_constant = false;  // during the innermost loop

  std::string as(DType dtype, int64_t offset = 0) const {
    return fmt::format("(({} {}*)({} + {}L))", is_shared ? "SHARED" : "GLOBAL", type_name(dtype), bytes, offset);
  }
};

/// Each thread takes a slice of the depth, for the points that are `width` apart.
struct Spread {
  explicit Spread(const Product& product)
      : points(product.epilogue.domain.elements()),
        width(std::min<int64_t>(static_cast<int64_t>(std::bit_ceil<std::uint64_t>(points)), kThreads)) {
    while (2 * slices * width <= kThreads && product.depth > 32 * slices) slices *= 2;
    share = round_up(ceil_div(product.depth, slices), slices > 1 ? 4 : 1);
  }

  int64_t points;
  int64_t width;
  int64_t slices = 1;
  int64_t share;
};

class ResidentWriter {
 public:
  explicit ResidentWriter(const CodeOptions& options) : out_(options) {}

  Routine run(const PlanLoop& repeat) && {
    std::vector<SlotPointer> pointers;
    for (const PlanLoop::Argument& argument : std::span(repeat.arguments).first(repeat.body->arena_slot())) {
      pointers.push_back(for_block(argument.access, argument.step));
    }
    // The Plan has an arena for each block, in case that is too large for shared memory.
    const PlanLoop::Argument& arena = repeat.arguments.back();
    const std::optional<SlotPointer> shared = take_shared(arena.bytes);
    pointers.push_back(shared ? *shared : for_block(arena.access, arena.bytes));
    out_.line("{}", kernels(*repeat.body, pointers));
    return std::move(out_).finish(repeat.length, shared_bytes_);
  }

 private:
  SlotPointer for_block(const Access& access, int64_t step) {
    const std::string name = fmt::format("pointer{}", pointer_count_++);
    out_.line("GLOBAL u8* {} = {} + block * {}L;", name, out_.buffer({access.slot, access.offset}, DType::u8), step);
    return {name, false};
  }

  std::optional<SlotPointer> take_shared(int64_t bytes) {
    if (shared_bytes_ + bytes > kMostSharedBytes) return std::nullopt;
    return SlotPointer{fmt::format("shared + {}", std::exchange(shared_bytes_, shared_bytes_ + round_up(bytes, 16))),
                       true};
  }

  /// Kernels that do not depend on each other have no barrier between them, and start at different warps.
  std::string kernels(const Plan& plan, const std::vector<SlotPointer>& pointers) {
    std::vector<std::vector<const Kernel*>> levels;
    std::vector<std::size_t> level_of;
    for (const Kernel& kernel : plan.kernels) {
      std::size_t level = 0;
      for (const int earlier : plan.dependencies[level_of.size()]) level = std::max(level, level_of[earlier] + 1);
      level_of.push_back(level);
      levels.resize(std::max(levels.size(), level + 1));
      levels[level].push_back(&kernel);
    }
    CodeOptions options;
    options.pointer_to = [&](Location at, DType dtype) { return pointers[at.slot].as(dtype, at.offset); };
    std::string text;
    for (const auto& level : levels) {
      int64_t first_thread = 0;
      for (const Kernel* kernel : level) {
        if (const auto* repeat = std::get_if<PlanLoop>(kernel)) {
          text += loop(*repeat, pointers);
          continue;
        }
        const auto* region = std::get_if<Region>(kernel);
        const Routine routine =
            region != nullptr ? generate(*region, {}, options) : product(std::get<Product>(*kernel), pointers, options);
        const bool is_pointwise = region != nullptr && region->axes == 0;
        text += fmt::format(
            "for (u32 block_number = 0; block_number < {}; ++block_number) {{\n"
            "const u32 thread = (THREAD + {}) % {};\n{}{}}}\n",
            routine.blocks, is_pointwise ? first_thread % kThreads : 0, kThreads, routine.text,
            routine.shared_bytes > 0 && (routine.blocks > 1 || kernel != level.back()) ? "BARRIER;\n" : "");
        if (is_pointwise) first_thread += round_up(region->domain.elements(), 32);
      }
      text += "BARRIER;\n";
    }
    return text;
  }

  std::string loop(const PlanLoop& repeat, const std::vector<SlotPointer>& outer) {
    const auto at_step = [&](const PlanLoop::Argument& argument, std::string_view step) {
      const int64_t first = argument.access.offset + (repeat.reverse ? (repeat.length - 1) * argument.step : 0);
      const SlotPointer& whole = outer[std::max(argument.access.slot, 0)];
      return SlotPointer{
          fmt::format("{} + {}L + {} * {}L", whole.bytes, first, step, repeat.reverse ? -argument.step : argument.step),
          whole.is_shared, argument.step == 0 && !argument.is_written};
    };
    std::vector<SlotPointer> pointers;
    std::string arrive;
    std::string fetch;
    int64_t ahead_bytes = 0;
    for (const PlanLoop::Argument& argument : repeat.arguments) {
      pointers.push_back(at_step(argument, argument.step != 0 ? "step" : "0"));
      if (argument.step == 0 || argument.is_written || argument.bytes == 0 || pointers.back().is_shared) continue;
      const int64_t size = size_of(argument.dtype);
      const int64_t each = ceil_div(argument.bytes / size, kThreads);
      if (ahead_bytes + each * std::max<int64_t>(size, 4) > kAheadRegisterBytes) continue;
      const std::optional<SlotPointer> stage = take_shared(argument.bytes);
      if (!stage) continue;
      ahead_bytes += each * std::max<int64_t>(size, 4);
      const auto own_elements = [&](const std::string& to, const std::string& from) {
        return fmt::format("UNROLL({0})\nfor (u32 i = 0, e = THREAD; i < {0}; ++i, e += {1}) if (e < {2}) {3} = {4};\n",
                           each, kThreads, argument.bytes / size, to, from);
      };
      const std::string ahead = fmt::format("ahead{}", pointers.size());
      before_loop_ += fmt::format("{} {}[{}];\n", type_name(argument.dtype), ahead, each);
      before_loop_ += own_elements(ahead + "[i]", at_step(argument, "0").as(argument.dtype) + "[e]");
      arrive += own_elements(stage->as(argument.dtype) + "[e]", ahead + "[i]");
      fetch += own_elements(ahead + "[i]", at_step(argument, "next").as(argument.dtype) + "[e]");
      pointers.back() = *stage;
    }
    const std::string body = kernels(*repeat.body, pointers);
    if (!arrive.empty()) arrive += "BARRIER;\n";
    return fmt::format(
        "{{\n{0}UNROLL(1)\nfor (i64 step = 0; step < {1}L; ++step) {{\n"
        "const i64 next = step + 1 < {1}L ? step + 1 : step;\n{2}{3}{4}}}\n}}\n",
        std::exchange(before_loop_, ""), repeat.length, arrive, fetch, body);
  }

  /// Declares a thread's slice and its first point.
  static void place_thread(Writer& out, const Spread& spread) {
    out.line("const u32 slice = THREAD / {0}, first = THREAD % {0};", spread.width);
  }

  /// The element at depth `k` for the current point. `is_a` says of which operand.
  static std::string operand(Writer& out, const Product& product, bool is_a) {
    Access access = is_a ? product.a : product.b;
    const int64_t stride = std::exchange(access.strides[is_a ? -1 : -2], 0);
    const std::string first = out.element(product.epilogue.domain, access, product.dtype);
    out.reach(std::abs(stride) * product.depth * 2);
    return fmt::format("(&{})[k * {}]", first, out.number(stride));
  }

  /// The array of registers that holds a thread's part of an operand. Empty unless that is the same for all its points
  /// and steps, and there is room.
  std::string in_registers(const Product& product, bool is_a, const SlotPointer& pointer, const CodeOptions& options) {
    const Spread spread(product);
    const Shape& domain = product.epilogue.domain;
    const bool keeps_column = !is_a && domain.rank() == 2 && kThreads % domain[-1] == 0;
    if (!pointer.is_constant || (spread.points > kThreads && !keeps_column)) return "";
    Writer out(options);
    place_thread(out, spread);
    out.unravel("first", domain, all_axes(kMaxRank));
    out.line("UNROLL({0})\nfor (int i = 0; i < {0}; ++i) {{\nconst index k = slice * {0} + i;", spread.share);
    out.line("held[i] = first < {} && k < {} ? {} : 0;\n}}", spread.points, product.depth, operand(out, product, is_a));
    const std::string fill = std::move(out).finish(1, 0).text;
    if (const auto known = registers_.find(fill); known != registers_.end()) return known->second;

    const int64_t bytes = spread.share * std::max<int64_t>(size_of(product.dtype), 4);
    if (register_bytes_ + bytes > kWeightRegisterBytes) return "";
    register_bytes_ += bytes;
    const std::string name = fmt::format("weights{}", registers_.size());
    before_loop_ +=
        fmt::format("{0} {1}[{2}];\n{{\n{0}* held = {1};\n{3}}}\n", type_name(product.dtype), name, spread.share, fill);
    return registers_[fill] = name;
  }

  Routine product(const Product& product, const std::vector<SlotPointer>& pointers, const CodeOptions& options) {
    const Spread spread(product);
    const std::string_view type = type_name(product.dtype);
    Writer out(options);
    place_thread(out, spread);
    out.line("const index point = block * {} + first;\n{} sums[4] = {{0}};", kThreads, type);
    out.unravel("point", product.epilogue.domain, all_axes(kMaxRank));
    std::array<std::string, 2> factors;
    int64_t unrolled = 16;
    for (const bool is_a : {true, false}) {
      const std::string held = in_registers(product, is_a, pointers[is_a ? product.a.slot : product.b.slot], options);
      factors[is_a ? 0 : 1] = held.empty() ? operand(out, product, is_a) : held + "[i]";
      if (!held.empty()) unrolled = spread.share;
    }
    out.line("if (point < {} && slice < {}) {{", spread.points, spread.slices);
    out.line("UNROLL({1})\nfor (int i = 0; i < {0}; ++i) {{\nconst index k = {2} + i;", spread.share,
             std::min(unrolled, spread.share), spread.slices > 1 ? fmt::format("slice * {}", spread.share) : "0");
    if (spread.share * spread.slices > product.depth) out.line("if (k < {})", product.depth);
    out.line("sums[i % 4] = {};\n}}\n}}", multiply_add(product.dtype, factors[0], factors[1], "sums[i % 4]"));

    const auto plus = [&](const std::string& a, const std::string& b) {
      return combination(Op::sum, product.dtype, a, b);
    };
    out.line("const {0} low = {1}, high = {2};\n{0} total = {3};", type, plus("sums[0]", "sums[1]"),
             plus("sums[2]", "sums[3]"), plus("low", "high"));
    if (spread.slices > 1) out.line("SHARED {0}* own = (SHARED {0}*)shared + thread;\n*own = total;\nBARRIER;", type);
    out.line("if (point < {} && slice == 0) {{", spread.points);
    for (int64_t slice = 1; slice < spread.slices; ++slice) {
      out.line("total = {};", plus("total", fmt::format("own[{}]", slice * spread.width)));
    }
    out.repair(product, "0", out.number(product.depth));
    out.epilogue(product, "total");
    out.line("}}");
    return std::move(out).finish(ceil_div(spread.points, kThreads),
                                 spread.slices > 1 ? kThreads * size_of(product.dtype) : 0);
  }

  Writer out_;
  int pointer_count_ = 0;
  int64_t shared_bytes_ = kKernelSharedBytes;
  int64_t register_bytes_ = 0;
  std::string before_loop_;
  std::map<std::string, std::string> registers_;  // from the text that fills an array, to its name
};

}  // namespace

Routine generate_blocks(const PlanLoop& repeat, const CodeOptions& options) {
  return ResidentWriter(options).run(repeat);
}

}  // namespace weft::detail::gpu
