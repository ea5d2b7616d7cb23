#pragma once

#include <CL/cl.h>

#include <memory>

#include "backend/gpu/driver.hpp"
#include "core/fail.hpp"

namespace weft::detail::gpu::opencl {

inline void check(cl_int status, std::string_view call) {
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY) {
    fail("OpenCL: {} ran out of memory.", call);
  }
  if (status != CL_SUCCESS) fail("OpenCL: {} failed with status {}.", call, status);
}

template <class Handle, auto Release>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::integral_constant<decltype(Release), Release>>;

/// Calls one of the functions whose last argument receives their status.
template <class Function, class... Args>
auto create(std::string_view call, Function function, Args... args) {
  cl_int status = CL_SUCCESS;
  const auto handle = function(args..., &status);
  check(status, call);
  return handle;
}

/// Calls one of the clGet...Info functions for a text.
template <class Function, class... Args>
std::string text_info(Function function, Args... args) {
  std::size_t size = 0;
  check(function(args..., 0, nullptr, &size), "a query");
  std::string text(size, '\0');
  check(function(args..., size, text.data(), nullptr), "a query");
  return text.c_str();
}

inline cl_mem memory_of(Address address) { return reinterpret_cast<cl_mem>(address.base); }

/// CLBlast's kernels count elements in an int.
inline constexpr std::int64_t kClBlastReach = std::numeric_limits<std::int32_t>::max();

struct Queue {
  cl_device_id device;
  cl_context context;
  cl_command_queue queue;
};

/// Whether the device's compiler offers it.
bool has_float64(const Queue& queue);
std::shared_ptr<Module> build_module(const Queue& queue, const std::string& source);
std::unique_ptr<Sequence> make_sequence(const Queue& queue, const Module& module, std::vector<Launch> launches);

}  // namespace weft::detail::gpu::opencl
