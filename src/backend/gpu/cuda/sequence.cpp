#include "backend/gpu/cuda/sequence.hpp"

#include <utility>

#include "backend/gpu/cuda/module.hpp"
#include "weft/backend/devices.hpp"

namespace weft::detail::gpu::cuda {

namespace {

/// A launch with the arguments that it was last given.
struct BoundLaunch {
  Launch launch;
  CUfunction function = nullptr;  // null for a library call
  std::vector<std::uint64_t> arguments{};
  std::vector<void*> pointers{};  // to `arguments`
  CUgraphNode node = nullptr;

  /// Returns whether anything changed.
  bool bind(std::span<const Address> slots) {
    bool changed = false;
    auto argument = arguments.begin();
    const auto set = [&](std::uint64_t value) { changed |= std::exchange(*argument++, value) != value; };
    std::visit(
        [&](const auto& work) {
          for (const Location& buffer : work.buffers) set(pointer_to(address_of(buffer, slots)));
        },
        launch);
    if (function == nullptr) set(tf32_allowed() ? 1 : 0);
    return changed;
  }

  const LibraryCall& call() const { return std::get<LibraryCall>(launch); }
  unsigned blocks() const { return static_cast<unsigned>(std::get<KernelLaunch>(launch).blocks); }
  CUDA_KERNEL_NODE_PARAMS node_parameters() {
    return {function, blocks(), 1, 1, kThreads, 1, 1, 0, pointers.data(), nullptr, nullptr, nullptr};
  }
};

class DirectSequence : public Sequence {
 public:
  DirectSequence(Context& context, std::shared_ptr<Module> module, std::vector<Launch> launches)
      : context_(context), module_(std::move(module)) {
    launches_.reserve(launches.size());
    for (Launch& launch : launches) {
      BoundLaunch& bound = launches_.emplace_back(BoundLaunch{std::move(launch)});
      const auto* kernel = std::get_if<KernelLaunch>(&bound.launch);
      bound.arguments.resize(kernel != nullptr ? kernel->buffers.size() : 4);
      if (kernel == nullptr) continue;
      bound.function = static_cast<const CudaModule&>(*module_).function(kernel->name);
      bound.arguments.insert(bound.arguments.end(), kernel->numbers.begin(), kernel->numbers.end());
      for (std::uint64_t& argument : bound.arguments) bound.pointers.push_back(&argument);
    }
  }

  void enqueue(std::span<const Address> slots) override {
    const Context::Use use(context_);
    for (BoundLaunch& launch : launches_) {
      launch.bind(slots);
      if (launch.function == nullptr) {
        context_.enqueue(launch.call(), slots, context_.stream());
      } else {
        check(cuLaunchKernel(launch.function, launch.blocks(), 1, 1, kThreads, 1, 1, 0, context_.stream(),
                             launch.pointers.data(), nullptr),
              "cuLaunchKernel");
      }
    }
  }

 protected:
  Context& context_;
  std::shared_ptr<Module> module_;
  std::vector<BoundLaunch> launches_;
};

/// The graph is built once. Before a replay, only the nodes whose buffers have moved are updated.
class GraphSequence final : public DirectSequence {
 public:
  using DirectSequence::DirectSequence;

  void enqueue(std::span<const Address> slots) override {
    const Context::Use use(context_);
    // If anything throws from here on, the next call starts afresh.
    Executable executable = std::move(executable_);
    if (executable == nullptr || !update(executable.get(), slots)) executable = instantiate(slots);
    check(cuGraphLaunch(executable.get(), context_.stream()), "cuGraphLaunch");
    executable_ = std::move(executable);
  }

 private:
  using Executable = Owned<CUgraphExec, cuGraphExecDestroy>;

  /// False if a library now wants other kernels than the graph has room for.
  bool update(CUgraphExec executable, std::span<const Address> slots) {
    for (BoundLaunch& launch : launches_) {
      if (!launch.bind(slots)) continue;
      if (launch.function != nullptr) {
        const CUDA_KERNEL_NODE_PARAMS parameters = launch.node_parameters();
        check(cuGraphExecKernelNodeSetParams(executable, launch.node, &parameters), "cuGraphExecKernelNodeSetParams");
      } else if (cuGraphExecChildGraphNodeSetParams(executable, launch.node,
                                                    context_.capture(launch.call(), slots).get()) != CUDA_SUCCESS) {
        return false;
      }
    }
    return true;
  }

  Executable instantiate(std::span<const Address> slots) {
    CUgraph graph = nullptr;
    check(cuGraphCreate(&graph, 0), "cuGraphCreate");
    graph_.reset(graph);
    const BoundLaunch* previous = nullptr;
    for (BoundLaunch& launch : launches_) {
      launch.bind(slots);
      if (launch.function != nullptr) {
        const CUDA_KERNEL_NODE_PARAMS parameters = launch.node_parameters();
        check(cuGraphAddKernelNode(&launch.node, graph, nullptr, 0, &parameters), "cuGraphAddKernelNode");
      } else {
        check(cuGraphAddChildGraphNode(&launch.node, graph, nullptr, 0, context_.capture(launch.call(), slots).get()),
              "cuGraphAddChildGraphNode");
      }
      if (previous != nullptr) link(*previous, launch);
      previous = &launch;
    }
    CUgraphExec executable = nullptr;
    check(cuGraphInstantiate(&executable, graph, 0), "cuGraphInstantiate");
    return Executable(executable);
  }

  /// A generated kernel waits for its predecessor by itself where the hardware allows, which hides its start.
  void link(const BoundLaunch& first, const BoundLaunch& second) {
    CUgraphEdgeData edge{};
    if (context_.architecture() >= 90 && first.function != nullptr && second.function != nullptr) {
      edge.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
      edge.type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
    }
    check(cuGraphAddDependencies_v2(graph_.get(), &first.node, &second.node, &edge, 1), "cuGraphAddDependencies");
  }

  Owned<CUgraph, cuGraphDestroy> graph_;  // its nodes name those of the executable
  Executable executable_;
};

}  // namespace

std::unique_ptr<Sequence> make_sequence(Context& context, std::shared_ptr<Module> module, std::vector<Launch> launches,
                                        Effort effort) {
  const Context::Use use(context);
  if (effort == Effort::replayed && launches.size() > 1) {
    return std::make_unique<GraphSequence>(context, std::move(module), std::move(launches));
  }
  return std::make_unique<DirectSequence>(context, std::move(module), std::move(launches));
}

}  // namespace weft::detail::gpu::cuda
