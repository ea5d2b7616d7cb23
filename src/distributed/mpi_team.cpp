#include "distributed/mpi_team.hpp"

#include <cmath>

#include "backend/backend.hpp"
#include "backend/eager.hpp"
#include "core/fail.hpp"
#include "tensor/compound.hpp"
#include "transform/leaves.hpp"
#include "weft/ops/complex.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::detail {

using distributed::Reduction;

namespace {

std::span<std::byte> bytes_in(const Array& array) { return {array.data(), static_cast<std::size_t>(array.bytes())}; }

/// The dtype in which the values are sent: float64 if any of them has that precision, and otherwise float32.
DType widest(const std::vector<Tensor*>& values) {
  const auto is_wide = [](const Tensor* x) { return real_dtype(x->dtype()) == DType::f64; };
  return std::ranges::any_of(values, is_wide) ? DType::f64 : DType::f32;
}

/// Concatenates the values into one vector. A complex tensor adds its real parts, and then its imaginary parts.
Tensor pack(const std::vector<Tensor*>& values, DType dtype) {
  Leaves parts{zeros({0}, dtype)};
  for (const Tensor* x : values) {
    for (const Tensor& part : is_complex(x->dtype()) ? Leaves{real(*x), imag(*x)} : Leaves{*x}) {
      parts.push_back(reshape(part.to(dtype), {part.size()}));
    }
  }
  return concat(parts);
}

void unpack(const Tensor& flat, const std::vector<Tensor*>& values) {
  std::int64_t end = 0;
  for (Tensor* x : values) {
    const auto next = [&] {
      end += x->size();
      return reshape(slice(flat, 0, end - x->size(), end), x->shape());
    };
    const Tensor first = next();
    *x = (is_complex(x->dtype()) ? make_complex(first, next()) : first).to(x->dtype());
  }
}

/// An element of a message with both floats and integers. It has a field for each, since neither type holds all values
/// of the other.
struct Cell {
  double real;
  std::int64_t whole;
};

template <Reduction Kind>
void combine_cells(void* others, void* own, int* count, MPI_Datatype* /*type*/) {  // NOLINT(*non-const-parameter)
  const auto combine = [](const Cell& a, const Cell& b) -> Cell {
    if (Kind == Reduction::sum) {
      return {a.real + b.real, static_cast<std::int64_t>(static_cast<std::uint64_t>(a.whole) + b.whole)};
    }
    const bool takes_a = std::isnan(a.real) || (Kind == Reduction::max ? a.real > b.real : a.real < b.real);
    return {takes_a ? a.real : b.real,
            Kind == Reduction::max ? std::max(a.whole, b.whole) : std::min(a.whole, b.whole)};
  };
  auto* cells = static_cast<Cell*>(own);
  std::transform(cells, cells + *count, static_cast<const Cell*>(others), cells, combine);
}

void reduce_cells(Channel& channel, std::span<Cell> cells, Reduction reduction, std::optional<int> root) {
  MPI_User_function* function = reduction == Reduction::sum   ? &combine_cells<Reduction::sum>
                                : reduction == Reduction::max ? &combine_cells<Reduction::max>
                                                              : &combine_cells<Reduction::min>;
  MPI_Op op = MPI_OP_NULL;
  check_mpi(MPI_Op_create(function, 1, &op), "MPI_Op_create");
  // MPI_C_DOUBLE_COMPLEX only gives the size of a Cell, 16 bytes. `op` does the arithmetic.
  channel.reduce(std::as_writable_bytes(cells), MPI_C_DOUBLE_COMPLEX, op, root);
  MPI_Op_free(&op);
}

/// Flips the top bit of each uint64, so that comparing them as int64 gives the unsigned order. It is its own inverse.
void flip_unsigned(const std::vector<Tensor*>& values) {
  for (Tensor* x : values) {
    if (x->dtype() == DType::u64) *x = *x + scalar(std::uint64_t{1} << 63);
  }
}

void reduce_mixed(Channel& channel, const std::vector<Tensor*>& inexact, const std::vector<Tensor*>& exact,
                  Reduction reduction, std::optional<int> root) {
  if (reduction != Reduction::sum) flip_unsigned(exact);
  std::vector<double> reals = pack(inexact, DType::f64).to_vector<double>();
  std::vector<std::int64_t> wholes = pack(exact, DType::i64).to_vector<std::int64_t>();
  std::vector<Cell> cells(std::max(reals.size(), wholes.size()));
  for (std::size_t i = 0; i < reals.size(); ++i) cells[i].real = reals[i];
  for (std::size_t i = 0; i < wholes.size(); ++i) cells[i].whole = wholes[i];
  reduce_cells(channel, cells, reduction, root);
  for (std::size_t i = 0; i < reals.size(); ++i) reals[i] = cells[i].real;
  for (std::size_t i = 0; i < wholes.size(); ++i) wholes[i] = cells[i].whole;
  unpack(tensor(reals), inexact);
  unpack(tensor(wholes), exact);
  if (reduction != Reduction::sum) flip_unsigned(exact);
}

/// The GPU that has all the leaves, if they are all inexact and it has a Collective. Otherwise the CPU.
Device device_for_sums(const Leaves& leaves) {
  std::optional<Device> device;
  for (const Tensor& leaf : leaves) {
    if (!leaf.defined()) continue;
    if (!is_inexact(leaf.dtype()) || device.value_or(leaf.device()) != leaf.device()) return Device::cpu();
    device = leaf.device();
  }
  return device && backend_for(*device).has_collective() ? *device : Device::cpu();
}

/// The leaves as plain tensors on the CPU, where MPI can read them, or else on the GPU that they are on.
Leaves plain_on(Device device, std::string_view caller, Leaves leaves) {
  for (Tensor& leaf : leaves) {
    if (!leaf.defined()) continue;
    if (!node_of(leaf).has_data()) {
      fail("{}: ranks cannot meet inside jit, vmap or a loop. To average gradients there, use distributed::Average.",
           caller);
    }
    leaf = wrap(device.is_cpu() ? host_values(caller, leaf) : node_of(leaf).value);
  }
  return leaves;
}

/// A share of 0 gives zeros, whatever the values. On the CPU, the result is written to `room`.
Array scaled(const Array& values, double share, const Array& room) {
  if (!room.spec.device.is_cpu()) return contiguous(node_of(mul_or_zero(wrap(values), share)).value);
  const auto scale = [&]<class T>(T) {
    const auto* from = reinterpret_cast<const T*>(values.data());
    std::transform(from, from + values.spec.shape[0], reinterpret_cast<T*>(room.data()),
                   [&](T x) { return share > 0 ? static_cast<T>(x * share) : 0; });
  };
  values.spec.dtype == DType::f32 ? scale(float{}) : scale(double{});
  return room;
}

Leaves back_on_devices(Leaves leaves, const Leaves& like) {
  for (std::size_t index = 0; index < leaves.size(); ++index) {
    if (leaves[index].defined()) leaves[index] = leaves[index].to(like[index].device());
  }
  return leaves;
}

}  // namespace

void MpiTeam::meet(std::string_view caller, const NamedLeaves& tree, std::optional<int> root, Device device) {
  if (root && (*root < 0 || *root >= size()))
    fail("{}: the root is {}, but the ranks are 0 to {}.", caller, *root, size() - 1);
  channel_->meet({caller, join(Facts{{"the root", root ? std::to_string(*root) : "none"}}, facts_of(tree))}, 0, device);
}

Leaves MpiTeam::broadcast(std::string_view caller, const NamedLeaves& tree, int root) {
  Leaves leaves = plain_on(Device::cpu(), caller, tree.leaves);
  std::vector<std::byte> message;
  for (const Tensor& leaf : leaves) {
    if (!leaf.defined()) continue;
    const std::span<std::byte> bytes = bytes_in(node_of(leaf).value);
    message.insert(message.end(), bytes.begin(), bytes.end());
  }
  meet(caller, tree, root);
  channel_->broadcast(message, root);
  const std::byte* next = message.data();
  for (Tensor& leaf : leaves) {
    if (!leaf.defined()) continue;
    leaf = copy_elements(next, leaf.size(), leaf.dtype(), leaf.shape());
    next += node_of(leaf).value.bytes();
  }
  return back_on_devices(std::move(leaves), tree.leaves);
}

Leaves MpiTeam::reduce(const NamedLeaves& tree, Reduction reduction, std::optional<int> root) {
  constexpr std::array kCallers{"World::sum", "World::mean", "World::reduce by min", "World::reduce by max"};
  const char* caller = kCallers.at(static_cast<std::size_t>(reduction));
  const bool adds = reduction == Reduction::sum || reduction == Reduction::mean;
  const Device device = adds ? device_for_sums(tree.leaves) : Device::cpu();
  Leaves leaves = plain_on(device, caller, tree.leaves);
  std::vector<Tensor*> inexact;
  std::vector<Tensor*> exact;
  for (Tensor& leaf : leaves) {
    if (!leaf.defined() || (reduction == Reduction::mean && !is_inexact(leaf.dtype()))) continue;
    if (!adds) refuse_complex(caller, leaf.dtype());
    (is_inexact(leaf.dtype()) ? inexact : exact).push_back(&leaf);
  }
  if (adds && exact.empty()) {
    // Whatever may fail comes before the handshake, which tells the other ranks.
    const Array flat = copy_of(node_of(pack(inexact, widest(inexact)).to(device)).value);
    meet(caller, tree, root, device);
    channel_->sum(flat, flat, root);
    unpack(reduction == Reduction::mean ? wrap(flat) / size() : wrap(flat), inexact);
  } else {
    meet(caller, tree, root);
    reduce_mixed(*channel_, inexact, exact, reduction, root);
  }
  return root && root != rank() ? tree.leaves : back_on_devices(std::move(leaves), tree.leaves);
}

Tensor MpiTeam::average(std::string_view caller, const Shares& shares, const Tensor& weight, const Leaves& first) {
  const Tensor flat = pack(shares.values, widest(shares.values));
  HostDefinition exchange;
  exchange.name = "distributed::Average";
  const DType wide = widest_float(flat.device());
  exchange.results = {flat.spec(), {{}, wide}};
  exchange.takes_device_memory = backend_for(flat.device()).has_collective();
  exchange.function = [channel = channel_, agenda = Agenda(caller, shares.facts)](std::span<const Array> in,
                                                                                  std::span<const Array> out) {
    channel->guard([&] {
      const Device device = out[0].spec.device;
      const auto own = transfer(in[1], Device::cpu()).first().as<double>();
      if (!(own >= 0) || std::isinf(own))
        fail("{}: a rank's weight must be finite and not negative, but is {}.", agenda.caller, own);
      const double total = channel->meet(agenda, own, device);
      backend_for(device).upload(Array::filled({}, Scalar(total).to(out[1].spec.dtype)).data(), binding_of(out[1]),
                                 out[1].bytes());
      const Array share = scaled(in[0], own > 0 ? own / total : 0, out[0]);
      // On a device that may have failed, for want of memory.
      if (channel->has_devices()) channel->meet(agenda, own, device);
      channel->sum(share, out[0], {});
    });
  };
  const Leaves results = apply_host(std::move(exchange), join(Leaves{flat, weight.to(wide)}, first));
  unpack(results[0], shares.values);
  return results[1];
}

}  // namespace weft::detail
