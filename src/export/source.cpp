#include "export/source.hpp"

#include <cmath>

#include "backend/eager.hpp"
#include "backend/plan_summary.hpp"
#include "codegen/c_support.hpp"
#include "compiler/compile.hpp"
#include "compiler/passes/partial.hpp"
#include "ops/building.hpp"
#include "portable/lower.hpp"
#include "runtime/ahead.hpp"
#include "transform/trace.hpp"

namespace weft::detail::c99 {

namespace {

/// Small axes are unrolled as for scalar machine code. Every temporary keeps a slot of its own, to be placed here.
constexpr Target kPortableC{.max_fused_row = 0,
                            .packs_weights = false,
                            .most_own_bytes = INT64_MAX,
                            .generated_vector_bytes = 16,
                            .reads_pieces = false};

/// The dtype that has the same C type.
DType stored_as(DType dtype) { return dtype == DType::boolean ? DType::u8 : is_half(dtype) ? DType::u16 : dtype; }

void require_countable(std::int64_t elements) {
  // Positions are int32, and a tile's may pass the end.
  if (elements > 1 << 30) fail("it has {} elements in one array, and the limit is 2^30", elements);
}

std::string number_text(Scalar value) {
  if (is_half(value.dtype())) value = Scalar::from_bytes(DType::u16, value.bytes());
  if (value.dtype() == DType::u64) return fmt::format("{}U", value.as<std::uint64_t>());
  if (!is_floating(value.dtype()))
    return value.as<std::int64_t>() == INT64_MIN ? "INT64_MIN" : std::to_string(value.as<std::int64_t>());
  const auto x = value.as<double>();
  if (!std::isfinite(x)) return x > 0 ? "INFINITY" : x < 0 ? "-INFINITY" : "NAN";
  const std::string digits = value.dtype() == DType::f32 ? fmt::to_string(value.as<float>()) : fmt::to_string(x);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0" : "") +
         (value.dtype() == DType::f32 ? "f" : "");
}

Array row_major(const Tensor& x) { return host_values("a weight", x); }

/// The start of a view's buffer, as far as the view reaches. Kernels read a Plan's constants through their layouts.
Tensor memory_of(const Array& view) {
  std::int64_t last = view.layout.offset;
  for (int axis = 0; axis < view.spec.shape.rank(); ++axis)
    last += std::max<std::int64_t>(view.layout.strides[axis], 0) * (view.spec.shape[axis] - 1);
  return wrap(Array{{{view.bytes() > 0 ? last + 1 : 0}, view.spec.dtype}, {{1}}, view.buffer});
}

/// For each value, the name of the first weight that it is made from.
std::vector<std::string> origins_of(const Program& program, const std::vector<std::string>& names) {
  std::vector<std::string> origins = names;
  for (ValueId id = program.input_count; id < program.size(); ++id) {
    const std::vector<ValueId>& operands = program[id].operands;
    const auto first = std::ranges::find_if(operands, [&](ValueId x) { return !origins[x].empty(); });
    origins.push_back(first == operands.end() ? "" : origins[*first]);
  }
  return origins;
}

}  // namespace

/// Writes the calls of a Plan's kernels, and of those in its loops, into one function.
class SourceFile::PlanWriter {
 public:
  /// The memory behind a slot.
  struct Place {
    /// A constant has none until a kernel reads it.
    std::string pointer{};
    Tensor constant{};
    std::string origin{};
    /// Of a temporary that is alive, in elements.
    std::int64_t offset = -1, size = 0;
    DType dtype{};
  };

  PlanWriter(SourceFile& file, Text& out, const Plan& plan, std::vector<Place> places, int depth)
      : file_(file), out_(out), plan_(plan), places_(std::move(places)), depth_(depth) {
    places_.resize(plan.first_constant_slot());
    for (const Array& constant : plan.constants) places_.push_back({.constant = memory_of(constant)});
    places_.resize(plan.arena_slot() + 1 + plan.own_bytes.size());
  }

  void run() {
    std::vector<std::size_t> last_use(places_.size());
    for (std::size_t index = 0; index < plan_.kernels.size(); ++index)
      for_each_access(plan_.kernels[index], [&](const Access& access, bool) { last_use[access.slot] = index; });
    for (std::size_t index = 0; index < plan_.kernels.size(); ++index) {
      const Kernel& kernel = plan_.kernels[index];
      std::holds_alternative<PlanLoop>(kernel) ? write_loop(std::get<PlanLoop>(kernel)) : write_call(kernel);
      for_each_access(kernel, [&](const Access& access, bool) {
        if (access.slot > plan_.arena_slot() && last_use[access.slot] == index) release(file_, places_[access.slot]);
      });
    }
  }

  static Place reserve(SourceFile& file, DType dtype, std::int64_t size) {
    const std::int64_t offset = file.arenas_[stored_as(dtype)].allocate(size);
    require_countable(offset + size);
    return {.pointer = plus(fmt::format("workspace->{}", type_name(dtype)), offset),
            .offset = offset,
            .size = size,
            .dtype = dtype};
  }
  static void release(SourceFile& file, Place& place) {
    if (place.offset >= 0) file.arenas_[stored_as(place.dtype)].free(std::exchange(place.offset, -1), place.size);
  }

 private:
  static std::string plus(const std::string& pointer, std::int64_t count, const std::string& factor = "") {
    return count == 0 ? pointer : fmt::format("{} {} {}{}", pointer, count < 0 ? '-' : '+', factor, std::abs(count));
  }

  const std::string& pointer(int slot, DType dtype) {
    Place& place = places_[slot];
    if (place.pointer.empty() && place.constant.defined())
      place.pointer = file_.add_constant(place.constant, place.origin);
    if (place.pointer.empty())
      place = reserve(file_, dtype, plan_.own_bytes[slot - plan_.arena_slot() - 1] / size_of(dtype));
    return place.pointer;
  }

  void write_call(const Kernel& kernel) {
    const KernelWriter writer(kernel);
    // C99 promises only 127 parameters. A kernel with many finds its constants and temporaries by itself.
    const bool has_many = writer.parameters().size() > 12;
    std::vector<std::string> parameters, arguments;
    std::map<std::string, std::string, std::less<>> places;
    bool uses_workspace = false;
    for (const auto& [slot, dtype, is_written, name] : writer.parameters()) {
      const std::string& place = pointer(slot, dtype);
      if (has_many && !place.starts_with("input") && !place.starts_with("output") &&
          place.find("step") == std::string::npos) {
        places[name] = place.find(' ') == std::string::npos ? place : fmt::format("({})", place);
        uses_workspace = uses_workspace || place.starts_with("workspace");
        continue;
      }
      parameters.push_back(fmt::format("{}{}* restrict {}", is_written ? "" : "const ", type_name(dtype), name));
      arguments.push_back(place);
    }
    if (uses_workspace) {
      parameters.push_back(file_.name_ + "_workspace* workspace");
      arguments.emplace_back("workspace");
    }
    const std::string block = c::with_words(writer.block(), [&](std::string_view word) {
      const auto found = places.find(word);
      return found != places.end() ? found->second : std::string(word);
    });
    const std::string definition = fmt::format("({}) {}", parameters.empty() ? "void" : listed(parameters), block);
    const std::string call =
        fmt::format("{}({})", file_.add_kernel(kernel, writer.can_fail(), definition), listed(arguments));
    writer.can_fail() ? out_.line("if ((status = {}) != 0) return status;", call) : out_.line("{};", call);
  }

  void write_loop(const PlanLoop& loop) {
    const std::string step = fmt::format("step{}", depth_);
    const auto start_of = [&](const Access& access, DType dtype) {
      return plus(pointer(access.slot, dtype), access.offset / size_of(dtype));
    };
    std::vector<Place> places;
    for (const auto& [access, bytes_per_step, is_written, bytes, dtype] : loop.arguments) {
      const std::int64_t stride = loop.length == 1 ? 0 : bytes_per_step / size_of(dtype);
      places.push_back({access.slot < 0 ? "" : plus(start_of(access, dtype), stride, step + " * ")});
    }
    const std::string count = loop.limit == Limit::count ? fmt::format("(i32)*({})", start_of(loop.count, DType::i64))
                                                         : std::to_string(loop.length);
    if (loop.limit == Limit::condition) {
      out_.line("while (*({})) {{", places[0].pointer);
    } else {
      require_countable(loop.length);
      loop.reverse ? out_.line("for (i32 {0} = {1} - 1; {0} >= 0; --{0}) {{", step, count)
                   : out_.line("for (i32 {0} = 0; {0} < {1}; ++{0}) {{", step, count);
    }
    PlanWriter(file_, out_, *loop.body, std::move(places), depth_ + 1).run();
    out_.close();
  }

  SourceFile& file_;
  Text& out_;
  const Plan& plan_;
  std::vector<Place> places_;
  int depth_;
};

std::string_view element_type(DType dtype) {
  constexpr std::array kNames{"uint8_t",  "int8_t",   "int16_t",  "int32_t", "int64_t", "uint8_t",
                              "uint16_t", "uint32_t", "uint64_t", "float",   "double"};
  return kNames[static_cast<std::size_t>(stored_as(real_dtype(dtype)))];
}

std::string SourceFile::add_function(const char* caller, const Program& program, const NamedLeaves& weights) {
  // What depends on the weights alone is computed now. A host op may be part of that.
  const auto [preparation, rest] = evaluate_partially({program}, static_cast<int>(weights.leaves.size()), kPortableC);
  refuse_host_ops(caller, rest[0]);
  Leaves given;
  for (const Tensor& weight : weights.leaves) given.push_back(wrap(row_major(weight)));
  const std::vector<std::string> origins = origins_of(preparation, weights.paths);
  std::vector<PlanWriter::Place> places;
  for (const Tensor& fixed : replay(preparation, given))
    places.push_back({.constant = portable::in_pairs(fixed), .origin = origins[preparation.outputs[places.size()]]});

  Program real = portable::lowered(rest[0]);
  for (Array& constant : real.constants) constant = copy_of(constant);
  for (const Instruction& instruction : real.code) require_countable(instruction.spec.shape.elements());
  const Plan plan = compile(real, {.first_check = static_cast<int>(checks_.size())}, kPortableC);
  checks_.insert(checks_.end(), plan.checks.begin(), plan.checks.end());

  // An output is written in place only when nothing can fail, and no input that may be the same memory will be read.
  const int first_input = static_cast<int>(places.size());
  std::vector<int> first_write(plan.first_constant_slot(), INT_MAX);
  std::map<DType, int> safe_from;
  for (int index = 0; index < std::ssize(plan.kernels); ++index) {
    for_each_access(plan.kernels[index], [&](const Access& access, bool is_write) {
      if (access.slot < first_input || access.slot >= plan.first_constant_slot()) return;
      if (is_write) first_write[access.slot] = std::min(first_write[access.slot], index);
      if (access.slot < plan.input_count) safe_from[stored_as(real[access.slot].spec.dtype)] = index + 1;
    });
  }
  for (int slot = first_input; slot < plan.input_count; ++slot)
    places.push_back({fmt::format("input{}", slot - first_input)});
  for (int slot = plan.input_count; const auto& [shape, dtype, device] : plan.outputs) {
    const bool is_safe = first_write[slot] >= std::max(safe_from[stored_as(dtype)], plan.checked_after);
    places.push_back(is_safe ? PlanWriter::Place{fmt::format("output{}", slot - plan.input_count)}
                             : PlanWriter::reserve(*this, dtype, shape.elements()));
    ++slot;
  }

  Text calls, out;
  PlanWriter(*this, calls, plan, places, 0).run();
  for (int number = 0; PlanWriter::Place & place : std::span(places).subspan(plan.input_count)) {
    if (place.offset >= 0)
      calls.line("memcpy(output{}, {}, {} * sizeof({}));", number, place.pointer, place.size, type_name(place.dtype));
    PlanWriter::release(*this, place);
    ++number;
  }
  std::vector<std::string> unused{"workspace"};
  for (int slot = first_input; slot < plan.input_count; ++slot)
    unused.push_back(fmt::format("input{}", slot - first_input));
  for (std::size_t number = 0; number < plan.outputs.size(); ++number)
    unused.push_back(fmt::format("output{}", number));
  c::with_words(calls.str(), [&](std::string_view word) { return std::erase(unused, word), std::string(); });
  for (const std::string& name : unused) out.line("(void){};", name);
  if (calls.str().find("(status = ") != std::string::npos) out.line("int status;");
  return laid_out(fmt::format("{{{}{}return 0;}}", out.str(), calls.str()));
}

std::string SourceFile::add_constant(const Tensor& value, const std::string& origin) {
  const Array array = row_major(value);
  const auto number = [&](std::size_t index) {
    return number_text(Scalar::from_bytes(value.dtype(), array.data() + index * size_of(value.dtype())));
  };
  const std::string text = fmt::format("[{}] = {}", value.size(), initialiser(value.size(), number));
  std::string& name = known_[fmt::format("{}{}", type_name(value.dtype()), text)];
  if (!name.empty()) return name;
  name = fmt::format("{}{}", origin.empty() ? "constant" : "weights", known_.size());
  constants_ += fmt::format("/* {}{} */\nstatic const {} {}{};\n\n", value.spec(),
                            origin.empty() ? "" : ", from " + harmless(origin), type_name(value.dtype()), name, text);
  return name;
}

std::string SourceFile::add_kernel(const Kernel& kernel, bool can_fail, const std::string& definition) {
  std::string& name = known_[definition];
  if (!name.empty()) return name;
  const std::string summary = describe(kernel);
  name = fmt::format("{}{}", identifier(summary.substr(0, summary.find_first_of(" ,"))), known_.size());
  kernels_ += fmt::format("/* {} */\nstatic {} {}{}\n", harmless(summary), can_fail ? "int" : "void", name, definition);
  return name;
}

std::string SourceFile::definitions(std::string_view functions) const {
  std::string types;
  for (const auto& [text, name] : known_) types.append(text, 0, text.find('[')) += ' ';
  return prelude_for(fmt::format("{} {} {}", types, kernels_, functions)) + constants_ + kernels_;
}

std::string SourceFile::workspace_type() const {
  std::string fields;
  for (const int bytes : {8, 4, 2, 1}) {
    for (const auto& [dtype, arena] : arenas_) {
      if (size_of(dtype) == bytes)
        fields += fmt::format("  {} {}[{}];\n", element_type(dtype), type_name(dtype), arena.size());
    }
  }
  return fmt::format("typedef struct {0}_workspace {{\n{1}}} {0}_workspace;\n", name_,
                     fields.empty() ? "  char unused;\n" : fields);
}

std::int64_t SourceFile::workspace_bytes() const {
  std::int64_t bytes = 0, alignment = 1;
  for (const auto& [dtype, arena] : arenas_) {
    bytes += arena.size() * size_of(dtype);
    alignment = std::max<std::int64_t>(alignment, size_of(dtype));
  }
  return std::max<std::int64_t>(round_up(bytes, alignment), 1);
}

}  // namespace weft::detail::c99
