#include "select/combine_at.hpp"

#include "ops/building.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/indexing.hpp"
#include "weft/transform/control.hpp"

namespace weft::detail {

Tensor combine_at(Tensor (*combine)(const Operand&, const Operand&), const Tensor& x, const Tensor& positions,
                  const Tensor& values, Start start) {
  if (values.size() == 0) return x;
  const auto one_by_one = [&](const Tensor& first, const Tensor& rows) {
    const auto step = [&](const Tensor& all, const std::pair<Tensor, Tensor>& update) {
      return put(all, update.first, combine(take(all, update.first), update.second));
    };
    return foldl_init(step, std::pair{positions, rows}, first);
  };
  if (combine == decltype(combine)(multiply)) return one_by_one(widened(x), widened(values)).to(x.dtype());
  Tensor extremes = one_by_one(without_gradient(x), without_gradient(values));
  if (!is_floating(x.dtype()) || (!is_recorded(x) && !is_recorded(values))) return extremes;

  const Tensor wins = values == take(extremes, positions) || isnan(values);
  const Tensor winners = scatter_add(zeros(x.shape(), DType::i64), positions, wins.to(DType::i64));
  const Tensor own_wins = start == Start::identity ? winners == 0 : x == extremes || isnan(x);
  const Tensor total = scatter_add(where(own_wins, widened(x), 0), positions, where(wins, widened(values), 0));
  return refined((total / (winners + own_wins)).to(x.dtype()), extremes);
}

}  // namespace weft::detail
