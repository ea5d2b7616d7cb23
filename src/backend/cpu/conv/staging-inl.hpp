// Copies between an image and its staged form, and the pooling of that.

#if defined(WEFT_STAGING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_STAGING_INL
#undef WEFT_STAGING_INL
#else
#define WEFT_STAGING_INL
#endif

#include "backend/cpu/conv/window_kernels.hpp"
#include "backend/cpu/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

/// Calls `copy(image, staged, count)` for every run of every channel, a vector's worth at most. Channels are innermost:
/// they share a mask, and a load never waits for a masked store beside it.
template <class T, class Copy>
HWY_INLINE void for_each_piece(const Channels& channels, const StagedTile& tile, int64_t stride, int64_t piece,
                               Copy copy) {
  constexpr int64_t kTogether = 8;  // which the ways of L1 can hold, however far apart
  const Channels all = channels;
  for (int64_t first = 0; first < all.count; first += kTogether) {
    const int64_t together = std::min(kTogether, all.count - first);
    for (const RowCopy run : tile.runs) {
      const auto copy_all = [&](int64_t done, int64_t count) HWY_ATTR {
        T* image = reinterpret_cast<T*>(all.image) + first * all.image_size + run.image + done * stride;
        T* staged = reinterpret_cast<T*>(all.staged) + first * all.staged_size + run.staged + done;
        for (int64_t left = together; left > 0; --left, image += all.image_size, staged += all.staged_size) {
          copy(image, staged, count);
        }
      };
      int64_t done = 0;
      for (; done + piece <= run.count; done += piece) copy_all(done, piece);
      if (done < run.count) copy_all(done, run.count - done);
    }
  }
}

template <class T>
void stage(const Channels& channels, const StagedTile& tile, double padding) {
  if (tile.has_padding) {
    T* staged = reinterpret_cast<T*>(channels.staged);
    const int64_t size = channels.count * channels.staged_size;
    for (int64_t at = 0; at < size; at += kLanes<T>) store(splat(static_cast<T>(padding)), staged + at);
  }
  if (channels.stride == 1) {
    return for_each_piece<T>(channels, tile, 1, kLanes<T>, [](const T* from, T* to, int64_t count) HWY_ATTR {
      store_first(load_first(from, count), to, count);
    });
  }
#if HWY_TARGET != HWY_SCALAR
  if (channels.stride == 2) {
    return for_each_piece<T>(channels, tile, 2, kLanes<T> / 2, [](const T* from, T* to, int64_t count) HWY_ATTR {
      const Vector<T> both = load_first(from, 2 * count - 1);
      store_first(hn::ConcatEven(Tag<T>(), both, both), to, count);
    });
  }
#endif
  for_each_piece<T>(channels, tile, channels.stride, 1, [](const T* from, T* to, int64_t) HWY_ATTR { *to = *from; });
}

template <class T>
void unstage(const Channels& channels, const StagedTile& tile) {
  if (channels.stride == 1) {
    return for_each_piece<T>(channels, tile, 1, kLanes<T>, [](T* to, const T* from, int64_t count) HWY_ATTR {
      store_first(hn::Add(load_first(to, count), load(from)), to, count);
    });
  }
#if HWY_TARGET != HWY_SCALAR
  if (channels.stride == 2) {
    const auto halves = hn::ShiftRight<1>(hn::Iota(hn::RebindToUnsigned<Tag<T>>(), 0));
    const auto doubling = hn::IndicesFromVec(Tag<T>(), halves);
    return for_each_piece<T>(channels, tile, 2, kLanes<T> / 2, [&](T* to, const T* from, int64_t count) HWY_ATTR {
      const Vector<T> before = load_first(to, 2 * count - 1);
      store_first(hn::OddEven(before, hn::Add(before, hn::TableLookupLanes(load(from), doubling))), to, 2 * count - 1);
    });
  }
#endif
  for_each_piece<T>(channels, tile, channels.stride, 1, [](T* to, const T* from, int64_t) HWY_ATTR { *to += *from; });
}

/// Calls `body(staged position, response, lanes)` for each vector of positions.
template <class T, class Body>
HWY_INLINE void for_each_vector(const Pool& pool, Body body) {
  for (int64_t channel = 0; channel < pool.channels; ++channel) {
    T* response = reinterpret_cast<T*>(pool.response) + channel * pool.response_size;
    for (int64_t at = 0; at < pool.count; at += kLanes<T>) {
      body(channel * pool.staged_size + at, response + at, std::min(kLanes<T>, pool.count - at));
    }
  }
}

/// What `value(tap)` gives for the first of the largest keys, or for the last NaN.
template <class T, class Value>
HWY_INLINE Vector<T> at_largest(const Pool& pool, int64_t at, Value value) {
  const T* keys = reinterpret_cast<const T*>(pool.keys) + at;
  Vector<T> largest = load(keys + pool.offsets[0]);
  Vector<T> found = value(0);
  for (int64_t tap = 1; tap < std::ssize(pool.offsets); ++tap) {
    const Vector<T> key = load(keys + pool.offsets[tap]);
    const auto wins = hn::Or(hn::Gt(key, largest), hn::IsNaN(key));
    largest = hn::IfThenElse(wins, key, largest);
    found = hn::IfThenElse(wins, value(tap), found);
  }
  return found;
}

template <class T>
void max_pool(const Pool& given) {
  const Pool pool = given;
  for_each_vector<T>(pool, [&](int64_t at, T* response, int64_t lanes) HWY_ATTR {
    const T* keys = reinterpret_cast<const T*>(pool.keys) + at;
    Vector<T> largest = load(keys + pool.offsets[0]);
    for (const int64_t offset : pool.offsets.subspan(1)) largest = maximum(load(keys + offset), largest);
    store_first(largest, response, lanes);
  });
}

template <class T>
void pool_pick(const Pool& given) {
  const Pool pool = given;
  for_each_vector<T>(pool, [&](int64_t at, T* response, int64_t lanes) HWY_ATTR {
    const T* values = reinterpret_cast<const T*>(pool.values) + at;
    const auto value = [&](int64_t tap) HWY_ATTR { return load(values + pool.offsets[tap]); };
    store_first(at_largest<T>(pool, at, value), response, lanes);
  });
}

template <class T>
void pool_spread(const Pool& given) {
  const Pool pool = given;
  for_each_vector<T>(pool, [&](int64_t at, const T* response, int64_t lanes) HWY_ATTR {
    const auto number = [](int64_t tap) HWY_ATTR { return splat(static_cast<T>(tap)); };
    const Vector<T> winner = at_largest<T>(pool, at, number);
    const Vector<T> share = load_first(response, lanes);
    for (int64_t tap = 0; tap < std::ssize(pool.offsets); ++tap) {
      T* total = reinterpret_cast<T*>(pool.values) + at + pool.offsets[tap];
      store(hn::Add(load(total), hn::IfThenElseZero(hn::Eq(winner, number(tap)), share)), total);
    }
  });
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
