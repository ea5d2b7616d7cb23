#pragma once

// Kernels whose addresses stay the same from run to run, as a list of calls of the vector functions. For the smallest,
// finding those addresses takes as long as the arithmetic.

#include "backend/cpu/runtime/kernel.hpp"

namespace weft::detail::cpu {

class CallList {
 public:
  /// Keeps its capacity, so the same kernels can be added again with no allocation.
  void clear() { calls_.clear(); }

  /// One that finds its own addresses.
  void add(const CpuKernel& kernel) { calls_.emplace_back(&kernel); }
  void add(RowFunction function, const RowShape& shape, const void* a, const void* b, const void* addend, void* c) {
    calls_.emplace_back(RowCall{function, &shape, a, b, addend, c});
  }
  /// The first tile.
  void add(const TileProgram& program, const TaskMemory& memory) {
    const TileView* views = program.place_first(memory);
    for (const TileLoop& loop : program.loops)
      calls_.emplace_back(TileCall{&loop, views, extent_of(loop, program.tile)});
  }

  void run(const RunMemory& memory) const {
    for (const Call& call : calls_) {
      if (const auto* pass = std::get_if<TileCall>(&call)) {
        pass->loop->run(*pass->loop, pass->views, pass->extent.rows, pass->extent.columns);
      } else if (const auto* row = std::get_if<RowCall>(&call)) {
        row->function(*row->shape, row->a, row->b, row->addend, row->c);
      } else {
        (*std::get_if<const CpuKernel*>(&call))->run(memory);
      }
    }
  }

 private:
  struct TileCall {
    const TileLoop* loop;
    const TileView* views;
    TileShape extent;
  };
  struct RowCall {
    RowFunction function;
    const RowShape* shape;
    const void* a;
    const void* b;
    const void* addend;
    void* c;
  };
  using Call = std::variant<TileCall, RowCall, const CpuKernel*>;

  std::vector<Call> calls_;
};

}  // namespace weft::detail::cpu
