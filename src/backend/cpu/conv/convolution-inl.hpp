// The register tiles of convolution. Each is a matrix product in which one operand's rows lie at a table of offsets.

#if defined(WEFT_CONVOLUTION_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_CONVOLUTION_INL
#undef WEFT_CONVOLUTION_INL
#else
#define WEFT_CONVOLUTION_INL
#endif

#include "backend/cpu/conv/window_kernels.hpp"
#include "backend/cpu/matmul/gemm-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

template <int N>
using Count = std::integral_constant<int, N>;

/// Cuts `total` into parts of the sizes `Large`, `Small` and 1, and calls `f(first, Count<size>())` for each.
template <int Large, int Small, class F>
HWY_INLINE void in_parts(int64_t total, F f) {
  int64_t first = 0;
  for (; total - first >= Large && total - first != 2 * Small; first += Large) f(first, Count<Large>());
  if constexpr (Large == 2 * Small) {
    if (total - first == Large) return f(first, Count<Large>());
  }
  for (; total - first >= Small; first += Small) f(first, Count<Small>());
  for (; first < total; ++first) f(first, Count<1>());
}

/// `Rows` channels of the response by `Vectors` vectors of positions, from the position `at` on.
template <class T, int Rows, int Vectors>
HWY_NOINLINE void respond_tile(const Filter& filter, const Patch& patch, int64_t row, int64_t at) {
  Vector<T> sums[Rows][Vectors];
  WEFT_UNROLL
  for (int i = 0; i < Rows; ++i) {
    WEFT_UNROLL
    for (int j = 0; j < Vectors; ++j) sums[i][j] = hn::Zero(Tag<T>());
  }
  const int64_t row_stride = filter.row_stride;
  const T* weights = reinterpret_cast<const T*>(filter.weights) + row * row_stride;
  const T* staged = reinterpret_cast<const T*>(patch.staged) + at;
  const int64_t* offset = filter.offsets.data();
  const int64_t* const end = offset + filter.offsets.size();
  do {
    Vector<T> seen[Vectors];
    WEFT_UNROLL
    for (int j = 0; j < Vectors; ++j) seen[j] = load(staged + *offset + j * kLanes<T>);
    WEFT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      const Vector<T> weight = splat(weights[i * row_stride]);
      WEFT_UNROLL
      for (int j = 0; j < Vectors; ++j) sums[i][j] = hn::MulAdd(weight, seen[j], sums[i][j]);
    }
    ++weights;
  } while (++offset != end);

  const int64_t lanes = std::min(kLanes<T>, patch.count - at - (Vectors - 1) * kLanes<T>);
  const int64_t response_size = filter.response_size;
  T* to = reinterpret_cast<T*>(patch.response) + row * response_size + at;
  WEFT_UNROLL
  for (int i = 0; i < Rows; ++i, to += response_size) {
    WEFT_UNROLL
    for (int j = 0; j < Vectors; ++j) {
      const bool is_whole = j < Vectors - 1 || lanes == kLanes<T>;
      is_whole ? store(sums[i][j], to + j * kLanes<T>) : store_first(sums[i][j], to + j * kLanes<T>, lanes);
    }
  }
}

/// `Taps` taps by `Vectors` vectors of positions.
template <class T, int Taps, int Vectors>
HWY_NOINLINE void staged_tile(const Filter& filter, const Patch& patch, int64_t tap, int64_t at) {
  Vector<T> sums[Taps][Vectors];
  WEFT_UNROLL
  for (int i = 0; i < Taps; ++i) {
    WEFT_UNROLL
    for (int j = 0; j < Vectors; ++j) sums[i][j] = hn::Zero(Tag<T>());
  }
  const int64_t lanes = std::min(kLanes<T>, patch.count - at - (Vectors - 1) * kLanes<T>);
  const T* weights = reinterpret_cast<const T*>(filter.weights) + tap;
  const T* response = reinterpret_cast<const T*>(patch.response) + at;
  int64_t remaining = filter.rows;
  do {
    Vector<T> given[Vectors];
    WEFT_UNROLL
    for (int j = 0; j < Vectors; ++j) {
      given[j] = j < Vectors - 1 ? load(response + j * kLanes<T>) : load_first(response + j * kLanes<T>, lanes);
    }
    WEFT_UNROLL
    for (int i = 0; i < Taps; ++i) {
      const Vector<T> weight = splat(weights[i]);
      WEFT_UNROLL
      for (int j = 0; j < Vectors; ++j) sums[i][j] = hn::MulAdd(weight, given[j], sums[i][j]);
    }
    weights += filter.row_stride;
    response += filter.response_size;
  } while (--remaining > 0);

  const auto counts = hn::FirstN(Tag<T>(), lanes);
  T* staged = reinterpret_cast<T*>(patch.staged) + at;
  const int64_t* offsets = filter.offsets.data() + tap;
  WEFT_UNROLL
  for (int i = 0; i < Taps; ++i) {
    T* to = staged + offsets[i];
    WEFT_UNROLL
    for (int j = 0; j < Vectors; ++j, to += kLanes<T>) {
      store(hn::Add(load(to), j < Vectors - 1 ? sums[i][j] : hn::IfThenElseZero(counts, sums[i][j])), to);
    }
  }
}

/// `Rows` by `Taps` weights. Each is a dot product over all positions of all patches.
template <class T, int Rows, int Taps>
HWY_NOINLINE void weight_tile(const Filter& filter, std::span<const Patch> patches, int64_t row, int64_t tap) {
  Vector<T> sums[Rows][Taps];
  int64_t offsets[Taps];
  WEFT_UNROLL
  for (int j = 0; j < Taps; ++j) {
    offsets[j] = filter.offsets[tap + j];
    WEFT_UNROLL
    for (int i = 0; i < Rows; ++i) sums[i][j] = hn::Zero(Tag<T>());
  }
  const int64_t response_size = filter.response_size;
  for (const Patch& patch : patches) {
    const T* staged = reinterpret_cast<const T*>(patch.staged);
    const T* response = reinterpret_cast<const T*>(patch.response) + row * response_size;
    const auto add = [&](auto read) HWY_ATTR {
      Vector<T> given[Rows];
      WEFT_UNROLL
      for (int i = 0; i < Rows; ++i) given[i] = read(response + i * response_size);
      WEFT_UNROLL
      for (int j = 0; j < Taps; ++j) {
        const Vector<T> seen = read(staged + offsets[j]);
        WEFT_UNROLL
        for (int i = 0; i < Rows; ++i) sums[i][j] = hn::MulAdd(given[i], seen, sums[i][j]);
      }
    };
    int64_t left = patch.count;
    for (; left >= kLanes<T>; left -= kLanes<T>, staged += kLanes<T>, response += kLanes<T>) {
      add([](const T* from) HWY_ATTR { return load(from); });
    }
    if (left > 0) add([left](const T* from) HWY_ATTR { return load_first(from, left); });
  }
  WEFT_UNROLL
  for (int i = 0; i < Rows; ++i) {
    T* weights = reinterpret_cast<T*>(filter.weights) + (row + i) * filter.row_stride + tap;
    WEFT_UNROLL
    for (int j = 0; j < Taps; ++j) weights[j] += hn::GetLane(hn::SumOfLanes(Tag<T>(), sums[i][j]));
  }
}

template <class T>
void respond(const Filter& filter, const Patch& patch) {
  in_parts<kTileVectors, kTileVectors / 2>(ceil_div(patch.count, kLanes<T>), [&](int64_t vector, auto vectors) {
    in_parts<kTileRows, 4>(filter.rows, [&](int64_t row, auto rows) {
      respond_tile<T, rows, decltype(vectors)::value>(filter, patch, row, vector * kLanes<T>);
    });
  });
}

template <class T>
void add_to_staged(const Filter& filter, const Patch& patch) {
  in_parts<kTileVectors, kTileVectors / 2>(ceil_div(patch.count, kLanes<T>), [&](int64_t vector, auto vectors) {
    in_parts<kTileRows, 4>(std::ssize(filter.offsets), [&](int64_t tap, auto taps) {
      staged_tile<T, taps, decltype(vectors)::value>(filter, patch, tap, vector * kLanes<T>);
    });
  });
}

template <class T>
void add_to_weights(const Filter& filter, std::span<const Patch> patches) {
  in_parts<kTileRows, 3>(std::ssize(filter.offsets), [&](int64_t tap, auto taps) {
    in_parts<kTileVectors, kTileVectors / 2>(filter.rows, [&](int64_t row, auto rows) {
      weight_tile<T, rows, decltype(taps)::value>(filter, patches, row, tap);
    });
  });
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
