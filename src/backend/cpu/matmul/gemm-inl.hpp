// The inner kernels of the matrix product. A register tile of c is kTileRows by one panel. Elements of `a` are
// broadcast straight from memory through its strides, so a transposed `a` costs nothing.
#if defined(WEFT_GEMM_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_GEMM_INL
#undef WEFT_GEMM_INL
#else
#define WEFT_GEMM_INL
#endif

#include "backend/cpu/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

// Vectors are held in C arrays, because std::array would drop their attributes.

/// With 32 registers a tile takes 24 of them, and with 16 it takes 12.
inline constexpr int kTileVectors = HWY_TARGET == HWY_AVX3 || HWY_TARGET == WEFT_NEON ? 4 : 2;
template <class T>
inline constexpr int64_t kPanelWidth = kTileVectors * kLanes<T>;

template <class T>
T* elements(const Matrix& matrix) {
  return reinterpret_cast<T*>(matrix.data);
}

/// One register tile: `Rows` rows by `Vectors` vectors, of the last of which only `lanes` lanes count.
template <class T, int Rows, int Vectors, bool Fetches = false>
HWY_INLINE void multiply_tile(const Block& block, const Matrix& a, const T* b, int64_t row, int64_t column,
                              int64_t lanes) {
  if (block.lookahead != nullptr) block.lookahead->fetch(std::min<int64_t>(block.depth, 32));
  Vector<T> sums[Rows][Vectors];
  WEFT_UNROLL
  for (int i = 0; i < Rows; ++i) {
    WEFT_UNROLL
    for (int j = 0; j < Vectors; ++j) sums[i][j] = hn::Zero(Tag<T>());
  }
  const int64_t a_row = a.row_stride;
  const int64_t a_step = a.column_stride;
  const int64_t b_step = block.b.row_stride;
  const T* a_column = elements<T>(a);
  int64_t remaining = block.depth;
  const std::byte* next = Fetches ? *block.next : nullptr;
  const int64_t next_step = block.next_step;
  do {
    if constexpr (Fetches) __builtin_prefetch(next += next_step, 0, 2);
    Vector<T> right[Vectors];
    WEFT_UNROLL
    for (int j = 0; j < Vectors; ++j) right[j] = load(b + j * kLanes<T>);
    WEFT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      const Vector<T> left = splat(a_column[i * a_row]);
      WEFT_UNROLL
      for (int j = 0; j < Vectors; ++j) sums[i][j] = hn::MulAdd(left, right[j], sums[i][j]);
    }
    a_column += a_step;
    b += b_step;
  } while (--remaining > 0);
  if constexpr (Fetches) *block.next = next;

  const auto is_whole = [&](int j) { return j < Vectors - 1 || HWY_LIKELY(lanes == kLanes<T>); };
  if (block.addend.data != nullptr) {
    const T* from = elements<T>(block.addend) + row * block.addend.row_stride + column;
    WEFT_UNROLL
    for (int i = 0; i < Rows; ++i, from += block.addend.row_stride) {
      WEFT_UNROLL
      for (int j = 0; j < Vectors; ++j) {
        const T* at = from + j * kLanes<T>;
        sums[i][j] = hn::Add(sums[i][j], is_whole(j) ? load(at) : load_first(at, lanes));
      }
    }
  }
  const int64_t c_row = block.c.row_stride;
  T* to = elements<T>(block.c) + row * c_row + column;
  WEFT_UNROLL
  for (int i = 0; i < Rows; ++i, to += c_row) {
    WEFT_UNROLL
    for (int j = 0; j < Vectors; ++j) {
      is_whole(j) ? store(sums[i][j], to + j * kLanes<T>) : store_first(sums[i][j], to + j * kLanes<T>, lanes);
    }
  }
}

/// Asks for what the epilogue will read beside a tile, which then arrives while the tile is multiplied.
template <class T, int Rows>
HWY_INLINE void fetch_ahead(const Block& block, int64_t row, int64_t column) {
  for (const Matrix& stream : block.streams) {
    const T* from = elements<T>(stream) + row * stream.row_stride + column;
    for (int i = 0; i < Rows; ++i, from += stream.row_stride) {
      WEFT_UNROLL
      for (int64_t j = 0; j < kPanelWidth<T>; j += 64 / sizeof(T)) __builtin_prefetch(from + j, 0, 2);
    }
  }
}

/// `Rows` rows, from `row` on, by every whole panel.
template <class T, int Rows, bool Fetches>
HWY_NOINLINE void multiply_panels(const Block& block, const Matrix& a, int64_t row) {
  const T* b = elements<T>(block.b);
  for (int64_t column = 0; column + kPanelWidth<T> <= block.columns; column += kPanelWidth<T>) {
    fetch_ahead<T, Rows>(block, row, column);
    multiply_tile<T, Rows, kTileVectors, Fetches>(block, a, b, row, column, kLanes<T>);
    b += block.panel_stride;
  }
}

/// The last panel, which is not whole, for the rows [first, last). `a` starts at the first of them.
template <class T, int Rows, int Vectors>
HWY_NOINLINE void multiply_edge(const Block& block, Matrix a, int64_t first, int64_t last) {
  const int64_t panels = block.columns / kPanelWidth<T>;
  const int64_t column = panels * kPanelWidth<T>;
  const int64_t lanes = block.columns - column - (Vectors - 1) * kLanes<T>;
  const T* b = elements<T>(block.b) + panels * block.panel_stride;
  for (int64_t row = first; row < last; row += Rows, a.data += Rows * a.row_stride * int64_t{sizeof(T)}) {
    multiply_tile<T, Rows, Vectors>(block, a, b, row, column, lanes);
  }
}

template <class T, int Rows, int Vectors = kTileVectors>
HWY_INLINE void multiply_any_edge(const Block& block, const Matrix& a, int64_t first, int64_t last) {
  if (block.columns % kPanelWidth<T> > (Vectors - 1) * kLanes<T>) {
    multiply_edge<T, Rows, Vectors>(block, a, first, last);
  } else if constexpr (Vectors > 1) {
    multiply_any_edge<T, Rows, Vectors - 1>(block, a, first, last);
  }
}

template <class T, int Rows = kTileRows>
HWY_INLINE void multiply_rows(const Block& block, int64_t first, int64_t rows) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return multiply_rows<T, Rows - 1>(block, first, rows);
  }
  Matrix a = block.a;
  a.data += first * a.row_stride * static_cast<int64_t>(sizeof(T));
  if (block.a_buffer != nullptr) {
    for (int64_t k = 0; k < block.depth; ++k) {
      std::memcpy(block.a_buffer + k * Rows * sizeof(T), elements<T>(a) + k * a.column_stride, Rows * sizeof(T));
    }
    a = {block.a_buffer, 1, Rows};
  }
  if (block.next != nullptr) {
    multiply_panels<T, Rows, (Rows >= 4)>(block, a, first);
  } else if (block.columns >= kPanelWidth<T>) {
    multiply_panels<T, Rows, false>(block, a, first);
  }
  multiply_any_edge<T, Rows>(block, a, first, first + Rows);
}

template <class T>
void multiply(const Block& block) {
  int64_t first = 0;
  if (block.columns <= kPanelWidth<T> / 2 && block.rows >= kTallTileRows) {
    first = block.rows - block.rows % kTallTileRows;
    multiply_any_edge<T, kTallTileRows, kTileVectors / 2>(block, block.a, 0, first);
  }
  while (first < block.rows) {
    // A tile of one or two rows would wait on its own sums, so the last seven or eight rows are shared evenly.
    const int64_t left = block.rows - first;
    const int64_t rows = left == kTileRows + 1 || left == kTileRows + 2 ? 4 : std::min<int64_t>(left, kTileRows);
    multiply_rows<T>(block, first, rows);
    first += rows;
  }
}

#if HWY_TARGET != HWY_SCALAR
/// A vector whose 128-bit blocks come from addresses `stride` elements apart.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_blocks(D tag, const T* from, int64_t stride) {
  constexpr int64_t kBlocks = hn::MaxLanes(D()) * sizeof(T) / 16;
  if constexpr (kBlocks == 1) {
    return hn::LoadU(tag, from);
  } else {
    const hn::Half<D> half;
    return hn::Combine(tag, load_blocks(half, from + kBlocks / 2 * stride, stride), load_blocks(half, from, stride));
  }
}

/// Transposes 128 bits from each of a vector's worth of columns, which lie `stride` apart, into rows of a panel.
template <class T>
HWY_INLINE void transpose_blocks(const T* from, int64_t stride, T* to) {
  const Tag<T> tag;
  constexpr int kSide = 16 / sizeof(T);
  Vector<T> rows[kSide];
  WEFT_UNROLL
  for (int i = 0; i < kSide; ++i) rows[i] = load_blocks(tag, from + i * stride, kSide * stride);
  WEFT_UNROLL
  for (int round = 1; round < kSide; round *= 2) {
    Vector<T> mixed[kSide];
    WEFT_UNROLL
    for (int i = 0; i < kSide / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(tag, rows[i], rows[i + kSide / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(tag, rows[i], rows[i + kSide / 2]);
    }
    WEFT_UNROLL
    for (int i = 0; i < kSide; ++i) rows[i] = mixed[i];
  }
  WEFT_UNROLL
  for (int i = 0; i < kSide; ++i) store(rows[i], to + i * kPanelWidth<T>);
}
#endif

/// Packs one vector's worth of columns, or `lanes` of them.
template <class T>
HWY_INLINE void pack_strip(const T* from, int64_t row_stride, int64_t column_stride, int64_t depth, int64_t lanes,
                           T* to) {
  int64_t k = 0;
  if (column_stride == 1) {
    for (; k < depth; ++k) store(load_first(from + k * row_stride, lanes), to + k * kPanelWidth<T>);
  }
#if HWY_TARGET != HWY_SCALAR
  if (row_stride == 1 && lanes == kLanes<T>) {
    constexpr int64_t kSide = 16 / sizeof(T);
    for (; k + kSide <= depth; k += kSide) transpose_blocks(from + k, column_stride, to + k * kPanelWidth<T>);
  }
#endif
  for (; k < depth; ++k) {
    T* row = to + k * kPanelWidth<T>;
    store(hn::Zero(Tag<T>()), row);
    for (int64_t lane = 0; lane < lanes; ++lane) row[lane] = from[k * row_stride + lane * column_stride];
  }
}

template <class T>
void pack(const Matrix& b, int64_t depth, int64_t columns, std::byte* panels) {
  const T* from = elements<T>(b);
  T* to = reinterpret_cast<T*>(panels);
  const int64_t row_stride = b.row_stride;
  int64_t column = 0;
  if (b.column_stride == 1) {
    // A few rows at a time: the source is read in order, and each visit to a panel fills several cache lines.
    constexpr int64_t kRows = 8;
    column = columns - columns % kPanelWidth<T>;
    for (int64_t first = 0; first < depth; first += kRows) {
      const int64_t last = std::min(first + kRows, depth);
      for (int64_t panel = 0; panel < column; panel += kPanelWidth<T>) {
        for (int64_t k = first; k < last; ++k) {
          WEFT_UNROLL
          for (int64_t j = 0; j < kPanelWidth<T>; j += kLanes<T>) {
            store(load(from + k * row_stride + panel + j), to + panel * depth + k * kPanelWidth<T> + j);
          }
        }
      }
    }
  }
  for (; column < columns; column += kLanes<T>) {
    const int64_t within = column % kPanelWidth<T>;
    pack_strip(from + column * b.column_stride, row_stride, b.column_stride, depth,
               std::min(kLanes<T>, columns - column), to + (column - within) * depth + within);
  }
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
