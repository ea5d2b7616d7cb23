#include "support/recipe.hpp"

#include <numeric>

#include "weft/weft.hpp"

namespace weft::test {
namespace {

using In = const Tensors&;
using Unary = Tensor (*)(const Tensor&);
using Binary = Tensor (*)(const Operand&, const Operand&);
using Reduction = Tensor (*)(const Tensor&, const Axes&, ReduceOptions);

constexpr std::int64_t kMostElements = 40'000;
constexpr int kMostAxes = 5;
constexpr double kLargestValue = 1000;

/// The elements of the result, or none if the shapes do not broadcast.
std::optional<std::int64_t> broadcast_elements(const Shape& a, const Shape& b) {
  std::int64_t elements = 1;
  for (int back = 1; back <= std::max(a.rank(), b.rank()); ++back) {
    const std::int64_t left = back <= a.rank() ? a[-back] : 1;
    const std::int64_t right = back <= b.rank() ? b[-back] : 1;
    if (left != right && left != 1 && right != 1) return std::nullopt;
    elements *= std::max(left, right);
  }
  return elements;
}

/// Runs each step as it adds it, so it knows every shape and can drop a step whose values are wild.
/// Draws are made in statements of their own, because C++ leaves the order of arguments open.
class Builder {
 public:
  explicit Builder(std::mt19937_64& engine) : engine_(engine), dtype_(one_in(2) ? DType::f32 : DType::f64) {
    // A few sizes that recur make operands fit each other. Some are past a vector, and some past a tile.
    sizes_.push_back(choose<int>({1, 2, 3, 4, 5, 8}));
    sizes_.push_back(choose<int>({2, 3, 7, 10, 16, 17, 33}));
    sizes_.push_back(one_in(5) ? choose<int>({130, 256, 300, 1030, 4100}) : choose<int>({1, 4, 6, 19, 32, 67}));
    input(sample_like(draw_shape(1 + below(3)), {}));
  }

  Recipe build() {
    for (int count = 2 + below(one_in(3) ? 40 : 10); count > 0; --count) add_step();
    recipe_.outputs.push_back(last());
    for (int count = below(4); count > 0; --count) recipe_.outputs.push_back(below(last() + 1));
    recipe_.uses_float32 = std::ranges::count(values_, DType::f32, &Tensor::dtype) > 0;
    return recipe_;
  }

 private:
  int below(std::int64_t bound) { return static_cast<int>(engine_() % bound); }
  bool one_in(int count) { return below(count) == 0; }
  template <class T>
  T choose(std::initializer_list<T> options) {
    return options.begin()[below(std::ssize(options))];
  }
  int last() const { return static_cast<int>(values_.size()) - 1; }
  int draw_size() { return sizes_[below(3)]; }

  Shape draw_shape(int rank) {
    Shape shape;
    while (shape.rank() < rank) {
      const int size = draw_size();
      shape.push_back(shape.elements() * size <= kMostElements ? size : 1);
    }
    return shape;
  }

  Tensor sample_like(const Shape& shape, const Domain& domain) { return sample(shape, dtype_, engine_(), domain); }

  /// Adds a step and returns its position. A step with wild or too many values is dropped for `fallback`.
  int add(int fallback, ManyToOne compute, bool rounds = false) {
    Tensor value = compute(values_);
    if (value.size() > kMostElements) return fallback;
    if (!all(abs(value.to(DType::f64)) < kLargestValue).item<bool>()) return fallback;
    values_.push_back(std::move(value));
    recipe_.steps.push_back({std::move(compute), rounds});
    return last();
  }

  int input(const Tensor& value) {
    recipe_.inputs.push_back(one_in(4) ? stored_as(choose(kStorages), value) : value);
    values_.push_back(recipe_.inputs.back());
    recipe_.steps.emplace_back();
    return last();
  }

  /// A new input, or sometimes a captured or filled tensor.
  int source(const Shape& shape, const Domain& domain = {}) {
    Tensor value = sample_like(shape, domain);
    if (!one_in(4)) return input(value);
    if (!domain.dtype && one_in(2)) value = full(shape, choose<double>({0, 1, -1, 0.5}), dtype_);
    values_.push_back(value);
    recipe_.steps.push_back({[value](In v) { return value.to(v[0].device()); }});
    return last();
  }

  /// Recent values make long chains, and old ones make shared subexpressions.
  int pick() { return one_in(3) ? below(last() + 1) : last(); }

  int floating(int x) {
    if (is_floating(values_[x].dtype())) return x;
    return add(0, [x, dtype = dtype_](In v) { return v[x].to(dtype); });
  }

  /// An old value that `fits`, if a few tries find one, or else a new one.
  int reuse_or_source(const std::function<bool(const Tensor&)>& fits, const Shape& shape, const Domain& domain = {}) {
    for (int tries = below(8); tries > 0; --tries) {
      if (const int old = below(last() + 1); fits(values_[old])) return old;
    }
    return source(shape, domain);
  }

  /// A number-valued tensor that broadcasts with `x`.
  int partner(int x) {
    const Shape own = values_[x].shape();
    Shape shape;
    for (int axis = one_in(2) ? below(own.rank() + 1) : 0; axis < own.rank(); ++axis) {
      shape.push_back(one_in(4) ? 1 : own[axis]);
    }
    return reuse_or_source(
        [&](const Tensor& old) {
          return old.dtype() != DType::boolean &&
                 broadcast_elements(own, old.shape()).value_or(kMostElements + 1) <= kMostElements;
        },
        shape);
  }

  void add_step() {
    using Maker = void (Builder::*)(int);
    const auto maker = choose<Maker>({&Builder::unary,     &Builder::unary,       &Builder::binary, &Builder::binary,
                                      &Builder::binary,    &Builder::with_number, &Builder::select, &Builder::convert,
                                      &Builder::view,      &Builder::view,        &Builder::reduce, &Builder::reduce,
                                      &Builder::normalise, &Builder::product,     &Builder::join,   &Builder::gather,
                                      &Builder::loop,      &Builder::branch,      &Builder::repeat, &Builder::window,
                                      &Builder::scatter,   &Builder::shift,       &Builder::in_half});
    const int x = pick();
    (this->*maker)(one_in(4) && values_[x].dtype() != DType::boolean ? x : floating(x));
  }

  void unary(int x) {
    const auto op = choose<Unary>({negative,
                                   abs,
                                   square,
                                   sign,
                                   relu,
                                   relu,
                                   exp,
                                   expm1,
                                   sin,
                                   cos,
                                   tanh,
                                   tanh,
                                   erf,
                                   sigmoid,
                                   softplus,
                                   silu,
                                   gelu,
                                   elu,
                                   leaky_relu,
                                   stop_gradient<Tensor>,
                                   [](const Tensor& a) { return sqrt(square(a) + 0.5); },
                                   [](const Tensor& a) { return log(abs(a) + 0.5); },
                                   [](const Tensor& a) { return log1p(square(a)); }});
    add(x, [=, x = floating(x)](In v) { return op(v[x]); });
  }

  Binary draw_binary() {
    return choose<Binary>({weft::add, weft::add, subtract, multiply, multiply, mul_or_zero, maximum, minimum,
                           [](const Operand& a, const Operand& b) { return a / (abs(b * 1) + 1); }});
  }

  void binary(int x) {
    const Binary op = draw_binary();
    int y = partner(x);
    if (one_in(2)) std::swap(x, y);
    add(x, [=](In v) { return op(v[x], v[y]); }, true);
  }

  void with_number(int x) {
    const Binary op = choose<Binary>({weft::add, subtract, multiply, mul_or_zero, divide, maximum, pow});
    const auto number = choose<double>({0, 1, 1, -1, 2, 0.5, 3});
    const bool swapped = one_in(2);
    add(x, [=](In v) { return swapped ? op(number, v[x]) : op(v[x], number); }, true);
  }

  void select(int x) {
    const auto compare = choose<Binary>({less, less_equal, greater, greater_equal, equal, not_equal});
    const int y = partner(x);
    int mask = add(-1, [=](In v) { return compare(v[x], v[y]); });
    if (one_in(3)) mask = add(mask, [=](In v) { return !v[mask] || (v[x] > 1 && v[y] < 0); });
    if (one_in(5)) {
      const auto op = choose<Reduction>({any, all, sum});
      if (const int rank = values_[mask].rank(); rank > 0) reduce_with(op, mask);
      return;
    }
    const int other = partner(mask);
    const bool number = one_in(3);
    add(x, [=](In v) { return number ? where(v[mask], 0, v[x]) : where(v[mask], v[x], v[other]); });
  }

  void convert(int x) {
    const auto dtype = choose({DType::f32, DType::f64, DType::i32, DType::i64, DType::i8, DType::u8, DType::boolean});
    add(x, [=](In v) { return v[x].to(dtype); });
  }

  void view(int x) {
    const Shape shape = values_[x].shape();
    std::vector<int> order(shape.rank());
    std::iota(order.begin(), order.end(), 0);
    for (int i = 1; i < shape.rank(); ++i) std::swap(order[i], order[below(i + 1)]);

    const int kind = shape.empty() ? 0 : below(7);
    if (kind == 0 && shape.rank() < kMostAxes) {
      const int axis = below(shape.rank() + 1);
      const int size = draw_size();
      add(x, [=](In v) {
        const Tensor expanded = expand_dims(v[x], axis);
        Shape wider = expanded.shape();
        wider[axis] = size;
        return broadcast_to(expanded, wider);
      });
    } else if (kind <= 2) {
      add(x, [=](In v) { return permute_dims(v[x], order); });
    } else if (kind <= 4) {
      // Shuffled sizes, some of them merged.
      Shape target;
      for (const int axis : order) {
        if (target.empty() || one_in(2)) target.push_back(1);
        target[-1] *= shape[axis];
      }
      if (target.rank() < kMostAxes && one_in(3)) target.push_back(1);
      add(x, [=](In v) { return reshape(v[x], target); });
    } else {
      const int axis = order[0];
      const int start = one_in(2) ? 0 : below(shape[axis]);
      const int stop = start + 1 + below(2 * shape[axis]);
      const int step = choose({1, 1, 2, 3, -1, -2});
      add(x, [=](In v) {
        return step > 0 ? slice(v[x], axis, start, stop, step) : slice(v[x], axis, stop, -99'999, step);
      });
    }
  }

  void reduce_with(Reduction op, int x) {
    const int rank = values_[x].rank();
    const int mask = one_in(3) ? 1 << (rank - 1) : 1 + below((1 << rank) - 1);
    std::vector<int> axes;
    for (int axis = 0; axis < rank; ++axis) {
      if ((mask >> axis & 1) != 0) axes.push_back(axis);
    }
    const ReduceOptions options{.keepdims = one_in(2)};
    const int reduced = add(x, [=](In v) { return op(v[x], axes, options); }, true);
    // Using a reduction beside its own operand is what norms do, and what fuses into one region.
    if (options.keepdims && values_[x].dtype() != DType::boolean && one_in(2)) {
      add(x, [=, combine = draw_binary()](In v) { return combine(v[x], v[reduced]); }, true);
    }
  }

  void reduce(int x) {
    if (values_[x].rank() > 0) reduce_with(choose<Reduction>({sum, sum, mean, max, min}), x);
  }

  void normalise(int x) {
    x = floating(x);
    if (values_[x].rank() == 0) return;
    const auto op = choose<Tensor (*)(const Tensor&, std::int64_t)>(
        {softmax, log_softmax, [](const Tensor& a, std::int64_t axis) { return logsumexp(a, axis); },
         [](const Tensor& a, std::int64_t axis) { return argmax(a, axis); }});
    const int axis = one_in(2) ? -1 : below(values_[x].rank());
    add(x, [=](In v) { return op(v[x], axis); }, true);
  }

  void product(int x) {
    x = floating(x);
    const Shape shape = values_[x].shape();
    if (shape.empty()) return;
    // x W, x W^T, or W x.
    const int form = shape.rank() > 1 ? below(3) : below(2);
    const std::int64_t depth = shape[form == 2 ? -2 : -1];
    const std::int64_t width = draw_size();
    if (std::max(depth, shape.elements() / depth) * width > kMostElements) return;
    const int depth_axis = form == 0 ? -2 : -1;
    Shape fresh = form == 0 ? Shape{depth, width} : Shape{width, depth};
    if (shape.rank() == 3 && shape[0] * depth * width <= kMostElements && one_in(2)) {
      fresh = {shape[0], fresh[0], fresh[1]};
    }
    const int w = reuse_or_source(
        [&](const Tensor& old) {
          return is_floating(old.dtype()) && old.rank() == 2 && old.size(depth_axis) == depth &&
                 old.size() / depth * (shape.elements() / depth) <= kMostElements;
        },
        fresh, {-0.5, 0.5});
    const int result = add(
        x, [=](In v) { return form == 2 ? matmul(v[w], v[x]) : matmul(v[x], form == 0 ? v[w] : transpose(v[w])); },
        true);
    if (one_in(2)) {
      add(x, [=, bias = partner(result)](In v) { return v[result] + v[bias]; }, true);
      if (one_in(2)) unary(last());
    }
  }

  void join(int x) {
    Shape shape = values_[x].shape();
    if (shape.empty()) return;
    const int axis = below(shape.rank());
    shape[axis] = 1 + below(3);
    if (shape.elements() > kMostElements) return;
    const int y = reuse_or_source(
        [&](const Tensor& old) {
          Shape others = old.shape();
          if (others.rank() == shape.rank()) others[axis] = shape[axis];
          return others == shape && old.dtype() != DType::boolean;
        },
        shape);
    const bool twice = one_in(3);
    add(x, [=](In v) { return twice ? concat({v[y], v[x], v[y]}, axis) : concat({v[x], v[y]}, axis); });
  }

  void gather(int x) {
    Shape shape = values_[x].shape();
    if (shape.empty()) return;
    const int axis = below(shape.rank());
    const Domain positions = indices_into(shape[axis]);
    const int count = draw_size();
    if (shape.elements() / shape[axis] * count > kMostElements) return;
    shape[axis] = count;
    const bool along = one_in(2);
    const int indices = source(along ? shape : Shape{count}, positions);
    add(x, [=](In v) { return along ? take_along_axis(v[x], v[indices], axis) : take(v[x], v[indices], axis); });
  }

  void scatter(int x) {
    x = floating(x);
    Shape shape = values_[x].shape();
    if (shape.empty()) return;
    const int indices = source({draw_size()}, indices_into(shape[0]));
    shape[0] = values_[indices].size();
    if (shape.elements() > kMostElements) return;
    const int updates = source(shape);
    add(x, [=](In v) { return scatter_add(v[x], v[indices], v[updates].to(v[x].dtype())); }, true);
  }

  void shift(int x) {
    const Shape shape = values_[x].shape();
    if (shape.empty()) return;
    const int axis = below(shape.rank());
    const int by = below(5) - 2;
    std::vector<PadWidth> widths(shape.rank());
    widths[axis] = {below(3), below(3)};
    const bool rolls = one_in(2);
    add(x, [=](In v) { return rolls ? roll(v[x], {by}, {axis}) : pad(v[x], widths); });
  }

  /// The operands are on a coarse grid, so that no rounding before the step moves them, and the half type holds them.
  void in_half(int x) {
    const DType half = choose({DType::f16, DType::bf16});
    const Binary op = choose<Binary>({weft::add, subtract, multiply, maximum});
    const int y = partner(x = floating(x));
    add(
        x,
        [=](In v) {
          const auto coarse = [&](const Tensor& a) { return stop_gradient(round(a * 4) / 4).to(half); };
          return op(coarse(v[x]), coarse(v[y])).to(v[x].dtype()) * v[x];
        },
        true);
  }

  /// A convolution with the work that usually follows one, or a pooling.
  void window(int x) {
    x = floating(x);
    const Shape shape = values_[x].shape();
    if (shape.rank() < 3 || shape[1] > 33) return;
    const int stride = 1 + below(2);
    const int kind = below(4);
    if (kind == 0) {
      add(x, [=](In v) { return nn::max_pool(v[x], 2, {.stride = stride, .padding = 1}); });
      return;
    }
    const std::int64_t outputs = choose({1, 3, 8, 33});
    Shape filter = kind == 1 ? Shape{shape[1], outputs} : Shape{outputs, shape[1]};
    while (filter.rank() < shape.rank()) filter.push_back(1 + below(3));
    if (shape.elements() / shape[1] * outputs > kMostElements) return;
    const int w = source(filter, {-0.3, 0.3});
    const int result = add(
        x,
        [=](In v) {
          const Tensor weight = v[w].to(v[x].dtype());
          return kind == 1 ? nn::conv_transpose(v[x], weight, {.stride = stride})
                           : nn::conv(v[x], weight, {.stride = stride, .padding = 1});
        },
        true);
    if (one_in(3)) return;
    add(x, [=, other = partner(result)](In v) { return v[result] + v[other]; }, true);
    if (one_in(2)) unary(last());
  }

  void branch(int x) {
    const int y = floating(partner(x = floating(x)));
    const Binary op = draw_binary();
    const bool nests = one_in(3);
    add(
        x,
        [=](In v) {
          const auto otherwise = [&](const Tensor& a) { return a * 0.5 - v[y]; };
          const auto combine = [&](const Tensor& a) { return sin(op(a, v[y])); };
          const auto chosen = [&](const Tensor& a) {
            return nests ? cond(max(a) > 1, combine, otherwise, a) : combine(a);
          };
          // Without the margin, two equal sums would be told apart by their rounding.
          return cond(sum(v[x]) > sum(v[y]) + 0.37, chosen, otherwise, v[x]);
        },
        true);
  }

  /// A loop that runs until its values are small.
  void repeat(int x) {
    x = floating(x);
    add(
        x,
        [=](In v) {
          return while_loop([](const Tensor& a) { return max(abs(a)) > 0.7; },
                            [](const Tensor& a) { return 0.4 * a + 0.1 * sin(a); }, v[x], {.max_steps = 20});
        },
        true);
  }

  /// A scan whose carries are `x` and a reduction of it. A step updates one from the other in a few random ways, some
  /// of which mix its columns, and stacks both.
  void loop(int x) {
    x = floating(x);
    const Shape shape = values_[x].shape();
    constexpr std::int64_t kMostCarried = 2000;
    if (shape.empty() || shape.rank() > 3 || shape.elements() > kMostCarried || shape[-1] > 67) return;
    Shape scanned{2 + below(3)};
    for (const std::int64_t size : shape) scanned.push_back(size);
    const int signal = source(scanned);
    const std::int64_t hidden = choose({1, 3, 8});
    const int inward = source({1, hidden}, {-0.5, 0.5});
    const int outward = source({hidden, 1}, {-0.5, 0.5});
    const int mixer = source({shape[-1], shape[-1]}, {-0.2, 0.2});
    const auto summarise = choose<Reduction>({sum, mean, mean});
    const int axis = one_in(4) ? below(shape.rank()) : -1;
    const int form = below(16);
    const ScanOptions options{.reverse = one_in(3)};
    const int kept = below(4);
    add(
        x,
        [=](In v) {
          const auto step = [&](const std::pair<Tensor, Tensor>& carry, const Tensor& given) {
            const auto& [y, level] = carry;
            const Tensor power = tanh(summarise((form & 1) != 0 ? given * y : square(given), axis, {.keepdims = true}));
            const bool has_network = (form & 2) != 0 && axis == -1;
            const Tensor next_level =
                level - 0.5 * power + (has_network ? matmul(tanh(matmul(power, v[inward])), v[outward]) : sin(level));
            const Tensor scaled = given * next_level;
            const Tensor next =
                tanh(((form & 4) != 0 ? matmul(y, v[mixer]) : y) + ((form & 8) != 0 ? scaled : given * level));
            return std::pair{std::pair{next, next_level}, std::pair{scaled, level}};
          };
          // Two steps show which dtypes the carries take.
          const auto start = step({v[x], mean(v[x], axis, {.keepdims = true})}, v[signal][0]).first;
          const auto [carries, stacks] = scan(step, step(start, v[signal][1]).first, v[signal], options);
          return std::array{carries.first + carries.second, stacks.first, stacks.second,
                            stacks.first + carries.first}[kept];
        },
        true);
  }

  std::mt19937_64& engine_;
  DType dtype_;
  std::vector<int> sizes_;
  Recipe recipe_;
  Tensors values_;  // one per step
};

}  // namespace

Recipe draw_recipe(std::mt19937_64& engine) { return Builder(engine).build(); }

}  // namespace weft::test
