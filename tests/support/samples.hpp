#pragma once

// Test inputs. They come from the standard library's generator, so they do not depend on weft::random.

#include <functional>
#include <optional>
#include <vector>

#include "weft/tensor/tensor.hpp"

namespace weft::test {

using Tensors = std::vector<Tensor>;
using Function = std::function<Tensor(const Tensor&)>;
using ManyToOne = std::function<Tensor(const Tensors&)>;
using ManyToMany = std::function<Tensors(const Tensors&)>;

inline constexpr std::initializer_list<DType> kFloatTypes{DType::f32, DType::f64};
inline constexpr std::initializer_list<DType> kHalfTypes{DType::f16, DType::bf16};
inline constexpr std::initializer_list<DType> kComplexTypes{DType::c64, DType::c128};
inline constexpr std::initializer_list<DType> kIntegerTypes{DType::i8, DType::i16, DType::i32, DType::i64,
                                                            DType::u8, DType::u16, DType::u32, DType::u64};

/// Values in [low, high). Imaginary parts are in [-1, 1).
struct Domain {
  double low = -2;
  double high = 2;
  /// Set where the values must have one dtype, as indices and masks do.
  std::optional<DType> dtype{};
};

inline constexpr Domain kPositive{0.25, 3};
inline constexpr Domain kMask{0, 2, DType::boolean};
/// Positions on an axis of length `size`, counted from either end.
constexpr Domain indices_into(std::int64_t size) {
  return {-static_cast<double>(size), static_cast<double>(size), DType::i64};
}

/// A contiguous CPU tensor of uniform values, the same for the same arguments on every platform.
Tensor sample(const Shape& shape, DType dtype = DType::f32, std::uint64_t seed = 0, const Domain& domain = {});

/// The same values in fresh, contiguous memory on the same device.
Tensor dense_copy(const Tensor& x);

/// Ways to lay the same values out in memory.
enum class Storage : std::uint8_t { row_major, column_major, spaced, padded_rows, reversed };
inline constexpr std::initializer_list<Storage> kStorages{Storage::row_major, Storage::column_major, Storage::spaced,
                                                          Storage::padded_rows, Storage::reversed};
Tensor stored_as(Storage storage, const Tensor& x);

/// The sum of Re y[i] cos(i + 1) + Im y[i] sin(i + 1) in row-major order. Unequal weights let a gradient show a
/// misplaced element.
Tensor weighted_sum(const Tensor& y);

}  // namespace weft::test
