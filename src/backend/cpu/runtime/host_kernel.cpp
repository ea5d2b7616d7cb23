#include "backend/cpu/runtime/kernel.hpp"
#include "platform/float_mode.hpp"

namespace weft::detail::cpu {

namespace {

class HostKernel final : public CpuKernel {
 public:
  explicit HostKernel(HostCall call) : call_(std::move(call)) {}

  std::int64_t scratch_bytes() const override { return 0; }

  void run(const RunMemory& memory) const override {
    if (memory.has_failed()) return;
    const auto borrow = [&](const std::vector<HostCall::Argument>& arguments) {
      std::vector<Array> arrays;
      for (const auto& [spec, access] : arguments) {
        Array& array = arrays.emplace_back(Array{spec, {contiguous_strides(spec.shape)}, std::make_shared<Buffer>()});
        array.buffer->data = access.slot < 0 ? nullptr : memory.address(access);
        array.buffer->bytes = array.bytes();
      }
      return arrays;
    };
    const FloatMode callers(memory.callers_mode);
    call_.definition->function(borrow(call_.operands), borrow(call_.results));
  }

 private:
  HostCall call_;
};

}  // namespace

std::unique_ptr<CpuKernel> make_kernel(const HostCall& call, const VectorKernels& /*kernels*/) {
  return std::make_unique<HostKernel>(call);
}

}  // namespace weft::detail::cpu
