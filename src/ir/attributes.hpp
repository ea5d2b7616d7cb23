#pragma once

// What an op needs besides its operands and the Spec of its result. The table in op.hpp gives each op's type.

#include <array>
#include <memory>
#include <variant>

#include "core/shapes.hpp"
#include "ir/window.hpp"
#include "weft/core/scalar.hpp"
#include "weft/core/spec.hpp"

namespace weft::detail {

using NoAttributes = std::monostate;

/// Which of a Program's inputs or constants, or which result of a compound op.
struct Ordinal {
  std::int64_t number;
  bool operator==(const Ordinal&) const = default;
};

struct FillValue {
  Scalar value;
  bool operator==(const FillValue&) const = default;
};

struct OneAxis {
  int axis;
  bool operator==(const OneAxis&) const = default;
};

struct ReducedAxes {
  AxisMask axes;
  /// Whether `vmap` made it, to steer a loop whose examples take different numbers of steps. A `max` then gives the
  /// loop's condition or its count, and a `min` the example that stands in for those that are done.
  bool steers_loop = false;
  bool operator==(const ReducedAxes&) const = default;
};

/// Axis i of the result is axis `order[i]` of the operand.
struct AxisOrder {
  std::array<std::uint8_t, kMaxRank> order{};
  bool operator==(const AxisOrder&) const = default;
};

/// Every `step`th position on `axis` from `start` on. The shorter of the operand and the result says how many.
struct SliceRange {
  int axis;
  std::int64_t start = 0;
  std::int64_t step = 1;
  bool operator==(const SliceRange&) const = default;
};

class CallSite;

/// The error that a failed `require` gives.
struct Check {
  /// A literal, in which {0} is the offending value and {1} is `limit`.
  const char* message;
  std::int64_t limit = 0;
  /// Where the traced function made it. Equal checks are one, wherever they were made.
  const CallSite* site = nullptr;
  bool operator==(const Check& other) const { return message == other.message && limit == other.limit; }
};

/// Which operands of a matrix product are guarded. A zero in a guarded operand adds nothing to its sums, even where it
/// meets an infinity or a NaN. So a cotangent of 0, or a weight that is masked out, does no harm.
enum class Guard : std::uint8_t { none, first, second, both };

constexpr bool guards(Guard guard, int operand) { return (static_cast<int>(guard) >> operand & 1) != 0; }
constexpr Guard guard_of(bool first, bool second) { return static_cast<Guard>((first ? 1 : 0) | (second ? 2 : 0)); }
/// For the product of the transposes.
constexpr Guard swapped(Guard guard) { return guard_of(guards(guard, 1), guards(guard, 0)); }

/// A well-known function that is written in simpler ops, such as softmax.
struct Composite {
  const char* name;      // a literal
  AxisMask axes = 0;     // that it works along
  double parameter = 0;  // a norm's epsilon, or the scale of attention's scores
  bool operator==(const Composite&) const = default;
};

/// What a compound op does. It never changes once an op has it.
struct Definition {
  virtual ~Definition() = default;

  std::string name;  // as the user knows it
  std::vector<Spec> results;
};

using SharedDefinition = std::shared_ptr<const Definition>;

// The last four are marks: an op that takes one may also be without it.

/// The root at the end of a norm, whose derivatives at 0 count as 0.
struct FlatAtZero {
  bool operator==(const FlatAtZero&) const = default;
};

/// A sum or a difference that a pass made, and that may round a product among its operands only once.
struct Contractible {
  bool operator==(const Contractible&) const = default;
};

/// A `where` whose condition is a dropout mask.
struct DropoutMask {
  bool operator==(const DropoutMask&) const = default;
};

/// A `where` whose condition almost never holds. Generated code assumes that it does not, and checks that afterwards.
struct Unlikely {
  bool operator==(const Unlikely&) const = default;
};

/// An `identity` that a derivative is taken with respect to.
struct VariableMark {
  std::int64_t number;
  std::int64_t family = 0;  // shared by the copies of one typed value
  bool operator==(const VariableMark&) const = default;
};

class Attributes {
  /// A window is twice as large as any other type here, and rare.
  struct BoxedWindow {
    std::shared_ptr<const WindowAxes> axes;
    bool operator==(const BoxedWindow& other) const { return *axes == *other.axes; }
  };
  using Any =
      std::variant<NoAttributes, Ordinal, FillValue, OneAxis, ReducedAxes, AxisOrder, SliceRange, BoxedWindow, Check,
                   Guard, Composite, SharedDefinition, FlatAtZero, Contractible, DropoutMask, Unlikely, VariableMark>;

 public:
  Attributes() = default;
  template <std::convertible_to<Any> T>
  Attributes(T attributes) : any_(std::move(attributes)) {}
  Attributes(const WindowAxes& window) : any_(BoxedWindow{std::make_shared<WindowAxes>(window)}) {}

  template <class T>
  bool has() const {
    return std::holds_alternative<std::conditional_t<std::same_as<T, WindowAxes>, BoxedWindow, T>>(any_);
  }
  template <class T>
  const T& as() const {
    if constexpr (std::same_as<T, WindowAxes>) {
      return *std::get<BoxedWindow>(any_).axes;
    } else {
      return std::get<T>(any_);
    }
  }
  template <class T>
    requires(!std::same_as<T, WindowAxes>)
  T& as() {
    return std::get<T>(any_);
  }
  decltype(auto) visit(const auto& visitor) const {
    return has<WindowAxes>() ? visitor(as<WindowAxes>()) : std::visit(visitor, any_);
  }

  /// Of a OneAxis or a SliceRange.
  int axis() const { return has<OneAxis>() ? as<OneAxis>().axis : as<SliceRange>().axis; }

  template <class T = Definition>
  const T& definition() const {
    return static_cast<const T&>(*as<SharedDefinition>());
  }

  bool operator==(const Attributes&) const = default;

 private:
  Any any_;
};

/// For tables in memory only.
std::size_t hash_of(const Attributes& attributes);

}  // namespace weft::detail
