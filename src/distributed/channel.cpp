#include "distributed/channel.hpp"

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "backend/eager.hpp"
#include "core/fail.hpp"
#include "platform/hash.hpp"
#include "platform/version.hpp"

namespace weft::detail {

namespace {

/// MPI counts in ints, so a larger message goes in parts.
constexpr std::size_t kMostBytes = 1 << 30;

void for_each_part(std::span<std::byte> bytes, const auto& send) {
  for (std::size_t first = 0; first < bytes.size(); first += kMostBytes) {
    send(bytes.data() + first, static_cast<int>(std::min(kMostBytes, bytes.size() - first)));
  }
}

bool has_mpi_ended() {
  int ended = 0;
  MPI_Finalized(&ended);
  return ended != 0;
}

/// The first difference between the texts of two Agendas, from rank 0 and from another.
std::string difference(const std::array<std::string, 2>& texts, int rank) {
  std::array<std::string, 2> callers;
  std::array<Facts, 2> facts;
  for (const int side : {0, 1}) {
    std::istringstream stream(texts[side]);
    std::getline(stream, callers[side], '\0');
    for (std::string name, fact; std::getline(stream, name, '\0') && std::getline(stream, fact, '\0');) {
      facts[side].emplace_back(name, fact);
    }
  }
  if (callers[0] != callers[1])
    return fmt::format("rank 0 is in {}, but rank {} is in {}", callers[0], rank, callers[1]);
  const auto fact_of = [&](int side, const std::string& name) {
    const auto found = std::ranges::find(facts[side], name, &Facts::value_type::first);
    return found != facts[side].end() ? found->second : "absent";
  };
  for (const Facts& side : facts) {
    for (const auto& [name, fact] : side) {
      if (fact_of(0, name) == fact_of(1, name)) continue;
      return fmt::format("{} is {} on rank 0, but {} on rank {}", name.empty() ? "the tensor" : '"' + name + '"',
                         fact_of(0, name), fact_of(1, name), rank);
    }
  }
  return fmt::format("ranks 0 and {} have the same paths, but in different orders", rank);
}

}  // namespace

void check_mpi(int code, std::string_view call) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  fail("MPI: {} failed: {}.", call, text.data());
}

void start_mpi() {
  require_library_version("libweft_distributed", weft_version());
  if (has_mpi_ended()) fail("World: MPI has been finalised, and cannot start again.");
  int runs = 0;
  MPI_Initialized(&runs);
  if (runs != 0) return;
  int level = 0;
  check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level), "MPI_Init_thread");
  std::atexit([] {
    if (!has_mpi_ended()) MPI_Finalize();
  });
}

Agenda::Agenda(std::string_view call, const Facts& facts) : caller(call), text(caller + '\0') {
  for (const auto& [name, fact] : facts) text.append(name).append(1, '\0').append(fact).append(1, '\0');
  hash = stable_hash(text);
}

/// Owns every Channel until its last handshake is complete, because until then MPI writes into its `greetings_`.
std::vector<std::unique_ptr<Channel>>& Channel::all() {
  static auto& channels = *[] {
    // MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, whoever calls it.
    const auto at_end = [](MPI_Comm, int, void*, void*) {
      for (const auto& channel : all()) channel->leave();
      for (const auto& channel : all()) channel->close(true);
      return MPI_SUCCESS;
    };
    int key = 0;
    check_mpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_end, &key, nullptr), "MPI_Comm_create_keyval");
    check_mpi(MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr), "MPI_Comm_set_attr");
    return new std::vector<std::unique_ptr<Channel>>();
  }();
  return channels;
}

std::shared_ptr<Channel> Channel::open(MPI_Comm parent) {
  std::erase_if(all(), [](const auto& channel) { return !channel->is_owned_ && channel->close(false); });
  const auto let_go = [](Channel* channel) {
    channel->leave();
    channel->is_owned_ = false;
  };
  return {all().emplace_back(new Channel(parent)).get(), let_go};
}

Channel::Channel(MPI_Comm parent) {
  check_mpi(MPI_Comm_dup(parent, &communicator_), "MPI_Comm_dup");
  check_mpi(MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
  int size = 0;
  check_mpi(MPI_Comm_size(communicator_, &size), "MPI_Comm_size");
  check_mpi(MPI_Comm_rank(communicator_, &rank_), "MPI_Comm_rank");
  greetings_.resize(size);
}

// A rank that leaves must not block, and MPI matches a non-blocking collective only with other non-blocking ones. So
// every handshake uses MPI_Iallgather.
void Channel::send(Greeting own) {
  own_ = own;
  check_mpi(MPI_Iallgather(&own_, sizeof(own_), MPI_BYTE, greetings_.data(), sizeof(own_), MPI_BYTE, communicator_,
                           &request_),
            "MPI_Iallgather");
}

std::optional<int> Channel::first(Greeting::Kind kind) const {
  const auto found = std::ranges::find(greetings_, kind, &Greeting::kind);
  return found != greetings_.end() ? std::optional(static_cast<int>(found - greetings_.begin())) : std::nullopt;
}

void Channel::await_greetings() {
  check_mpi(MPI_Wait(&request_, MPI_STATUS_IGNORE), "MPI_Wait");  // NOLINT(*MPI-Checker): `send` made the request
  if (const std::optional<int> gone = first(Greeting::leaving)) {
    why_closed_ = fmt::format("rank {} has ended, or let go of its World", *gone);
  }
}

std::string Channel::text_of(int rank, std::string own) {
  std::uint64_t length = own.size();
  broadcast(std::as_writable_bytes(std::span(&length, 1)), rank);
  own.resize(length);
  broadcast(std::as_writable_bytes(std::span(own)), rank);
  return own;
}

void Channel::fail_together(const std::string& message) {
  known_to_all_ = std::make_exception_ptr(Error(message));
  std::rethrow_exception(known_to_all_);
}

double Channel::meet(const Agenda& agenda, double number, Device device) {
  if (why_closed_.empty()) {
    send({Greeting::present, agenda.hash, stamp_, number, backend_for(device).has_collective() ? device.index() : -1});
    await_greetings();
  }
  if (!why_closed_.empty()) fail("{}: {}, so the ranks cannot meet.", agenda.caller, why_closed_);
  if (const std::optional<int> rank = first(Greeting::failed))
    fail_together(fmt::format("Rank {} failed: {}", *rank, text_of(*rank, "")));
  double total = 0;
  for (int rank = 0; rank < size(); ++rank) {
    if (greetings_[rank].hash != greetings_[0].hash) {
      const std::array texts{text_of(0, agenda.text), text_of(rank, agenda.text)};
      fail_together(fmt::format("{}: the ranks disagree: {}.", agenda.caller, difference(texts, rank)));
    }
    if (greetings_[rank].stamp != greetings_[0].stamp) {
      fail_together(
          fmt::format("{}: ranks 0 and {} were given different values. Call restore, adjust, set_params and "
                      "set_optimiser_state alike on every rank.",
                      agenda.caller, rank));
    }
    total += greetings_[rank].number;
  }
  return total;
}

void Channel::guard(const std::function<void()>& action, std::size_t stamp) {
  const std::size_t outer = std::exchange(stamp_, stamp_ ^ stamp);
  const auto report = [&](const char* message) {
    stamp_ = outer;
    if (std::exchange(known_to_all_, std::current_exception()) == std::current_exception() || !why_closed_.empty())
      return;
    send({Greeting::failed});
    await_greetings();
    if (why_closed_.empty()) text_of(first(Greeting::failed).value_or(rank_), message);
  };
  try {
    action();
  } catch (const std::exception& error) {
    report(error.what());
    throw;
  } catch (...) {
    report("it threw something that is no std::exception.");
    throw;
  }
  stamp_ = outer;
}

bool Channel::has_devices() const { return std::ranges::max(greetings_, {}, &Greeting::device).device >= 0; }

void Channel::broadcast(std::span<std::byte> bytes, int root) {
  for_each_part(bytes, [&](std::byte* part, int count) {
    check_mpi(MPI_Bcast(part, count, MPI_BYTE, root, communicator_), "MPI_Bcast");
  });
}

void Channel::reduce(std::span<std::byte> bytes, MPI_Datatype type, MPI_Op op, std::optional<int> root) {
  int each = 0;
  check_mpi(MPI_Type_size(type, &each), "MPI_Type_size");
  for_each_part(bytes, [&](std::byte* part, int count) {
    if (!root)
      return check_mpi(MPI_Allreduce(MPI_IN_PLACE, part, count / each, type, op, communicator_), "MPI_Allreduce");
    const bool is_root = root == rank_;
    check_mpi(MPI_Reduce(is_root ? MPI_IN_PLACE : part, is_root ? part : nullptr, count / each, type, op, *root,
                         communicator_),
              "MPI_Reduce");
  });
}

void Channel::sum(const Array& source, const Array& destination, std::optional<int> root) {
  if (source.bytes() == 0) return;
  Backend& backend = backend_for(destination.spec.device);
  std::vector<std::int64_t> devices;
  for (const Greeting& greeting : greetings_) devices.push_back(greeting.device);
  if (std::ranges::min(devices) >= 0) {
    std::unique_ptr<Collective>& collective = collectives_[devices];
    if (collective == nullptr)
      collective = backend.connect({rank_, size(), [&](std::span<std::byte> bytes) { broadcast(bytes, 0); }});
    return collective->sum(source, destination);
  }
  const bool is_on_cpu = destination.spec.device.is_cpu();
  const Array staged = is_on_cpu ? destination : Array::on_host(source.spec.shape, source.spec.dtype);
  if (!is_same_memory(source, staged)) copy_to_host(source, staged.data(), source.spec.dtype);
  reduce({staged.data(), static_cast<std::size_t>(staged.bytes())},
         staged.spec.dtype == DType::f32 ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM, root);
  if (!is_on_cpu) backend.upload(staged.data(), binding_of(destination), staged.bytes());
}

void Channel::leave() noexcept {
  if (!why_closed_.empty()) return;
  why_closed_ = "MPI has been finalised";
  collectives_.clear();
  own_.kind = Greeting::leaving;
  MPI_Iallgather(&own_, sizeof(own_), MPI_BYTE, greetings_.data(), sizeof(own_), MPI_BYTE, communicator_, &request_);
}

bool Channel::close(bool waits) noexcept {
  int is_done = 1;
  waits ? MPI_Wait(&request_, MPI_STATUS_IGNORE)
        : MPI_Test(&request_, &is_done, MPI_STATUS_IGNORE);  // NOLINT(*MPI-Checker)
  if (is_done != 0) MPI_Comm_free(&communicator_);
  return is_done != 0;
}

}  // namespace weft::detail
