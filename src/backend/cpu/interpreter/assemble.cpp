// Turns operations into TileLoops: neighbouring links form chains, and temporaries share scratch memory by lifetime.

#include <algorithm>
#include <map>

#include "backend/cpu/interpreter/tile_code.hpp"

namespace weft::detail::cpu {

namespace {

LinkCode swapped(LinkCode code) {
  switch (code) {
#define WEFT_SWAPPED_LINK(name, other) \
  case LinkCode::name: return LinkCode::other;
    WEFT_BINARY_LINKS(WEFT_SWAPPED_LINK)
#undef WEFT_SWAPPED_LINK
    default: return code;
  }
}

/// The link that adds such a product to the accumulator.
std::optional<LinkCode> adding(LinkCode product) {
  switch (product) {
    case LinkCode::multiply: return LinkCode::add_multiply;
    case LinkCode::mul_or_zero: return LinkCode::add_mul_or_zero;
    case LinkCode::times_slope: return LinkCode::add_times_slope;
    default: return std::nullopt;
  }
}

class Assembler {
 public:
  Assembler(TileCode code, const VectorKernels& kernels, TileProgram& program)
      : code_(std::move(code)),
        kernels_(kernels),
        program_(program),
        uses_left_(code_.places.size()),
        view_of_(code_.places.size(), -1) {}

  void run() {
    const std::vector<Operation>& operations = code_.operations;
    for (const Operation& operation : operations) {
      for (const int place : operation.in) ++uses_left_[place];
    }
    join_products_to_sums();
    for (std::size_t index = 0; index < operations.size(); ++index) {
      const Operation& operation = operations[index];
      if (operation.function != nullptr) {
        add_loop(operation);
      } else {
        const Operation* previous = index > 0 ? &operations[index - 1] : nullptr;
        const Operation* next = index + 1 < operations.size() ? &operations[index + 1] : nullptr;
        add_link(operation, same_chain(previous, operation) ? previous : nullptr,
                 same_chain(next, operation) ? next : nullptr);
      }
    }

    // The TileViews come first in the scratch memory, and only now is their number known.
    const std::int64_t view_bytes = round_up(std::ssize(program_.origins) * std::int64_t{sizeof(TileView)}, 64);
    for (Origin& origin : program_.origins) {
      if (origin.slot == Origin::kScratch) origin.offset += view_bytes;
    }
    for (Totals& totals : program_.totals) totals.offset += view_bytes;
    program_.scratch_bytes += view_bytes;
  }

 private:
  /// Temporaries of one kind can stand in for each other, even within a chain.
  using Kind = std::pair<bool, std::int64_t>;
  Kind kind_of(int place) const { return {code_.places[place].reduced, size_of(code_.places[place].dtype)}; }

  bool same_chain(const Operation* other, const Operation& link) const {
    return other != nullptr && other->function == nullptr && other->reduced == link.reduced &&
           code_.places[other->out].dtype == code_.places[link.out].dtype;
  }

  bool is_scalar(int index, const Operation& user) const {
    return code_.places[index].stride == 0 || code_.places[index].reduced != user.reduced;
  }

  /// Makes one link of `sum + x * y`, where the sum so far is in the accumulator. It gets the operands (sum, x, y).
  void join_products_to_sums() {
    std::vector<Operation> joined;
    for (Operation& operation : code_.operations) {
      if (joined.size() >= 2 && adds_product(operation, joined.end()[-2], joined.back())) {
        const Operation& product = joined.back();
        operation.link = *adding(product.link);
        operation.in = {joined.end()[-2].out, product.in[0], product.in[1]};
        if (is_scalar(operation.in[1], operation)) std::swap(operation.in[1], operation.in[2]);
        joined.pop_back();
      }
      joined.push_back(std::move(operation));
    }
    code_.operations = std::move(joined);
  }

  bool adds_product(const Operation& add, const Operation& sum, const Operation& product) const {
    if (add.function != nullptr || !same_chain(&sum, add) || !same_chain(&product, add)) return false;
    return add.link == LinkCode::add && std::ranges::is_permutation(add.in, std::array{sum.out, product.out}) &&
           adding(product.link) && uses_left_[product.out] == 1 && !code_.places[product.out].origin &&
           !(is_scalar(product.in[0], add) && (is_scalar(product.in[1], add) || swapped(product.link) != product.link));
  }

  int add_view(const Origin& origin, const Strides& outer_steps = {}) {
    program_.origins.push_back(origin);
    for (int axis = 0; axis < program_.outer_rank; ++axis) {
      program_.outer_steps.push_back(outer_steps.empty() ? 0 : outer_steps[axis]);
    }
    return static_cast<int>(program_.origins.size()) - 1;
  }

  int view(int index) {
    const Place& place = code_.places[index];
    int& view = view_of_[index];
    if (view >= 0) return view;
    if (place.origin) return view = add_view(*place.origin, place.outer_steps);

    if (std::vector<int>& spare = spare_views_[kind_of(index)]; !spare.empty()) {
      view = spare.back();
      spare.pop_back();
      return view;
    }
    const std::int64_t row_bytes = size_of(place.dtype) * (place.reduced ? 1 : program_.tile.columns);
    view = add_view({Origin::kScratch, program_.scratch_bytes, row_bytes});
    program_.scratch_bytes += round_up(row_bytes * program_.tile.rows, 64);
    return view;
  }

  void release_operands(const Operation& operation) {
    for (const int place : operation.in) {
      if (--uses_left_[place] == 0 && !code_.places[place].origin && view_of_[place] >= 0) {
        spare_views_[kind_of(place)].push_back(view_of_[place]);
      }
    }
  }

  /// Gives the last TileLoop a place to work on, and keeps it flat only if that place is.
  int use(int index) {
    const int used = view(index);
    const Place& place = code_.places[index];
    const std::int64_t row_bytes = place.reduced ? 0 : place.stride * program_.tile.columns;
    TileLoop& loop = program_.loops.back();
    if (loop.extent == TileLoop::Extent::flat && program_.origins[used].row_stride != row_bytes)
      loop.extent = TileLoop::Extent::tile;
    return used;
  }

  TileLoop& start_loop(LoopFunction function, const Operation& operation) {
    using enum TileLoop::Extent;
    // In the last tile of a row that is cut into several, the rows of the temporaries do not follow each other.
    const bool may_be_flat = operation.is_map && program_.has_whole_rows;
    return program_.loops.emplace_back(TileLoop{.run = function,
                                                .extent = operation.reduced ? reduced : (may_be_flat ? flat : tile),
                                                .parameters = operation.parameters});
  }

  void add_loop(const Operation& operation) {
    TileLoop& loop = start_loop(operation.function, operation);
    for (std::size_t index = 0; index < operation.in.size(); ++index) loop.in[index] = use(operation.in[index]);
    // A map may write over its operand. Others may still need it.
    if (operation.is_map) release_operands(operation);
    loop.out = use(operation.out);
    if (!operation.is_map) release_operands(operation);
  }

  void add_link(const Operation& operation, const Operation* previous, const Operation* next) {
    if (previous == nullptr) {
      const FloatKernels& kernels = kernels_[code_.places[operation.out].dtype];
      const LoopFunction chain = short_chain(kernels, program_, operation.reduced);
      start_loop(chain != nullptr ? chain : kernels.chain, operation);
    }
    std::vector<Link>& links = program_.loops.back().links;
    const auto with_operand = [&](LinkCode code, int index) {
      links.push_back(
          {static_cast<LinkCode>(static_cast<int>(code) + (is_scalar(index, operation) ? 1 : 0)), use(index)});
    };

    const int accumulator = previous != nullptr ? previous->out : -1;
    const std::vector<int>& in = operation.in;
    if (in.size() == 3) {
      with_operand(operation.link, in[2]);
      links.back().first_factor = use(in[1]);
    } else if (in.front() != accumulator && in.back() == accumulator) {
      with_operand(swapped(operation.link), in.front());
    } else {
      if (in.front() != accumulator) with_operand(LinkCode::load, in.front());
      if (in.size() == 2) with_operand(operation.link, in.back());
      if (in.size() == 1) links.push_back({operation.link, 0});
    }
    release_operands(operation);

    const bool next_takes_it = next != nullptr && std::ranges::find(next->in, operation.out) != next->in.end();
    if (code_.places[operation.out].origin || uses_left_[operation.out] > (next_takes_it ? 1 : 0)) {
      links.push_back({LinkCode::store, use(operation.out)});
    }
  }

  TileCode code_;
  const VectorKernels& kernels_;
  TileProgram& program_;
  std::vector<int> uses_left_;  // per place
  std::vector<int> view_of_;    // per place
  std::map<Kind, std::vector<int>> spare_views_;
};

}  // namespace

void assemble(TileCode code, const VectorKernels& kernels, TileProgram& program) {
  Assembler(std::move(code), kernels, program).run();
}

}  // namespace weft::detail::cpu
