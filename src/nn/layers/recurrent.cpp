#include "weft/nn/recurrent.hpp"

#include "nn/layers/cell.hpp"
#include "nn/model/layer_error.hpp"
#include "nn/model/precision.hpp"
#include "ops/axes.hpp"
#include "weft/nn/dropout.hpp"
#include "weft/nn/model.hpp"
#include "weft/ops/indexing.hpp"
#include "weft/transform/control.hpp"

namespace weft::nn {

using detail::Blueprint;
using detail::Cell;
using detail::fail;
using detail::LayerCall;

namespace {

/// A layer's input, with time first.
class Sequences {
 public:
  Sequences(const Tree& input, bool batch_first) {
    const std::vector<Tree> inputs = detail::inputs_of(input, {"x", "carry", "lengths"});
    x = detail::one_tensor(inputs[0]);
    carry = inputs[1];
    is_batch_first_ = batch_first && x.rank() > (is_inexact(x.dtype()) ? 2 : 1);
    const Shape given = x.shape();
    x = as_given(x);
    if (x.rank() < 2 || x.size(0) == 0)
      fail("the input has shape {}, but must be a sequence of at least one step.", given);
    if (inputs[2].empty()) return;

    if (is_inexact(x.dtype()) && x.rank() < 3)
      fail("the input has shape {}, but needs a batch axis for lengths.", given);
    const Tensor lengths = detail::one_tensor(inputs[2], "lengths");
    if (!is_integer(lengths.dtype()) || lengths.shape() != Shape{x.size(1)}) {
      fail("lengths must be integers of shape [{}], but is {}.", x.size(1), lengths.spec());
    }
    lengths_ = detail::require_in_range(lengths.to(DType::i64), 1, x.size(0) + 1,
                                        "A sequence has the length {0}, but each must be at least 1 and below {1}.");
    is_live = times() < lengths_;
    // Whatever the padding holds must reach no gradient.
    x = where_live(is_live, x, zeros({}, x.dtype()));
  }

  /// Swaps time and the batch, if the user's sequences have them the other way round.
  Tensor as_given(const Tensor& y) const { return is_batch_first_ ? moveaxis(y, 0, 1) : y; }

  /// Each sequence from its end to its start. The padding stays behind it.
  Tensor reversed(const Tensor& y) const {
    return is_live.defined() ? take_along_axis(y, lengthened(where(is_live, lengths_ - 1 - times(), times()), y), 0)
                             : flip(y, 0);
  }

  Tensor last(const Tensor& y) const {
    return is_live.defined() ? take_along_axis(y, lengthened(expand_dims(lengths_ - 1, 0), y), 0)[0] : y[-1];
  }

  static Tensor where_live(const Tensor& is_live, const Tensor& next, const Tensor& otherwise) {
    if (next.rank() < is_live.rank() || next.size(is_live.rank() - 1) != is_live.size(-1)) {
      fail("with lengths, a cell's output and carry need the batch of {} first, but one has shape {}.",
           is_live.size(-1), next.shape());
    }
    return where(lengthened(is_live, next), next, otherwise);
  }

  Tensor x;
  Tree carry;
  /// Bools [time, batch]. Undefined without lengths.
  Tensor is_live;

 private:
  Tensor times() const { return detail::iota({x.size(0), 1}, DType::i64, x); }

  static Tensor lengthened(const Tensor& leading, const Tensor& like) {
    Shape shape = leading.shape();
    while (shape.rank() < like.rank()) shape.push_back(1);
    return reshape(leading, shape);
  }

  Tensor lengths_;
  bool is_batch_first_;
};

struct Progress {
  Tree carry;
  /// The cell's, which lengths do not affect.
  Tree state{};
  WEFT_FIELDS(carry, state)
};

using Step = std::function<std::pair<Progress, Tensor>(const Progress&, const Tensor&)>;

std::pair<Progress, Tensor> run(const Step& step, const Progress& start, const Tensor& xs, const Tensor& is_live) {
  if (!is_live.defined()) return scan(step, start, xs);
  const auto masked = [&](const Progress& before, const std::pair<Tensor, Tensor>& slices) {
    auto [next, y] = step(before, slices.first);
    const auto kept = std::bind_front(Sequences::where_live, slices.second);
    next.carry = tree_map(kept, next.carry, before.carry);
    return std::pair{next, kept(y, zeros_like(y))};
  };
  return scan(masked, start, std::pair{xs, is_live});
}

/// (outputs, last carry) of one of Weft's cells.
std::pair<Tensor, Tree> run_cell(const Cell& cell, const LayerCall& call, const Tensor& x, const Tree& carry,
                                 const Tensor& is_live) {
  // Projecting all steps at once makes one large product, but sends the gates and their gradients through memory. On a
  // CPU that costs more than it saves if the input is narrow, and one step has the rows to fill a product's tiles.
  const bool projects_once = x.device() != Device::cpu() || cell.in > 64 || x[0].size() < 8 * cell.in;
  const Tensor xs = projects_once ? cell.project(call, x) : x;
  const auto gates_of = [&](const Tensor& own) { return projects_once ? own : cell.project(call, own); };
  const auto step = [&](const Progress& before, const Tensor& own) {
    auto [h, next] = cell.step(call, gates_of(own), before.carry);
    return std::pair{Progress{std::move(next)}, std::move(h)};
  };
  auto [last, outputs] = run(step, {cell.start(call, gates_of(xs[0]), carry)}, xs, is_live);
  return {std::move(outputs), std::move(last.carry)};
}

/// One step of the cell that is a layer's only child: (output, next carry).
std::pair<Tensor, Tree> call_cell(LayerCall& call, const Tree& x, const Tree& carry) {
  const Tree both = call.child(0, carry.empty() ? x : pack({x, carry}));
  if (both.children().size() != 2)
    fail("a cell must give (output, carry), but this gave {} values.", detail::count_of(both));
  return {detail::one_tensor(both.children()[0].second, "a cell's output"), both.children()[1].second};
}

/// The same for any cell. Only its first step shows what its carry is, so that one is outside the loop.
std::pair<Tensor, Tree> run_any_cell(LayerCall& call, const Tensor& x, const Tree& carry, const Tensor& is_live) {
  const auto step = [&](const Progress& before, const Tensor& own) {
    call.state = before.state;
    auto [y, next] = call_cell(call, own, before.carry);
    return std::pair{Progress{std::move(next), call.state}, std::move(y)};
  };
  const auto [start, first] = step({carry, update_state(call.state, "update_mask", true)}, x[0]);
  const auto later = [&](const Tensor& all) { return all.defined() ? slice(all, 0, 1, all.size(0)) : all; };
  const auto [last, others] = run(step, start, later(x), later(is_live));
  call.state = last.state;
  return {concat({expand_dims(first, 0), others}), last.carry};
}

Blueprint recurrence(const Layer& cell, RecurrenceOptions options) {
  const auto body = [options](LayerCall& call, const Tree& input) {
    const Sequences in(input, options.batch_first);
    const Tensor x = options.reverse ? in.reversed(in.x) : in.x;
    const Blueprint& child = Blueprint::of(call.layer.children[0].second);
    const auto own_cell = [&] {
      detail::require_last_axes(in.as_given(x), {child.cell->in});
      const Tree own = detail::ComputeDType::convert(Tree{{"x", x}, {"carry", in.carry}, {"params", call.params}});
      const Tree params = own["params"];
      return run_cell(*child.cell, LayerCall(child, own, params, call.state), own.at("x"), own["carry"], in.is_live);
    };
    const auto [all, carry] =
        child.cell ? detail::as_layer(child.description, own_cell) : run_any_cell(call, x, in.carry, in.is_live);
    // An output taken from the carry spares the loop from stacking the others, and a gradient of zeros for them.
    const Tree output = options.return_sequence ? in.as_given(options.reverse ? in.reversed(all) : all)
                        : child.cell            ? child.cell->output(carry)
                                                : in.last(all);
    return options.return_carry ? pack({output, carry}) : output;
  };
  return {.description = "Recurrence", .traits = Blueprint::of(cell).traits, .children = {{"", cell}}, .body = body};
}

Blueprint remembering(const Layer& cell) {
  const auto body = [](LayerCall& call, const Tree& x) {
    const auto [output, carry] = call_cell(call, x, call.state["carry"]);
    call.state.set("carry", carry);
    return output;
  };
  return {.description = "StatefulRecurrentCell",
          .traits = Blueprint::of(cell).traits,
          .flags = {{"carry", Tree()}},
          .children = {{"", cell}},
          .body = body};
}

Blueprint both_ways(const Layer& cell, const BidirectionalOptions& options) {
  const auto along = [&](const Layer& own, bool reverse) {
    return Recurrence(own, {.return_sequence = true, .batch_first = options.batch_first, .reverse = reverse});
  };
  const NamedLayers ways{{"forward", along(cell, false)},
                         {"backward", along(options.backward_cell.value_or(cell), true)}};
  Blueprint layer = Blueprint::of(BranchLayer(options.merge, ways));
  layer.description = "BidirectionalRNN";
  layer.body = [body = layer.body](LayerCall& call, const Tree& x) {
    if (!detail::inputs_of(x, {"x", "carry", "lengths"})[1].empty()) fail("it takes no carry.");
    return body(call, x);
  };
  return layer;
}

Tree run_stack(const std::vector<Cell>& cells, const LSTMOptions& options, LayerCall& call, const Tree& input) {
  const Sequences in(input, options.batch_first);
  detail::require_last_axes(in.as_given(in.x), {cells[0].in});
  for (const auto& [path, part] : in.carry.leaves()) {
    if (part.rank() > 0 && part.size(0) == std::ssize(cells)) continue;
    fail("the carry has shape {}, but its first axis must be {}: the layers times the directions.", part.shape(),
         cells.size());
  }
  std::vector<Tree> carries;
  const auto run_next = [&](const Tensor& x) {
    const std::int64_t position = std::ssize(carries);
    const Tree given = tree_map([&](const Tensor& all) { return all[position]; }, in.carry);
    auto [outputs, carry] = run_cell(cells[position], call, x, given, in.is_live);
    carries.push_back(std::move(carry));
    return outputs;
  };
  Tensor x = in.x;
  for (std::int64_t level = 0; level < options.num_layers; ++level) {
    if (level > 0 && options.dropout > 0 && call.is_training()) x = dropout(call.next_key(), x, options.dropout);
    const Tensor forward = run_next(x);
    x = options.bidirectional ? concat({forward, in.reversed(run_next(in.reversed(x)))}, -1) : forward;
  }
  if (!options.return_carry) return in.as_given(x);
  const auto stacked = [&](const std::string& path, const Tensor& /*first*/) {
    std::vector<Tensor> parts;
    for (const Tree& carry : carries) parts.push_back(carry.at(path));
    return stack(parts);
  };
  return pack({in.as_given(x), tree_map_with_path(stacked, carries[0])});
}

Blueprint stack_of(Cell cell, const LSTMOptions& options) {
  detail::require_at_least(cell.name(), "num_layers", options.num_layers, 1);
  detail::require_at_least(cell.name(), "proj_size", options.proj_size, 0);
  detail::require_probability(cell.name(), "dropout", options.dropout);
  cell.projection = options.proj_size;
  Blueprint layer{fmt::format("{} {} -> {}, {} x {}", cell.name(), cell.in, cell.out(), options.num_layers,
                              options.bidirectional ? "both ways" : "forward")};
  std::vector<Cell> cells;
  for (std::int64_t level = 0; level < options.num_layers; ++level) {
    for (int way = 0; way < (options.bidirectional ? 2 : 1); ++way) {
      cell.suffix = fmt::format("_l{}{}", level, way == 1 ? "_reverse" : "");
      cells.emplace_back(cell).declare({.bias = options.bias}, layer);
    }
    cell.in = cell.out() * (options.bidirectional ? 2 : 1);
  }
  if (options.dropout > 0) layer.add_mode(true);
  layer.body = std::bind_front(run_stack, cells, options);
  return layer;
}

LSTMOptions without_projection(const auto& options) {
  return {options.num_layers,  options.bias, options.batch_first, options.dropout, options.bidirectional, 0,
          options.return_carry};
}

}  // namespace

Recurrence::Recurrence(const Layer& cell, RecurrenceOptions options) : Layer(recurrence(cell, options)) {}
StatefulRecurrentCell::StatefulRecurrentCell(const Layer& cell) : Layer(remembering(cell)) {}
BidirectionalRNN::BidirectionalRNN(const Layer& cell, const BidirectionalOptions& options)
    : Layer(both_ways(cell, options)) {}

RNN::RNN(std::int64_t in, std::int64_t hidden, const RNNOptions& options)
    : Layer(stack_of({Cell::Kind::rnn, in, hidden, options.nonlinearity}, without_projection(options))) {}
LSTM::LSTM(std::int64_t in, std::int64_t hidden, const LSTMOptions& options)
    : Layer(stack_of({Cell::Kind::lstm, in, hidden}, options)) {}
GRU::GRU(std::int64_t in, std::int64_t hidden, const GRUOptions& options)
    : Layer(stack_of({Cell::Kind::gru, in, hidden}, without_projection(options))) {}

}  // namespace weft::nn
