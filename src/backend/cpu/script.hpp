#pragma once

// Kernels whose addresses stay the same from run to run, as a list of calls of the vector functions. For the smallest,
// finding those addresses takes as long as the arithmetic.

#include "backend/cpu/kernel.hpp"

namespace weft::detail::cpu {

class Script {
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
    const Window* windows = program.place_first(memory);
    for (const Loop& loop : program.loops) calls_.emplace_back(LoopCall{&loop, windows, extent_of(loop, program.tile)});
  }

  void run(const RunMemory& memory) const {
    for (const Call& call : calls_) {
      if (const auto* pass = std::get_if<LoopCall>(&call)) {
        pass->loop->run(*pass->loop, pass->windows, pass->extent.rows, pass->extent.columns);
      } else if (const auto* row = std::get_if<RowCall>(&call)) {
        row->function(*row->shape, row->a, row->b, row->addend, row->c);
      } else {
        (*std::get_if<const CpuKernel*>(&call))->run(memory);
      }
    }
  }

 private:
  struct LoopCall {
    const Loop* loop;
    const Window* windows;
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
  using Call = std::variant<LoopCall, RowCall, const CpuKernel*>;

  std::vector<Call> calls_;
};

}  // namespace weft::detail::cpu
