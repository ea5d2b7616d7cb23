#include <nccl.h>

#include "backend/gpu/cuda/context.hpp"
#include "core/fail.hpp"

namespace weft::detail::gpu::cuda {

namespace {

void check_nccl(ncclResult_t result, std::string_view call) {
  if (result != ncclSuccess)
    fail("NCCL: {} failed: {}. {}", call, ncclGetErrorString(result), ncclGetLastError(nullptr));
}

class NcclCollective final : public Collective {
 public:
  NcclCollective(Context& context, const Ranks& ranks) : context_(context) {
    // Rank 0 sends its result too, so that the others do not wait for it if it has failed.
    struct {
      ncclUniqueId id;
      ncclResult_t result;
    } first{};
    if (ranks.own == 0) first.result = ncclGetUniqueId(&first.id);
    ranks.broadcast(std::as_writable_bytes(std::span(&first, 1)));
    check_nccl(first.result, "ncclGetUniqueId");
    const Context::Use use(context_);
    ncclComm_t made = nullptr;
    check_nccl(ncclCommInitRank(&made, ranks.count, first.id, ranks.own),
               "ncclCommInitRank, which needs a GPU for each rank,");
    communicator_.reset(made);
  }

  void sum(const Array& source, const Array& destination) override {
    const auto pointer = [](const Array& array) {
      return reinterpret_cast<void*>(pointer_to({array.buffer->data, binding_of(array).offset}));
    };
    const Context::Use use(context_);
    check_nccl(ncclAllReduce(pointer(source), pointer(destination), source.spec.shape.elements(),
                             source.spec.dtype == DType::f32 ? ncclFloat32 : ncclFloat64, ncclSum, communicator_.get(),
                             context_.stream()),
               "ncclAllReduce");
    // A rank that went on to an MPI call could keep the others' kernels waiting.
    check(cuStreamSynchronize(context_.stream()), "cuStreamSynchronize");
  }

 private:
  Context& context_;
  /// Unlike ncclCommDestroy, this waits for no other rank.
  Owned<ncclComm_t, ncclCommAbort> communicator_;
};

}  // namespace

std::unique_ptr<Collective> start_nccl(Context& context, const Ranks& ranks) {
  return std::make_unique<NcclCollective>(context, ranks);
}

}  // namespace weft::detail::gpu::cuda
