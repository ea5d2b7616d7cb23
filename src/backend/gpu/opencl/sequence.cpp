#include <clblast.h>

#include "backend/gpu/opencl/api.hpp"
#include "platform/kernel_cache.hpp"

namespace weft::detail::gpu::opencl {

namespace {

struct OpenClModule final : Module {
  Owned<cl_program, clReleaseProgram> program;

  void build(cl_device_id device, cl_program created) {
    program.reset(created);
    const cl_int status = clBuildProgram(created, 1, &device, "-w", nullptr, nullptr);
    if (status == CL_BUILD_PROGRAM_FAILURE) {
      fail("OpenCL: the driver could not compile a kernel. One that uses f64 needs a device with float64.\n{}",
           text_info(clGetProgramBuildInfo, created, device, CL_PROGRAM_BUILD_LOG));
    }
    check(status, "clBuildProgram");
  }

  std::string binary() const {
    std::size_t size = 0;
    check(clGetProgramInfo(program.get(), CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, nullptr), "clGetProgramInfo");
    std::string bytes(size, '\0');
    char* data = bytes.data();
    check(clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof(data), &data, nullptr), "clGetProgramInfo");
    return bytes;
  }
};

template <class T>
void multiply(const LibraryCall& call, std::span<const Address> slots, cl_command_queue queue) {
  const auto memory = [&](int buffer) { return memory_of(address_of(call.buffers[buffer], slots)); };
  const auto start = [&](int buffer) { return address_of(call.buffers[buffer], slots).offset / sizeof(T); };
  const auto order = [](const LibraryMatrix& matrix) {
    return matrix.transposed ? clblast::Transpose::kYes : clblast::Transpose::kNo;
  };
  const auto& product = std::get<LibraryProduct>(call.task);
  // Only now is it known where a view starts.
  for (const int operand : {0, 1, 2}) {
    if (start(operand) + product.span(operand) > kClBlastReach)
      fail(
          "matmul: on OpenCL, a large operand cannot be a view that ends past element 2^31 of its tensor. Copy it "
          "first.");
  }
  const auto& [dtype, batch, rows, columns, depth, a, b, c] = product;
  constexpr auto kLayout = clblast::Layout::kRowMajor;
  const clblast::StatusCode status =
      batch == 1
          ? clblast::Gemm<T>(kLayout, order(a), order(b), rows, columns, depth, 1, memory(0), start(0), a.pitch,
                             memory(1), start(1), b.pitch, 0, memory(2), start(2), c.pitch, &queue)
          : clblast::GemmStridedBatched<T>(kLayout, order(a), order(b), rows, columns, depth, 1, memory(0), start(0),
                                           a.pitch, a.batch_stride, memory(1), start(1), b.pitch, b.batch_stride, 0,
                                           memory(2), start(2), c.pitch, c.batch_stride, batch, &queue);
  check(static_cast<cl_int>(status), "CLBlast's product");
}

class OpenClSequence final : public Sequence {
 public:
  OpenClSequence(cl_command_queue queue, cl_program program, std::vector<Launch> launches)
      : queue_(queue), launches_(std::move(launches)) {
    for (const Launch& launch : launches_) {
      const auto* kernel = std::get_if<KernelLaunch>(&launch);
      kernels_.emplace_back(kernel != nullptr ? create("clCreateKernel", clCreateKernel, program, kernel->name.c_str())
                                              : nullptr);
    }
  }

  void enqueue(std::span<const Address> slots) override {
    for (std::size_t index = 0; index < launches_.size(); ++index) {
      if (const auto* call = std::get_if<LibraryCall>(&launches_[index])) {
        const bool is_single = std::get<LibraryProduct>(call->task).dtype == DType::f32;
        (is_single ? multiply<float> : multiply<double>)(*call, slots, queue_);
      } else {
        enqueue_kernel(kernels_[index].get(), std::get<KernelLaunch>(launches_[index]), slots);
      }
    }
    check(clFlush(queue_), "clFlush");
  }

 private:
  void enqueue_kernel(cl_kernel kernel, const KernelLaunch& launch, std::span<const Address> slots) const {
    cl_uint position = 0;
    const auto add = [&]<class T>(T value) {
      check(clSetKernelArg(kernel, position++, sizeof(T), &value), "clSetKernelArg");
    };
    for (const Location& buffer : launch.buffers) {
      const Address address = address_of(buffer, slots);
      add(memory_of(address));
      add(address.offset);
    }
    for (const std::int64_t number : launch.numbers) add(number);
    const std::size_t local = kThreads;
    const std::size_t global = launch.blocks * local;
    check(clEnqueueNDRangeKernel(queue_, kernel, 1, nullptr, &global, &local, 0, nullptr, nullptr),
          "clEnqueueNDRangeKernel");
  }

  cl_command_queue queue_;
  std::vector<Launch> launches_;
  std::vector<Owned<cl_kernel, clReleaseKernel>> kernels_;  // each keeps its program alive
};

}  // namespace

bool has_float64(const Queue& queue) {
  if (text_info(clGetDeviceInfo, queue.device, CL_DEVICE_EXTENSIONS).find("cl_khr_fp64") == std::string::npos)
    return false;
  // A driver's settings may still turn it off.
  const char* text = "#ifdef cl_khr_fp64\n__kernel void wide() {}\n#else\n__kernel void narrow() {}\n#endif\n";
  OpenClModule trial;
  trial.build(queue.device,
              create("clCreateProgramWithSource", clCreateProgramWithSource, queue.context, 1, &text, nullptr));
  return text_info(clGetProgramInfo, trial.program.get(), CL_PROGRAM_KERNEL_NAMES) == "wide";
}

std::shared_ptr<Module> build_module(const Queue& queue, const std::string& source) {
  const std::string text = std::string(kOpenCl.prelude) + source;
  const std::string key = fmt::format("{} {}\n{}", text_info(clGetDeviceInfo, queue.device, CL_DEVICE_NAME),
                                      text_info(clGetDeviceInfo, queue.device, CL_DRIVER_VERSION), text);
  auto module = std::make_shared<OpenClModule>();
  const auto compile = [&] {
    const char* data = text.c_str();
    module->build(queue.device,
                  create("clCreateProgramWithSource", clCreateProgramWithSource, queue.context, 1, &data, nullptr));
    return module->binary();
  };
  load_or_compile(key, compile, [&](const std::string& binary) {
    const auto* data = reinterpret_cast<const unsigned char*>(binary.data());
    const std::size_t size = binary.size();
    module->build(queue.device, create("clCreateProgramWithBinary", clCreateProgramWithBinary, queue.context, 1,
                                       &queue.device, &size, &data, nullptr));
  });
  return module;
}

std::unique_ptr<Sequence> make_sequence(const Queue& queue, const Module& module, std::vector<Launch> launches) {
  return std::make_unique<OpenClSequence>(queue.queue, static_cast<const OpenClModule&>(module).program.get(),
                                          std::move(launches));
}

}  // namespace weft::detail::gpu::opencl
