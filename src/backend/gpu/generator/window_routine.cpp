// Convolution and pooling, computed directly. Each element of the result has one owner, so no sum needs atomics.
//
// In the text, p0 to p5 are the position of that element. On the window's axis `a`, k`a` is a tap, i`a` a position in
// the image, and o`a` one in the response.

#include "backend/gpu/generator/writer.hpp"

namespace weft::detail::gpu {

namespace {

class WindowWriter {
 public:
  WindowWriter(const SlidingWindow& sliding, const CodeOptions& options)
      : sliding_(sliding),
        out_(options),
        type_(type_name(sliding.dtype)),
        filter_{sliding.image[1],       sliding.response[2],    sliding.image[2],
                sliding.window[0].size, sliding.window[1].size, sliding.window[2].size} {
    for (const Shape& shape : {sliding.image, sliding.response, filter_}) out_.reach(shape.elements());
    for (int axis = 0; axis < kMaxWindowRank; ++axis) {
      const WindowAxis& window = sliding.window[axis];
      out_.reach(sliding.response[kLeadingAxes + axis] * window.stride + window.reach() + window.before);
    }
  }

  Routine run(bool repairs) && {
    if (sliding_.op == Op::conv_weight) return std::move(*this).sum_by_blocks(repairs);
    const bool gives_image = sliding_.written() == &sliding_.x;
    const Shape& result = gives_image ? sliding_.image : sliding_.response;
    out_.line("const index point = block * {} + thread;", kThreads);
    out_.line("{}if (point < {}) {{", out_.guard(sliding_.written()->slot), out_.number(result.elements()));
    out_.unravel("point", result, all_axes(result.rank()));
    out_.line("const index {0}0 = p3, {0}1 = p4, {0}2 = p5;\n{1} total = 0;", gives_image ? 'i' : 'o', type_);
    gives_image ? gather_to_image() : gather_to_response();
    out_.line("{}[point] = total;\n}}", pointer(*sliding_.written()));
    return std::move(out_).finish(ceil_div(result.elements(), kThreads), 0);
  }

 private:
  std::string pointer(const Access& access) { return out_.buffer({access.slot, access.offset}, sliding_.dtype); }

  /// The row-major offset of (a, b, c, `last`0, `last`1, `last`2).
  std::string offset(const Shape& shape, const std::array<const char*, kLeadingAxes>& leading, char last) {
    std::string text = leading[0];
    for (int axis = 1; axis < shape.rank(); ++axis) {
      const std::string position = axis < kLeadingAxes ? leading[axis] : fmt::format("{}{}", last, axis - kLeadingAxes);
      text = fmt::format("({}) * {} + {}", text, out_.number(shape[axis]), position);
    }
    return text;
  }

  std::string at(const Access& access, const Shape& shape, const std::array<const char*, kLeadingAxes>& leading,
                 char last) {
    const std::string start = pointer(access);
    return fmt::format("{}[{}]", start, offset(shape, leading, last));
  }

  /// Declares `position`, where the tap `tap` of the window at o`axis` lies, and gives the test that it is no padding.
  std::string locate(int axis, char position, char tap) {
    const WindowAxis& window = sliding_.window[axis];
    const std::array numbers{out_.number(window.stride), out_.number(window.dilation), out_.number(window.before)};
    out_.line("const index {0}{2} = o{2} * {3} + {1}{2} * {4} - {5};", position, tap, axis, numbers[0], numbers[1],
              numbers[2]);
    return fmt::format("({0}{1} >= 0 && {0}{1} < {2})", position, axis,
                       out_.number(sliding_.image[kLeadingAxes + axis]));
  }

  void open_loop(const std::string& counter, std::int64_t count) {
    out_.line("for (index {0} = 0; {0} < {1}; ++{0}) {{", counter, out_.number(count));
  }

  /// Opens a loop per axis over the taps of the window at o, and gives the test that a tap is no padding.
  std::string open_taps(char position, char tap) {
    std::string inside = "true";
    for (int axis = 0; axis < kMaxWindowRank; ++axis) {
      open_loop(fmt::format("{}{}", tap, axis), sliding_.window[axis].size);
      inside += " && " + locate(axis, position, tap);
    }
    return inside;
  }

  /// Declares `largest`, the key that wins in the window at o, and `winner`, its offset, which is -1 in the padding.
  void find_winner(const Access& keys) {
    const std::string lowest = literal(reduction_identity(Op::max, sliding_.dtype));
    out_.line("{} largest = {};\nindex winner = -2;", type_, lowest);
    const std::string inside = open_taps('j', 'l');
    out_.line("const index place = {} ? {} : -1;", inside, offset(sliding_.image, {"p0", "0", "0"}, 'j'));
    out_.line("const {} key = place < 0 ? {} : {}[place];", type_, lowest, pointer(keys));
    out_.line("if (winner == -2 || key > largest || key != key) {{ largest = key; winner = place; }}\n}}}}}}");
  }

  void accumulate(const std::string& a, const std::string& b) {
    out_.line("const {0} left = {1}, right = {2};", type_, a, b);
    out_.line("total = {};", multiply_add(sliding_.dtype, "left", "right", "total"));
  }

  void gather_to_response() {
    if (sliding_.op == Op::conv) {
      open_loop("c", sliding_.image[2]);
      const std::string inside = open_taps('i', 'k');
      const std::string x = at(sliding_.x, sliding_.image, {"p0", "p1", "c"}, 'i');
      accumulate(fmt::format("{} ? {} : 0", inside, x), at(sliding_.w, filter_, {"p1", "p2", "c"}, 'k'));
      return out_.line("}}}}}}}}");
    }
    find_winner(sliding_.op == Op::max_pool ? sliding_.x : sliding_.w);
    if (sliding_.op == Op::max_pool) return out_.line("total = largest;");
    out_.line("if (winner >= 0) total = {}[winner];", pointer(sliding_.x));
  }

  /// Visits every window that has a tap on the element at i.
  void gather_to_image() {
    for (int axis = 0; axis < kMaxWindowRank; ++axis) {
      const WindowAxis& window = sliding_.window[axis];
      open_loop(fmt::format("k{}", axis), window.size);
      const std::array numbers{out_.number(window.before), out_.number(window.dilation), out_.number(window.stride),
                               out_.number(sliding_.response[kLeadingAxes + axis])};
      out_.line("const index s{0} = i{0} + {1} - k{0} * {2}, o{0} = s{0} / {3};", axis, numbers[0], numbers[1],
                numbers[2]);
      out_.line("if (s{0} < 0 || o{0} * {1} != s{0} || o{0} >= {2}) continue;", axis, numbers[2], numbers[3]);
    }
    if (sliding_.op == Op::conv_input) {
      open_loop("c", sliding_.response[2]);
      const std::string y = at(sliding_.y, sliding_.response, {"p0", "p1", "c"}, 'o');
      accumulate(y, at(sliding_.w, filter_, {"p1", "c", "p2"}, 'k'));
      out_.line("}}");
    } else {
      find_winner(sliding_.w);
      out_.line("if (winner == point) total += {};", at(sliding_.y, sliding_.response, {"p0", "0", "0"}, 'o'));
    }
    out_.line("}}}}}}");
  }

  /// A filter has few elements and long sums, so a whole block shares each.
  Routine sum_by_blocks(bool repairs) && {
    const Shape& response = sliding_.response;
    out_.unravel("block", filter_, all_axes(filter_.rank()));
    out_.line("const index k0 = p3, k1 = p4, k2 = p5;\n{} total = 0;", type_);
    const std::int64_t terms = response.elements() / response[1] / response[2];
    out_.line("const bool is_wanted = {};",
              repairs ? fmt::format("{0}[block] - {0}[block] != 0", pointer(sliding_.w)) : "true");
    out_.line("for (index term = thread; is_wanted && term < {}; term += {}) {{\nindex n = term;", out_.number(terms),
              kThreads);
    std::string inside = "true";
    for (int axis = kMaxWindowRank - 1; axis >= 0; --axis) {
      out_.line("const index o{0} = n % {1};\nn /= {1};", axis, out_.number(response[kLeadingAxes + axis]));
      inside += " && " + locate(axis, 'i', 'k');
    }
    const std::string x = at(sliding_.x, sliding_.image, {"n", "p0", "p2"}, 'i');
    out_.line("const {} factor = {};", type_, at(sliding_.y, response, {"n", "p0", "p1"}, 'o'));
    accumulate(fmt::format("{} && factor != 0 ? {} : 0", inside, x), "factor");
    out_.line("}}\nSHARED {0}* parts = (SHARED {0}*)shared;\nparts[thread] = total;\nBARRIER;", type_);
    out_.line("{}if (is_wanted && thread == 0) {{", out_.guard(sliding_.w.slot));
    out_.line("for (int part = 1; part < {}; ++part) total += parts[part];", kThreads);
    out_.line("{}[block] = total;\n}}", pointer(sliding_.w));
    return std::move(out_).finish(filter_.elements(), kThreads * size_of(sliding_.dtype));
  }

  const SlidingWindow& sliding_;
  Writer out_;
  std::string_view type_;
  Shape filter_;
};

}  // namespace

Routine generate(const SlidingWindow& sliding, const CodeOptions& options) {
  return WindowWriter(sliding, options).run(false);
}
Routine generate_repair(const SlidingWindow& sliding, const CodeOptions& options) {
  return WindowWriter(sliding, options).run(true);
}

}  // namespace weft::detail::gpu
