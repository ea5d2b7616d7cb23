// Every axis has a label of one character. Those that "..." stands for get digits, counted from the right, so they
// broadcast like any other label.

#include "weft/ops/einsum.hpp"

#include <limits>
#include <map>

#include "core/fail.hpp"
#include "ops/axes.hpp"
#include "ops/building.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/matmul.hpp"
#include "weft/ops/matrix.hpp"
#include "weft/ops/reduction.hpp"

namespace weft {

namespace {

using Labels = std::string;

constexpr std::string_view kEllipsis = "...";
constexpr std::string_view kDigits = "9876543210";
static_assert(kDigits.size() >= kMaxRank);

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool has(std::string_view labels, char label) { return labels.find(label) != Labels::npos; }

Labels common(Labels labels, std::string_view others) {
  std::erase_if(labels, [&](char label) { return !has(others, label); });
  return labels;
}

Labels without(Labels labels, std::string_view others) {
  std::erase_if(labels, [&](char label) { return has(others, label); });
  return labels;
}

struct Term {
  Tensor values;
  Labels labels;

  std::vector<std::size_t> axes_of(const Labels& wanted) const {
    std::vector<std::size_t> axes;
    for (const char label : wanted) axes.push_back(labels.find(label));
    return axes;
  }
  Tensor arranged(const Labels& order) const { return order == labels ? values : permute_dims(values, axes_of(order)); }
};

Term without_repeats(Term term) {
  for (const char label : Labels(term.labels)) {
    while (term.labels.find(label) != term.labels.rfind(label)) {
      const std::size_t first = term.labels.find(label);
      const std::size_t last = term.labels.rfind(label);
      term.values = linalg::diagonal(moveaxis(term.values, {first, last}, {-2, -1}));
      term.labels.erase(last, 1).erase(first, 1).push_back(label);
    }
  }
  return term;
}

Term summed_to(const Term& term, const Labels& kept) {
  const Labels summed = without(term.labels, kept);
  if (summed.empty()) return term;
  return {sum(term.values, term.axes_of(summed)).to(term.values.dtype()), common(term.labels, kept)};
}

class Einsum {
 public:
  Einsum(std::string_view equation, const std::vector<Tensor>& operands) : equation_(equation) {
    const std::string text = without(Labels(equation), " ");
    const std::size_t arrow = text.find("->");
    read_operands(std::string_view(text).substr(0, arrow), operands);
    if (arrow == std::string::npos) {
      infer_output();
    } else {
      read_output(std::string_view(text).substr(arrow + 2));
    }
  }

  Tensor evaluate() && {
    for (Term& term : terms_) term = without_broadcast_axes(without_repeats(term));
    for (std::size_t i = 0; i < terms_.size(); ++i) terms_[i] = summed_to(terms_[i], needed_without(i, i));
    while (terms_.size() > 1) {
      const auto [left, right] = cheapest_pair();
      terms_[left] = product(terms_[left], terms_[right], needed_without(left, right));
      terms_.erase(terms_.begin() + static_cast<std::ptrdiff_t>(right));
    }
    const Tensor result = terms_[0].arranged(output_);
    return is_half(dtype_) ? result.to(dtype_) : result;
  }

 private:
  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) const {
    detail::fail("einsum(\"{}\"): {}", equation_, fmt::format(format, std::forward<Args>(args)...));
  }

  /// The labels in `text`, with `digits` of them for its ellipsis, if it has one.
  Labels expanded(std::string_view text, std::size_t digits) const {
    Labels labels(text);
    const std::size_t dots = labels.find(kEllipsis);
    if (dots != Labels::npos) labels.erase(dots, kEllipsis.size());
    if (!std::ranges::all_of(labels, is_letter)) fail(R"("{}" may hold only letters and one "...".)", text);
    return dots == Labels::npos ? labels : labels.insert(dots, kDigits.substr(kDigits.size() - digits));
  }

  void read_operands(std::string_view text, const std::vector<Tensor>& operands) {
    const std::ptrdiff_t count = std::ranges::count(text, ',') + 1;
    if (count != std::ssize(operands)) fail("it names {} operands, but {} were given.", count, operands.size());
    for (const Tensor& operand : operands) dtype_ = result_type(dtype_, operand.dtype());
    if (dtype_ == DType::boolean) fail("bool is not a number. Convert it with Tensor::to.");

    for (const Tensor& operand : operands) {
      const std::string_view own = text.substr(0, text.find(','));
      text.remove_prefix(std::min(own.size() + 1, text.size()));
      const std::ptrdiff_t unnamed = operand.rank() - std::ranges::count_if(own, is_letter);
      const Labels labels = expanded(own, std::max<std::ptrdiff_t>(unnamed, 0));
      if (std::ssize(labels) != operand.rank()) {
        fail(R"("{}" does not label each axis of the shape {}.)", own, operand.shape());
      }
      terms_.push_back({detail::widened(detail::promoted(operand, dtype_)), labels});
      note_sizes(labels, operand.shape());
    }
  }

  void note_sizes(const Labels& labels, const Shape& shape) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const char label = labels[axis];
      std::int64_t& size = sizes_.try_emplace(label, 1).first->second;
      const bool is_square = shape[axis] == shape[static_cast<int>(labels.find(label))];
      if (!is_square || (size != shape[axis] && size != 1 && shape[axis] != 1)) {
        fail("'{}' has size {} in the shape {}, but {} elsewhere.", is_letter(label) ? Labels{label} : kEllipsis,
             shape[axis], shape, is_square ? size : shape[static_cast<int>(labels.find(label))]);
      }
      if (size == 1) size = shape[axis];
    }
  }

  std::size_t ellipsis_rank() const {
    return std::ranges::count_if(kDigits, [&](char digit) { return sizes_.contains(digit); });
  }

  void read_output(std::string_view text) {
    output_ = expanded(text, ellipsis_rank());
    for (const char label : output_) {
      if (!sizes_.contains(label)) fail("the output's label '{}' is in no operand.", label);
      if (std::ranges::count(output_, label) > 1) fail("the output repeats the label '{}'.", label);
    }
  }

  void infer_output() {
    const Labels all = needed_without(terms_.size(), terms_.size());
    output_ = expanded(kEllipsis, ellipsis_rank());
    for (const auto& [label, size] : sizes_) {
      if (is_letter(label) && std::ranges::count(all, label) == 1) output_ += label;
    }
  }

  /// The labels of the output and of all terms but two.
  Labels needed_without(std::size_t first, std::size_t second) const {
    Labels needed = output_;
    for (std::size_t i = 0; i < terms_.size(); ++i) {
      if (i != first && i != second) needed += terms_[i].labels;
    }
    return needed;
  }

  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }

  Term without_broadcast_axes(const Term& term) const {
    Labels kept;
    for (int axis = 0; axis < term.values.rank(); ++axis) {
      if (term.values.shape()[axis] == sizes_.at(term.labels[axis])) kept += term.labels[axis];
    }
    return {reshape(term.values, shape_of(kept)), kept};
  }

  /// The pair that takes the fewest multiplications. Outer products come last, since they only make terms larger.
  std::pair<std::size_t, std::size_t> cheapest_pair() const {
    std::pair<std::size_t, std::size_t> best{0, 1};
    std::pair lowest{true, std::numeric_limits<double>::infinity()};
    for (std::size_t right = 1; right < terms_.size(); ++right) {
      for (std::size_t left = 0; left < right; ++left) {
        const Labels added = without(terms_[right].labels, terms_[left].labels);
        const double work =
            static_cast<double>(terms_[left].values.size()) * static_cast<double>(shape_of(added).elements());
        const std::pair cost{added == terms_[right].labels, work};
        if (cost < lowest) std::tie(lowest, best) = std::pair{cost, std::pair{left, right}};
      }
    }
    return best;
  }

  /// Each label that only one of the terms has is among those `needed`.
  Term product(const Term& a, const Term& b, const Labels& needed) const {
    const Labels batch = common(common(a.labels, b.labels), needed);
    const Labels depth = without(a.labels, needed);
    const Labels rows = without(a.labels, b.labels);
    const Labels columns = without(b.labels, a.labels);
    const Labels labels = batch + rows + columns;
    const auto as_matrices = [&](const Term& term, const Labels& down, const Labels& across) {
      const Shape matrix{shape_of(down).elements(), shape_of(across).elements()};
      return reshape(term.arranged(batch + down + across), detail::splice(matrix, 0, 0, shape_of(batch)));
    };
    // Products that are not worth a matrix kernel stay element-wise, and fuse with their neighbours.
    Tensor values;
    if (depth.empty()) {
      values = as_matrices(a, rows, depth) * as_matrices(b, depth, columns);
    } else if (rows.empty() && columns.empty()) {
      values = summed_to({a.arranged(batch + depth) * b.arranged(batch + depth), batch + depth}, batch).values;
    } else {
      values = matmul(as_matrices(a, rows, depth), as_matrices(b, depth, columns));
    }
    return {reshape(values, shape_of(labels)), labels};
  }

  std::string_view equation_;
  DType dtype_ = DType::boolean;
  std::vector<Term> terms_;
  std::map<char, std::int64_t> sizes_;  // after broadcasting
  Labels output_;
};

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  return Einsum(equation, operands).evaluate();
}

}  // namespace weft
