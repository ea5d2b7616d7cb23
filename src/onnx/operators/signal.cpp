// Fourier transforms and their windows. ONNX keeps the parts of a complex number on a last axis.

#include <cmath>
#include <numbers>

#include "onnx/operators/helpers.hpp"
#include "weft/fft/fft.hpp"
#include "weft/ops/complex.hpp"

namespace weft::detail::onnx {

namespace {

Tensor from_parts(const Tensor& x) {
  const Tensor parts = moveaxis(widened(x), -1, 0);
  return x.size(-1) == 1 ? parts[0] : make_complex(parts[0], parts[1]);
}

Tensor to_parts(const Tensor& z, DType dtype) { return stack({real(z), imag(z)}, -1).to(dtype); }

Tensor fourier_transform(const Call& c) {
  const Tensor x = c.ranked(0, 2, kMaxRank), z = from_parts(x);
  fft::Options options{
      .axis = checked_axis(c.has(2) ? c.known_integer(2) : c.integer("axis", c.opset() < 20 ? 1 : -2), x.rank())};
  if (c.has(1)) options.n = c.known_integer(1);
  if (c.flag("inverse") && c.flag("onesided")) return expand_dims(fft::irfft(z, options), -1).to(x.dtype());
  return to_parts((c.flag("inverse") ? fft::ifft : c.flag("onesided") ? fft::rfft : fft::fft)(z, options), x.dtype());
}

Tensor short_transforms(const Call& c) {
  const Tensor signal = from_parts(c.ranked(0, 3));
  const std::int64_t step = c.known_integer(1);
  const std::int64_t length = c.has(3) ? c.known_integer(3) : c.has(2) ? c[2].size() : signal.size(1);
  if (step < 1 || length < 1 || length > signal.size(1))
    fail("frames of {} at steps of {} do not fit a signal of {}.", length, step, signal.size(1));
  const Tensor starts = iota({(signal.size(1) - length) / step + 1, 1}, DType::i64, signal) * step;
  Tensor frames = take(signal, starts + iota({length}, DType::i64, signal), 1);
  if (c.has(2)) frames *= c[2];
  return to_parts((c.flag("onesided", true) ? fft::rfft : fft::fft)(frames, {}), c[0].dtype());
}

/// a0 - a1 cos(angle) + a2 cos(2 angle).
Tensor cosine_window(const Call& c, double a0, double a1, double a2) {
  const std::int64_t size = c.known_integer(0);
  const Tensor angles =
      arange(size, DType::f64) * (2 * std::numbers::pi) / (c.flag("periodic", true) ? size : size - 1);
  return (a0 - a1 * cos(angles) + a2 * cos(2 * angles)).to(c.dtype("output_datatype", DType::f32));
}

Tensor hamming_window(const Call& c) {
  const bool is_old = c.opset() < 29;
  return cosine_window(c, c.real("alpha", is_old ? 25.0 / 46 : 0.54), c.real("beta", is_old ? 21.0 / 46 : 0.46), 0);
}

}  // namespace

Operators signal_operators() {
  using C = const Call&;
  return {
      {"BlackmanWindow", +[](C c) { return cosine_window(c, 0.42, 0.5, 0.08); }, "output_datatype periodic"},
      {"DFT", fourier_transform, "axis inverse onesided"},
      {"HammingWindow", hamming_window, "alpha beta output_datatype periodic"},
      {"HannWindow", +[](C c) { return cosine_window(c, 0.5, 0.5, 0); }, "output_datatype periodic"},
      {"STFT", short_transforms, "onesided", "2"},
  };
}

}  // namespace weft::detail::onnx
