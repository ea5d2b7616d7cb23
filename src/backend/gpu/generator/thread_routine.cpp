// A loop over examples as one routine, in which each thread runs the whole body for one example.
//
// The body becomes plain serial code. A small temporary is an array of the thread's own, and the loops over small
// domains are written out, so that the array ends up in registers. A large temporary, such as a stack of steps, lies in
// the arena.

#include <algorithm>
#include <map>
#include <utility>

#include "backend/gpu/generator/writer.hpp"

namespace weft::detail::gpu {

namespace {

using std::int64_t;

/// The most points of a kernel that are written out one by one.
constexpr int64_t kMostPointsWrittenOut = 32;

/// A number of elements: a constant, and terms that are known only while the kernel runs.
struct Offset {
  int64_t constant = 0;
  std::string terms{};  // each begins with its sign

  std::string text() const { return fmt::format("{}{}", constant, terms); }
  void add(const Offset& position, int64_t stride) {
    constant += position.constant * stride;
    if (!position.terms.empty() && stride != 0) terms += fmt::format(" + (0{}) * {}L", position.terms, stride);
  }
};

Offset variable(std::string_view name) { return {0, fmt::format(" + {}", name)}; }

/// One position for each axis.
using Point = std::vector<Offset>;

/// The memory behind a slot.
struct Place {
  enum Kind : std::uint8_t { global, arena, own };

  Kind kind = global;
  std::string name{};
  Offset bytes{};
};

class ThreadWriter {
 public:
  explicit ThreadWriter(const CodeOptions& options) : options_(options), out_(options) {}

  Routine run(const PlanLoop& repeat) && {
    examples_ = repeat.length;
    out_.line("const i64 example = (i64)block * {} + thread;\nif (example >= {}L) return;", kThreads, examples_);
    std::vector<Place> places;
    for (const PlanLoop::Argument& argument : repeat.arguments) {
      Place& place = places.emplace_back();
      if (argument.access.slot < 0) continue;
      place.name = fmt::format("pointer{}", places.size());
      const bool is_arena = &argument == &repeat.arguments.back();
      if (is_arena) place.kind = Place::arena;
      out_.line("GLOBAL u8* {} = {} + {}L + example * {}L;", place.name,
                out_.buffer({argument.access.slot, 0}, DType::u8), argument.access.offset,
                is_arena ? kArenaWordBytes : argument.step);
    }
    const std::string body = plan(*repeat.body, std::move(places));
    // Once a check has failed, the values mean nothing, and a loop that waits on them might never end.
    out_.line("bool has_failed = {};\n{}", has_condition_ ? fmt::format("PEEK({}) != 0", flag()) : "false", body);
    return std::move(out_).finish(ceil_div(examples_, kThreads), 0);
  }

 private:
  std::string flag() { return out_.buffer({options_.flag_slot, 0}, DType::i32); }

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Args>(args)...);
    text_ += '\n';
  }

  std::string new_name(std::string_view stem) { return fmt::format("{}{}", stem, name_count_++); }

  /// `places` has one for each slot up to the arena.
  std::string plan(const Plan& body, std::vector<Place> places) {
    const std::size_t first_temporary = places.size();
    for (std::size_t index = 0; index < body.own_bytes.size(); ++index) places.push_back({Place::own, new_name("t")});
    std::string outer_text = std::exchange(text_, "");
    std::vector<Place> outer_places = std::exchange(places_, std::move(places));
    for (const Kernel& kernel : body.kernels) {
      std::visit(
          Overloaded{[](const SlidingWindow&) {}, [](const HostCall&) {}, [&](const auto& work) { write(work); }},
          kernel);
    }
    std::string declarations;
    for (std::size_t index = 0; index < body.own_bytes.size(); ++index) {
      const auto used = own_dtypes_.find(places_[first_temporary + index].name);
      if (used == own_dtypes_.end()) continue;
      declarations += fmt::format("{} {}[{}];\n", type_name(used->second), used->first,
                                  body.own_bytes[index] / size_of(used->second));
    }
    places_ = std::move(outer_places);
    return declarations + std::exchange(text_, std::move(outer_text));
  }

  static Offset position(const Access& access, const Point& point, const Offset& index = {}) {
    Offset offset;
    for (int axis = 0; axis < access.strides.rank(); ++axis) offset.add(point[axis], access.strides[axis]);
    offset.add(index, access.index_stride);
    return offset;
  }

  std::string element(const Access& access, DType dtype, const Offset& offset) {
    const Place& place = places_[access.slot];
    Offset bytes = place.bytes;
    bytes.constant += access.offset;
    bytes.add(offset, size_of(dtype));
    if (place.kind == Place::own) {
      own_dtypes_[place.name] = dtype;
      return bytes.terms.empty() ? fmt::format("{}[{}]", place.name, bytes.constant / size_of(dtype))
                                 : fmt::format("{}[(u32)({}) / {}]", place.name, bytes.text(), size_of(dtype));
    }
    // The threads' arenas are interleaved word by word, so that neighbouring threads touch neighbouring memory.
    const std::string address = place.kind == Place::global
                                    ? bytes.text()
                                    : fmt::format("(u64)({0}) / {1} * {2}L + (u64)({0}) % {1}", bytes.text(),
                                                  kArenaWordBytes, kArenaWordBytes * examples_);
    return fmt::format("(*(GLOBAL {}*)({} + ({})))", type_name(dtype), place.name, address);
  }

  /// Calls `body(point)` inside braces, for each position on `axes`. The others stay as they are in `point`.
  void for_each_point(const Shape& domain, AxisMask axes, bool is_written_out, Point point,
                      const std::function<void(const Point&)>& body) {
    const int64_t count = extent(domain, axes);
    for (int64_t number = 0; number < (is_written_out ? count : 1); ++number) {
      int64_t inner = count;
      for (int axis = 0; axis < domain.rank(); ++axis) {
        if (!has_axis(axes, axis) || domain[axis] == 1) continue;
        inner /= domain[axis];
        if (is_written_out) {
          point[axis] = {number / inner % domain[axis]};
        } else {
          const std::string name = new_name("p");
          line("for (int {0} = 0; {0} < {1}; ++{0})", name, domain[axis]);
          point[axis] = variable(name);
        }
      }
      line("{{");
      body(point);
      line("}}");
    }
  }

  std::string value(const Region& region, const Step& step, const Point& point) {
    std::vector<std::string> in;
    std::ranges::transform(step.operands, std::back_inserter(in), value_name);
    switch (step.op) {
      case Op::input: return element(step.access, step.dtype, position(step.access, point));
      case Op::gather: return element(step.access, step.dtype, position(step.access, point, variable(in[0])));
      case Op::fill: return literal(step.attributes.as<FillValue>().value);
      case Op::iota:
        return fmt::format("({})({}L + {})", type_name(step.dtype), step.access.offset,
                           position(step.access, point).text());
      case Op::matmul: return "total";
      case Op::require:
        line("if (!{0}) {{\nif (CLAIM({1})) {{ {2}[0] = {3}; {2}[1] = {4}; }}\nhas_failed = true;\n}}", in[0], flag(),
             out_.buffer({options_.report_slot, 0}, DType::i64), step.attributes.as<Ordinal>().number + 1, in[1]);
        return fmt::format("{} ? {} : 0", in[0], in[1]);
      default: return expression(step.op, region.steps[step.operands.back()].dtype, step.dtype, in);
    }
  }

  void write_steps(const Region& region, const Point& point) {
    for (int index = 0; index < std::ssize(region.steps); ++index) {
      const Step& step = region.steps[index];
      if (step.reduced) {
        line("v{} = {};", index, combination(step.op, step.dtype, value_name(index), value_name(step.operands[0])));
      } else {
        const std::string text = value(region, step, point);
        line("const {} v{} = {};", type_name(step.dtype), index, text);
      }
    }
    write_stores(region, point, false);
  }

  void write_stores(const Region& region, const Point& point, bool reduced) {
    for (const auto& [step, access, index, adds] : region.stores) {
      if (region.steps[step].reduced == reduced)
        line("{} = v{};", element(access, region.steps[step].dtype, position(access, point)), step);
    }
  }

  /// The Target lets no step follow a reduction.
  void write(const Region& region) {
    const bool is_written_out = region.domain.elements() <= kMostPointsWrittenOut;
    for_each_point(region.domain, ~region.axes, is_written_out, Point(kMaxRank), [&](const Point& row) {
      for (int index = 0; index < std::ssize(region.steps); ++index) {
        const Step& step = region.steps[index];
        if (step.reduced)
          line("{} v{} = {};", type_name(step.dtype), index, literal(reduction_identity(step.op, step.dtype)));
      }
      for_each_point(region.domain, region.axes, is_written_out, row,
                     [&](const Point& point) { write_steps(region, point); });
      write_stores(region, row, true);
    });
  }

  void write(const Product& product) {
    const Shape& domain = product.epilogue.domain;
    const int last = domain.rank() - 1;
    const bool is_written_out =
        domain.elements() * product.depth <= 8 * kMostPointsWrittenOut && domain.elements() <= kMostPointsWrittenOut;
    for_each_point(domain, all_axes(domain.rank()), is_written_out, Point(kMaxRank), [&](const Point& point) {
      line("{} total = 0;", type_name(product.dtype));
      for_each_point({product.depth}, 1, is_written_out, Point(1), [&](const Point& depth) {
        std::array<std::string, 2> factors;
        std::string skips;
        for (const int operand : {0, 1}) {
          const Access& access = operand == 0 ? product.a : product.b;
          Point own = point;
          own[last - operand] = depth[0];
          factors[operand] = element(access, product.dtype, position(access, own));
          if (guards(product.guard, operand)) skips += fmt::format("{} == 0 ? total : ", factors[operand]);
        }
        line("total = {}{};", skips, multiply_add(product.dtype, factors[0], factors[1], "total"));
      });
      write_steps(product.epilogue, point);
    });
  }

  void write(const Scatter& scatter) {
    Access result = scatter.result;
    result.index_stride = std::exchange(result.strides[scatter.axis], 0);
    const bool is_written_out = scatter.domain.elements() <= kMostPointsWrittenOut;
    for_each_point(scatter.domain, all_axes(kMaxRank), is_written_out, Point(kMaxRank), [&](const Point& point) {
      line("const i64 to = {};", element(scatter.indices, DType::i64, position(scatter.indices, point)));
      const std::string total = element(result, scatter.dtype, position(result, point, variable("to")));
      const std::string update = element(scatter.updates, scatter.dtype, position(scatter.updates, point));
      line("{} = {};", total, scatter.adds ? combination(Op::sum, scatter.dtype, total, update) : update);
    });
  }

  void write(const PlanLoop& repeat) {
    const std::string step = new_name("step");
    std::vector<Place> places;
    for (const PlanLoop::Argument& argument : repeat.arguments) {
      Place& place = places.emplace_back(argument.access.slot < 0 ? Place() : places_[argument.access.slot]);
      place.bytes.constant += argument.access.offset;
      if (repeat.length != 1) place.bytes.add(variable(step), argument.step);
    }
    const std::string body = plan(*repeat.body, std::move(places));
    if (repeat.limit == Limit::condition) {
      has_condition_ = true;
      line("while (!has_failed && {}) {{\n{}}}", element(repeat.arguments[0].access, DType::boolean, {}), body);
      return;
    }
    const std::string count =
        repeat.limit == Limit::count ? element(repeat.count, DType::i64, {}) : fmt::format("{}L", repeat.length);
    if (repeat.reverse) {
      line("UNROLL(1)\nfor (i64 {0} = {1} - 1; {0} >= 0; --{0}) {{\n{2}}}", step, count, body);
    } else {
      line("UNROLL(1)\nfor (i64 {0} = 0; {0} < {1}; ++{0}) {{\n{2}}}", step, count, body);
    }
  }

  /// No dtype that a thread works on is larger.
  static constexpr int64_t kArenaWordBytes = 8;

  const CodeOptions& options_;
  Writer out_;
  int64_t examples_ = 0;
  int name_count_ = 0;
  bool has_condition_ = false;
  std::map<std::string, DType> own_dtypes_;
  // Of the Plan that is being written.
  std::vector<Place> places_;
  std::string text_;
};

}  // namespace

Routine generate_threads(const PlanLoop& repeat, const CodeOptions& options) {
  return ThreadWriter(options).run(repeat);
}

}  // namespace weft::detail::gpu
