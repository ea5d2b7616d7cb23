// The forward algorithm of Graves and others (2006). A target of n labels has 2 n + 1 states: a blank before, between
// and after them. At each time, a path stays in its state, takes the next, or skips a blank between unlike labels.

#include "nn/losses/reduce_loss.hpp"
#include "ops/axes.hpp"
#include "weft/ops/indexing.hpp"
#include "weft/ops/pad.hpp"
#include "weft/transform/control.hpp"

namespace weft::nn {

using detail::fail;
using detail::iota;
using detail::require_in_range;

namespace {

constexpr double kImpossible = -std::numeric_limits<double>::infinity();

/// What each state finds `count` states before it.
Tensor earlier(const Tensor& x, std::int64_t count, Scalar fill) {
  return slice(pad(x, {{count, 0}}, {.value = fill}), -1, 0, x.size(-1));
}

}  // namespace

Tensor ctc_loss(const Tensor& log_probabilities, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, CtcOptions options) {
  if (log_probabilities.rank() != 3 || !is_floating(log_probabilities.dtype())) {
    fail("ctc_loss: the log-probabilities must be floating [time, batch, classes], but are {}.",
         log_probabilities.spec());
  }
  const Tensor scores = detail::widened(log_probabilities);
  const std::int64_t batch = scores.size(1);
  for (const auto& [given, rank] : {std::pair{&targets, 2}, {&input_lengths, 1}, {&target_lengths, 1}}) {
    if (is_integer(given->dtype()) && given->rank() == rank && given->size(0) == batch) continue;
    fail("ctc_loss: the targets must be integers [{0}, longest] and the lengths integers [{0}], but one is {1}.", batch,
         given->spec());
  }
  if (options.blank < 0 || options.blank >= scores.size(2)) {
    fail("ctc_loss: the blank is {}, but there are {} classes.", options.blank, scores.size(2));
  }
  const std::int64_t longest = targets.size(1);
  const Tensor times = require_in_range(expand_dims(input_lengths, 1).to(DType::i64), 0, scores.size(0) + 1,
                                        "ctc_loss: an input's length is {0}, but must be from 0 to below {1}.");
  const Tensor lengths = require_in_range(expand_dims(target_lengths, 1).to(DType::i64), 0, longest + 1,
                                          "ctc_loss: a target's length is {0}, but must be from 0 to below {1}.");
  const Tensor labels =
      require_in_range(where(iota({longest}, DType::i64, scores) < lengths, targets.to(DType::i64), options.blank), 0,
                       scores.size(2), "ctc_loss: the label {0} is out of range for {1} classes.");

  const Tensor interleaved = reshape(stack({labels, full_like(labels, options.blank)}, -1), {batch, 2 * longest});
  const Tensor states = pad(interleaved, {{1, 0}}, {.value = options.blank});
  const Tensor may_skip = states != earlier(states, 2, options.blank);
  const Tensor positions = iota({states.size(1)}, DType::i64, scores);

  const auto step = [&](const Tensor& before, const std::pair<Tensor, Tensor>& now) {
    const Tensor arriving = logaddexp(logaddexp(before, earlier(before, 1, kImpossible)),
                                      where(may_skip, earlier(before, 2, kImpossible), kImpossible));
    return std::pair{where(now.second < times, arriving + now.first, before), std::tuple<>()};
  };
  const Tensor start = where(positions == 0, zeros(states.shape(), scores.dtype()), kImpossible);
  const Tensor emitted = take_along_axis(scores, expand_dims(states, 0));
  const Tensor last = scan(step, start, std::pair{emitted, iota({scores.size(0)}, DType::i64, scores)}).first;

  Tensor losses = -logsumexp(where(positions == 2 * lengths || positions == 2 * lengths - 1, last, kImpossible), -1);
  if (options.zero_infinity) losses = where(isinf(losses), 0, losses);
  if (options.reduction == Reduction::mean) losses /= maximum(squeeze(lengths, 1), 1);
  return detail::reduce_loss(losses, options.reduction).to(log_probabilities.dtype());
}

}  // namespace weft::nn
