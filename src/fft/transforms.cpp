// A real signal of even length is read as a complex one of half the length, whose transform holds those of the even and
// the odd samples. One of odd length is copied into a complex one.

#include "fft/transforms.hpp"

#include "fft/plan.hpp"
#include "linalg/matrices.hpp"
#include "ops/building.hpp"
#include "tensor/compound.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/transform/custom.hpp"

namespace weft::detail::fourier {

namespace {

/// Kernels never write to an operand.
template <class T>
T* operand_of(const RoutineMemory& memory) {
  return reinterpret_cast<T*>(const_cast<std::byte*>(memory.operands[0]));
}

template <class T>
RoutineKernel complex_kernel(const Shape& shape, int axis, bool is_inverse, T scale) {
  using Complex = std::complex<T>;
  const int64_t length = shape[axis];
  const int64_t inner = extent(shape, ~all_axes(shape.rank() + axis + 1));
  const int64_t outer = extent(shape, all_axes(shape.rank() + axis));
  const auto plan = Plan<T>::find(length, std::max(inner, outer), false);
  const auto run = [=](const RoutineMemory& memory) {
    // The lanes take neighbouring sequences if there are enough of those, and otherwise the more numerous kind.
    const bool is_by_inner = inner >= std::min<int64_t>(outer, 16);
    for (int64_t i = 0; i < (is_by_inner ? outer : inner); ++i) {
      const auto lines = [&](Complex* data) {
        return is_by_inner ? Lines<T>{data + i * length * inner, inner, 1} : Lines<T>{data + i, inner, length * inner};
      };
      plan->run(lines(operand_of<Complex>(memory)), lines(reinterpret_cast<Complex*>(memory.results[0])),
                is_by_inner ? inner : outer, is_inverse, scale, reinterpret_cast<Complex*>(memory.scratch));
    }
  };
  return {plan->work_size() * int64_t{sizeof(Complex)}, run};
}

template <class T>
class RealKernel {
  using Complex = std::complex<T>;

 public:
  RealKernel(const Shape& signals, bool is_inverse, T scale)
      : length_(signals.back()),
        half_(length_ / 2),
        count_(signals.elements() / length_),
        is_even_(length_ % 2 == 0),
        is_inverse_(is_inverse),
        scale_(scale),
        plan_(Plan<T>::find(is_even_ ? half_ : length_, count_, is_even_)),
        spare_size_(round_up(plan_->group() * (is_even_ ? (is_inverse ? half_ : 0) : 2 * length_), 8)) {}

  int64_t scratch_bytes() const { return (spare_size_ + plan_->work_size()) * int64_t{sizeof(Complex)}; }

  void operator()(const RoutineMemory& memory) const {
    T* const signals = is_inverse_ ? reinterpret_cast<T*>(memory.results[0]) : operand_of<T>(memory);
    const Lines<T> spectra{is_inverse_ ? operand_of<Complex>(memory) : reinterpret_cast<Complex*>(memory.results[0]), 1,
                           half_ + 1};
    for (int64_t first = 0; first < count_; first += plan_->group()) {
      (this->*(is_even_ ? &RealKernel::run_even : &RealKernel::run_odd))(signals + first * length_, spectra.from(first),
                                                                         std::min(plan_->group(), count_ - first),
                                                                         reinterpret_cast<Complex*>(memory.scratch));
    }
  }

 private:
  void run_even(T* signals, Lines<T> spectra, int64_t count, Complex* spare) const {
    const Lines<T> pairs{reinterpret_cast<Complex*>(signals), 1, half_};
    if (!is_inverse_) plan_->run(pairs, spectra, count, false, scale_ / 2, spare + spare_size_);
    for (int64_t i = 0; i < count; ++i) {
      Complex* const x = spectra.from(i).data;
      if (is_inverse_) {
        spare[i * half_] = {x[0].real() + x[half_].real(), x[0].real() - x[half_].real()};
        mix_halves(x, spare + i * half_, -1);
      } else {
        x[half_] = 2 * (x[0].real() - x[0].imag());
        x[0] = 2 * (x[0].real() + x[0].imag());
        mix_halves(x, x, 1);
      }
    }
    if (is_inverse_) plan_->run({spare, 1, half_}, pairs, count, true, scale_, spare + spare_size_);
  }

  /// Terms k and `half_ - k` of the real signal's transform and of the complex one's give each other.
  void mix_halves(const Complex* from, Complex* to, T direction) const {
    const Complex* const roots = plan_->half_roots.data();
    for (int64_t k = 1, other = half_ - 1; k <= other; ++k, --other) {
      const Complex a = from[k];
      const Complex b = std::conj(from[other]);
      const Complex turned = times(a - b, Complex(roots[k].imag(), -direction * roots[k].real()));
      to[k] = a + b + turned;
      to[other] = std::conj(a + b - turned);
    }
  }

  void run_odd(T* signals, Lines<T> spectra, int64_t count, Complex* spare) const {
    const Lines<T> given{spare, 1, length_};
    const Lines<T> found = given.from(count);
    if (!is_inverse_) std::copy_n(signals, count * length_, given.data);
    for (int64_t i = 0; is_inverse_ && i < count; ++i) {
      Complex* const x = given.from(i).data;
      std::copy_n(spectra.from(i).data, half_ + 1, x);
      x[0].imag(0);
      for (int64_t k = 1; k <= half_; ++k) x[length_ - k] = std::conj(x[k]);
    }
    plan_->run(given, found, count, is_inverse_, scale_, spare + spare_size_);
    if (is_inverse_)
      std::transform(found.data, found.data + count * length_, signals, [](Complex z) { return z.real(); });
    for (int64_t i = 0; !is_inverse_ && i < count; ++i) {
      std::copy_n(found.from(i).data, half_ + 1, spectra.from(i).data);
      spectra.from(i).data->imag(0);
    }
  }

  int64_t length_;
  int64_t half_;
  int64_t count_;
  bool is_even_;
  bool is_inverse_;
  T scale_;
  std::shared_ptr<const Plan<T>> plan_;
  int64_t spare_size_;
};

/// `prepare(specs, scale)` gets the scale in the precision of `x`. `transposed` is the transpose of the transform.
Tensor apply_transform(std::string_view name, const Tensor& x, const Spec& result, int axis, double scale,
                       const auto& prepare, std::function<Tensor(const Tensor&)> transposed) {
  const auto in_precision = [=](const RoutineSpecs& specs) {
    return real_dtype(specs.operands[0].dtype) == DType::f64 ? prepare(specs, scale)
                                                             : prepare(specs, static_cast<float>(scale));
  };
  Tensor y = apply_routine(name, {.prepare = in_precision, .own_axes = -axis, .settings = {scale}}, {x}, {result})[0];
  if (!may_be_differentiated(x)) return y;
  const auto forward = [&](const Tensor& /*x*/) { return std::pair{y, std::tuple<>()}; };
  const auto backward = [transposed = std::move(transposed)](std::tuple<> /*nothing*/, const Tensor& dy) {
    return transposed(dy);
  };
  return custom_vjp(forward, OwnRule{backward})(x);
}

template <bool IsInverse>
constexpr auto kPrepareReal = []<class T>(const RoutineSpecs& specs, T scale) {
  const RealKernel<T> kernel((IsInverse ? specs.results : specs.operands)[0].shape, IsInverse, scale);
  return RoutineKernel{kernel.scratch_bytes(), kernel};
};

/// How often each term of `terms` occurs in the whole transform of a real signal: once or twice.
Tensor multiplicities(const Tensor& terms, int64_t length) {
  const Tensor k = iota({terms.size(-1)}, DType::i64, terms);
  return where(k == 0 || 2 * k == length, 1, 2).to(real_dtype(terms.dtype()));
}

}  // namespace

Tensor transform_complex(const Tensor& x, int axis, bool is_inverse, double scale) {
  const auto prepare = [=](const RoutineSpecs& specs, auto own_scale) {
    return complex_kernel(specs.operands[0].shape, axis, is_inverse, own_scale);
  };
  return apply_transform(is_inverse ? "fft::ifft" : "fft::fft", x, x.spec(), axis, scale, prepare,
                         [=](const Tensor& dy) { return transform_complex(dy, axis, !is_inverse, scale); });
}

Tensor transform_real(const Tensor& x, double scale) {
  const int64_t length = x.size(-1);
  const Spec result{with_size(x.shape(), x.rank() - 1, length / 2 + 1), result_type(x.dtype(), DType::c64)};
  return apply_transform("fft::rfft", x, result, -1, scale, kPrepareReal<false>, [=](const Tensor& dy) {
    return transform_to_real(dy * (1 / multiplicities(dy, length)), length, scale);
  });
}

Tensor transform_to_real(const Tensor& x, int64_t length, double scale) {
  const Spec result{with_size(x.shape(), x.rank() - 1, length), real_dtype(x.dtype())};
  return apply_transform("fft::irfft", x, result, -1, scale, kPrepareReal<true>, [=](const Tensor& dy) {
    const Tensor terms = transform_real(dy, scale);
    return terms * multiplicities(terms, length);
  });
}

}  // namespace weft::detail::fourier
