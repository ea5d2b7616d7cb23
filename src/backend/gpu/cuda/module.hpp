#pragma once

#include <map>

#include "backend/gpu/cuda/context.hpp"

namespace weft::detail::gpu::cuda {

/// Each kernel is compiled and cached on its own, and as many at once as Weft has threads.
class CudaModule final : public Module {
 public:
  CudaModule(Context& context, const Source& source, int threads);
  ~CudaModule() override;

  /// The context must be in use.
  CUfunction function(const std::string& name) const;

 private:
  Context& context_;
  std::map<std::string, Owned<CUmodule, cuModuleUnload>> kernels_;
};

}  // namespace weft::detail::gpu::cuda
