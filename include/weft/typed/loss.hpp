#pragma once

// The losses of `weft::nn`. Each gives one number.

#include "weft/nn/loss.hpp"
#include "weft/typed/array.hpp"

namespace weft::typed {

template <class A, class B>
concept SameSizes = Typed<A> && Typed<B> && detail::may_equal(A::weft_sizes, B::weft_sizes);

/// Target has one label for each row of Scores, or the sizes of Scores, whose last axis has the classes.
template <class Target, class Scores>
concept TargetFor =
    Typed<Target> && Typed<Scores> && (Scores::rank > 0) &&
    (SameSizes<Target, Scores> || detail::may_equal(Target::weft_sizes, Scores::weft_sizes.without_last(1)));

template <Typed Prediction, SameSizes<Prediction> Target>
auto mse(const Prediction& prediction, const Target& target) {
  return detail::typed_result<detail::Sizes{}>(nn::mse(prediction.tensor(), target.tensor()), prediction, target);
}

template <Typed Logits, TargetFor<Logits> Target>
auto cross_entropy(const Logits& logits, const Target& target) {
  return detail::typed_result<detail::Sizes{}>(nn::cross_entropy(logits.tensor(), target.tensor()), logits, target);
}

template <Typed Scores, TargetFor<Scores> Target>
auto nll(const Scores& log_probabilities, const Target& target) {
  return detail::typed_result<detail::Sizes{}>(nn::nll(log_probabilities.tensor(), target.tensor()), log_probabilities,
                                               target);
}

}  // namespace weft::typed
