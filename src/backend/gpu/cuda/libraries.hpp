#pragma once

// NVIDIA's libraries. Each starts at its first use, and is called by one thread at a time with the context in use.

#include <cuda.h>

#include <array>
#include <memory>

#include "backend/gpu/work.hpp"

namespace weft::detail::gpu::cuda {

/// In the order of a LibraryCall's buffers.
using Pointers = std::array<void*, 3>;

/// Memory for a library to work in, which keeps it from allocating inside a graph.
struct LibraryWorkspace {
  void* data;
  std::size_t bytes;
};

template <class Task>
class Library {
 public:
  virtual ~Library() = default;
  virtual void enqueue(const Task& task, const Pointers& pointers, LibraryWorkspace workspace, CUstream stream) = 0;
};

std::unique_ptr<Library<LibraryProduct>> start_cublas();

inline constexpr bool kHasCudnn = WEFT_HAS_CUDNN;
std::unique_ptr<Library<SlidingWindow>> start_cudnn();

/// The factors that make a library store its plain result. They are float64 for float64 work, and otherwise float32.
inline const void* one_for(DType dtype) {
  static constexpr float kSingle = 1;
  static constexpr double kDouble = 1;
  return dtype == DType::f64 ? static_cast<const void*>(&kDouble) : &kSingle;
}
inline constexpr double kZero = 0;  // its bits are zero as a float too

}  // namespace weft::detail::gpu::cuda
