// With the channels last, vectors are full however small the image is. A convolution of one tap is a product, whose
// epilogue takes the norm and the activation. A depthwise one and a pool are element-wise work on views of the image.
//
// Each value that has such a form also keeps its own, as a view of that. So any other op just reads the view.

#include "compiler/images/channels_last.hpp"

#include "compiler/images/winograd.hpp"
#include "ir/rewrite.hpp"

namespace weft::detail {

namespace images {

namespace {

/// Fewer would leave vectors mostly empty.
constexpr std::int64_t kLeastChannels = 8;
constexpr std::int64_t kMostTaps = 49;
/// One alone does not repay moving its image there and back.
constexpr std::int64_t kLeastConvolutions = 2;
/// Of an image that is unfolded for a product, over its size. Beyond that the direct kernel is faster.
constexpr std::int64_t kMostCopies = 16;
/// Of the copies of an image that a product reads.
constexpr std::int64_t kMostUnfoldedBytes = 128 << 20;
/// The rows of a product that repay rearranging its filter at each run.
constexpr std::int64_t kLeastRowsPerFilter = 128;

/// Of one image.
struct Sizes {
  std::int64_t batch, channels, height, width;

  Shape first() const { return {batch, channels, height, width}; }
  Shape last() const { return {batch, height, width, channels}; }
  std::int64_t pixels() const { return batch * height * width; }
  bool operator==(const Sizes&) const = default;
};

struct Image {
  /// With the elements of `sizes.last()`, and the channels as its last axis. The axes before may be split or joined.
  ValueId id = -1;
  Sizes sizes{};
};

/// Of an operand or the result of a window op.
Sizes sizes_in(const Shape& shape) {
  return {shape[0], shape[1] * shape[2], shape.rank() > 4 ? shape[-2] : 1, shape[-1]};
}

/// The axis of the channels, if `shape` is that of such an image: with any axes for the batch, and one or two lengths.
/// Otherwise -1.
int channel_axis(const Shape& shape, const Sizes& sizes) {
  for (const Shape& last : {Shape{sizes.channels, sizes.height, sizes.width}, Shape{sizes.channels, sizes.width}}) {
    const int first = shape.rank() - last.rank();
    if (first >= 0 && splice(shape, 0, first, {}) == last && extent(shape, all_axes(first)) == sizes.batch &&
        shape.elements() == sizes.first().elements()) {
      return first;
    }
  }
  return -1;
}

class Rearranger {
 public:
  Rearranger(const Program& program, const std::vector<bool>& is_fixed)
      : program_(program), is_fixed_(is_fixed), images_(program.code.size()) {}

  std::optional<Program> run() {
    Program result = rewritten(program_, [&](ValueId id, Instruction instruction, Program& out) {
      out_ = &out;
      const Image image = images_[id] = image_for(program_[id], instruction);
      if (image.id < 0) return out.add(std::move(instruction));
      return add_reshape(out, add_move(out, whole(image), 3, 1), instruction.spec.shape);
    });
    const bool has_changed = std::ranges::any_of(images_, [](const Image& image) { return image.id >= 0; });
    return has_changed ? std::optional(std::move(result)) : std::nullopt;
  }

 private:
  ValueId whole(const Image& image) { return add_reshape(*out_, image.id, image.sizes.last()); }

  /// Operand `index` as an image of these sizes, which it broadcasts to.
  ValueId operand(const Instruction& old, const Instruction& now, std::size_t index, const Sizes& sizes) {
    const Image& known = images_[old.operands[index]];
    if (known.id >= 0 && known.sizes == sizes) return whole(known);
    return add_move(*out_, add_reshape(*out_, now.operands[index], sizes.first()), 1, 3);
  }

  /// `old` is the instruction in the given Program, and `now` has its operands in the new one.
  Image image_for(const Instruction& old, const Instruction& now) {
    if (old.op == Op::reshape) return images_[old.operands[0]];
    if (kind_of(old.op) == OpKind::window && old.spec.shape.rank() <= kLeadingAxes + 2 &&
        old.spec.shape.elements() > 0 && program_[old.operands[0]].spec.shape.elements() > 0 &&
        is_floating(old.spec.dtype)) {
      return old.op == Op::conv_input ? transposed_convolution(old, now) : sliding(old, now);
    }
    const auto is_image = [&](ValueId id) { return images_[id].id >= 0; };
    const auto first = std::ranges::find_if(old.operands, is_image);
    if (first == old.operands.end()) return {};
    if (old.op == Op::concat) return joined(old, now, images_[*first].sizes);
    return kind_of(old.op) == OpKind::elementwise && old.op != Op::require ? elementwise(old, now, images_[*first])
                                                                           : Image();
  }

  /// `shape`, which broadcasts to `result`, as [batch, channels, height, width]. Empty unless `result` is an image.
  static std::optional<Shape> as_four_axes(Shape shape, const Shape& result, const Sizes& sizes) {
    while (shape.rank() < result.rank()) shape = splice(shape, 0, 0, {1});
    const int first = channel_axis(result, sizes);
    if (first < 0 || (extent(shape, all_axes(first)) != 1 && extent(shape, all_axes(first)) != sizes.batch))
      return std::nullopt;
    return Shape{extent(shape, all_axes(first)), shape[first], first + 3 == shape.rank() ? shape[-2] : 1, shape[-1]};
  }

  Image elementwise(const Instruction& old, Instruction now, const Image& like) {
    if (!as_four_axes({}, old.spec.shape, like.sizes)) return {};
    const Shape shape = (*out_)[like.id].spec.shape;
    for (std::size_t index = 0; index < now.operands.size(); ++index) {
      const Shape own =
          as_four_axes(program_[old.operands[index]].spec.shape, old.spec.shape, like.sizes).value_or(Shape());
      const Image& known = images_[old.operands[index]];
      ValueId x = known.id >= 0 && known.sizes == like.sizes
                      ? known.id
                      : operand(old, now, index, {own[0], own[1], own[2], own[3]});
      const bool is_by_channel = own.elements() == own[1] && own != like.sizes.first();
      if (!is_by_channel && own != like.sizes.first())
        x = out_->add({Op::broadcast, {like.sizes.last(), (*out_)[x].spec.dtype}, {x}});
      now.operands[index] = add_reshape(*out_, x, is_by_channel ? Shape{own[1]} : shape);
    }
    now.spec.shape = shape;
    return {out_->add(std::move(now)), like.sizes};
  }

  Image joined(const Instruction& old, const Instruction& now, Sizes sizes) {
    const int axis = old.attributes.axis();
    if (channel_axis(with_size(old.spec.shape, axis, sizes.channels), sizes) != axis) return {};
    std::vector<ValueId> parts;
    for (const ValueId part : old.operands) {
      sizes.channels = program_[part].spec.shape[axis];
      parts.push_back(operand(old, now, parts.size(), sizes));
    }
    sizes.channels = old.spec.shape[axis];
    return {add_concat(*out_, parts, 3), sizes};
  }

  Image sliding(const Instruction& old, const Instruction& now) {
    const Shape& shape = program_[old.operands[0]].spec.shape;
    Sizes in = sizes_in(shape), out = sizes_in(old.spec.shape);
    const auto& axes = old.attributes.as<WindowAxes>();
    const Window2d window{axes[1], axes[2], out.height, out.width};
    if (window.taps() > kMostTaps || !Taps::can_view(in.width, window)) return {};

    // A pool has each plane as an example.
    const Image& known = images_[old.operands[0]];
    const bool is_pool = in.channels * out.channels == 1;
    if (is_pool && (known.id < 0 || known.sizes.height != in.height || known.sizes.width != in.width ||
                    known.sizes.channels < kLeastChannels))
      return {};
    if (is_pool)
      std::tie(in, out.batch, out.channels) = std::tuple{known.sizes, known.sizes.batch, known.sizes.channels};
    if (is_pool || (shape[2] == 1 && old.spec.shape[2] == 1 && in.channels >= kLeastChannels)) {
      const Taps taps(*out_, operand(old, now, 0, in), window,
                      old.op == Op::conv ? 0 : -std::numeric_limits<double>::infinity());
      return {by_channel(taps, window, old.op == Op::conv ? now.operands[1] : -1), out};
    }
    return shape[1] == 1 ? dense(old, now, in, out, window) : Image();
  }

  /// A depthwise convolution, or without a filter the largest of each window.
  ValueId by_channel(const Taps& taps, const Window2d& window, ValueId filter) {
    Program& out = *out_;
    const auto combined = [&](Term a, Term b) {
      return filter < 0 ? maximum(a, b)
                        : Term(out, out.add({Op::add, out[b.id()].spec, {a.id(), b.id()}, Contractible()}));
    };
    ValueId weights = -1;
    if (filter >= 0) {
      weights = add_move(out, add_reshape(out, filter, {out[filter].spec.shape[0], window.taps()}), 0, 1);
      weights = out.add({Op::copy, out[weights].spec, {weights}});
    }
    Term total = 0;
    for (int column = 0; column < window.across.size; ++column) {
      Term line = 0;
      for (int row = 0; row < window.down.size; ++row) {
        Term x = taps.unmasked(row, column);
        if (filter >= 0) x = x * Term(out, add_slice(out, weights, 0, row * window.across.size + column, 1));
        line = row == 0 ? x : combined(line, x);
      }
      total = column == 0 ? taps.masked(line, column) : combined(total, taps.masked(line, column));
    }
    return total.id();
  }

  Image dense(const Instruction& old, const Instruction& now, const Sizes& in, const Sizes& out,
              const Window2d& window) {
    const auto repays = [&](std::int64_t rows) {
      return (!is_fixed_.empty() && is_fixed_[old.operands[1]]) || rows >= kLeastRowsPerFilter;
    };
    const auto fits = [&](std::int64_t copies) {
      return copies * out.pixels() * size_of(old.spec.dtype) <= kMostUnfoldedBytes;
    };
    const bool is_last = images_[old.operands[0]].id >= 0;
    const ValueId filter =
        add_reshape(*out_, now.operands[1], {out.channels, in.channels, window.down.size, window.across.size});
    const auto is_plain = [](const WindowAxis& axis) {
      return axis.size == 3 && axis.stride == 1 && axis.dilation == 1 && axis.before <= 2;
    };
    if (is_plain(window.down) && is_plain(window.across) && std::min(in.channels, out.channels) >= 2 * kLeastChannels &&
        old.spec.dtype == DType::f32 && repays(out.pixels() / 4) && fits(4 * (in.channels + out.channels))) {
      return {add_winograd(*out_, operand(old, now, 0, in), filter, window, now), out};
    }
    const bool is_one_tap = window.taps() == 1;
    if (out.channels < 2 * kLeastChannels && !(is_last && is_one_tap)) return {};
    const bool can_unfold = repays(out.pixels() / 2) && fits(window.taps() * in.channels) && window.down.size > 1 &&
                            window.taps() * out.pixels() <= kMostCopies * in.pixels();
    if (!is_one_tap && !can_unfold) return {};
    const std::int64_t depth = window.taps() * in.channels;
    const ValueId weights = add_reshape(*out_, add_transpose(*out_, filter, {2, 3, 1, 0}), {depth, out.channels});
    const ValueId x = operand(old, now, 0, in);
    const bool is_same = is_one_tap && in.height == out.height && in.width == out.width &&
                         window.down.stride * window.across.stride == 1;
    if (in.channels < kLeastChannels && !is_last && !is_same)
      return {add_product(*out_, unfolded_planes(now.operands[0], in, window), weights), out};
    std::vector parts{x};
    if (!is_same) {
      const Taps taps(*out_, x, window, 0);
      parts.clear();
      for (int tap = 0; tap < window.taps(); ++tap)
        parts.push_back(taps(tap / window.across.size, tap % window.across.size).id());
    }
    return {add_product(*out_, add_reshape(*out_, add_concat(*out_, parts, 3), {out.pixels(), depth}), weights), out};
  }

  /// As [pixels, taps channels], for an image with few channels that are not last. It is copied along its rows.
  ValueId unfolded_planes(ValueId image, const Sizes& in, const Window2d& window) {
    const ValueId planes = add_move(*out_, add_reshape(*out_, image, in.first()), 1, 0);
    const Taps taps(*out_, add_reshape(*out_, planes, {in.channels * in.batch, in.height, in.width, 1}), window, 0);
    std::vector<ValueId> parts;
    for (int tap = 0; tap < window.taps(); ++tap)
      parts.push_back(taps(tap / window.across.size, tap % window.across.size).id());
    const Shape shape{window.taps() * in.channels, in.batch * window.height * window.width};
    return add_move(*out_, add_reshape(*out_, add_concat(*out_, parts, 0), shape), 0, 1);
  }

  /// Only for windows that tile the result, in which each pixel gives one block.
  Image transposed_convolution(const Instruction& old, const Instruction& now) {
    const Sizes in = sizes_in(program_[old.operands[0]].spec.shape), out = sizes_in(old.spec.shape);
    const auto& [deep, down, across] = old.attributes.as<WindowAxes>();
    if (images_[old.operands[0]].id < 0 || out.channels < kLeastChannels) return {};
    const ValueId filter = add_reshape(*out_, now.operands[1], {in.channels, out.channels, down.size * across.size});
    const ValueId blocks = add_product(
        *out_, add_reshape(*out_, operand(old, now, 0, in), {in.pixels(), in.channels}),
        add_reshape(*out_, add_move(*out_, filter, 1, 2), {in.channels, out.channels * down.size * across.size}));
    return {add_move(*out_,
                     add_reshape(*out_, blocks, {in.batch, in.height, in.width, down.size, across.size, out.channels}),
                     3, 2),
            out};
  }

  const Program& program_;
  const std::vector<bool>& is_fixed_;
  std::vector<Image> images_;
  Program* out_ = nullptr;
};

/// The other window ops, which mostly come from gradients, would need their images moved back.
bool suits_channels_last(const Program& program, const Instruction& instruction) {
  if (instruction.op != Op::conv_input)
    return kind_of(instruction.op) != OpKind::window || instruction.op == Op::conv || instruction.op == Op::max_pool;
  const Shape &image = instruction.spec.shape, &response = program[instruction.operands[0]].spec.shape;
  for (int axis = -1; axis >= kLeadingAxes - image.rank(); --axis) {
    const WindowAxis& window = instruction.attributes.as<WindowAxes>()[kMaxWindowRank + axis];
    if (window != WindowAxis{window.size, window.size} || image[axis] != response[axis] * window.size) return false;
  }
  return image[1] == 1;
}

}  // namespace

}  // namespace images

std::optional<Program> put_channels_last(const Program& program, const Target& target,
                                         const std::vector<bool>& is_fixed) {
  const auto suits = [&](const Instruction& instruction) { return images::suits_channels_last(program, instruction); };
  if (!target.prefers_channels_last ||
      std::ranges::count(program.code, Op::conv, &Instruction::op) < images::kLeastConvolutions ||
      !std::ranges::all_of(program.code, suits))
    return std::nullopt;
  return images::Rearranger(program, is_fixed).run();
}

}  // namespace weft::detail
