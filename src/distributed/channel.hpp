#pragma once

// Weft's own MPI communicator. MPI hangs or corrupts memory when ranks disagree about a collective call, so each call
// starts with a handshake, `meet`. Every rank sends a Greeting, which holds a hash of the call that it is about to
// make, or says that the rank has failed or is leaving. All ranks see all Greetings, so they all go on or all throw.

#include <mpi.h>

#include <map>
#include <span>

#include "backend/backend.hpp"
#include "optim/team.hpp"

namespace weft::detail {

/// Throws a weft::Error that names the call and the cause.
void check_mpi(int code, std::string_view call);

/// Starts MPI unless it runs. Throws if it has ended.
void start_mpi();

/// The description of a collective call, which must be the same on all ranks.
struct Agenda {
  Agenda(std::string_view call, const Facts& facts);

  std::string caller;
  std::string text;  // the caller, and each name and fact, with a zero after each
  std::uint64_t hash;
};

class Channel {
 public:
  /// When the last owner releases the Channel, or MPI ends, the other ranks are told that this rank has left.
  static std::shared_ptr<Channel> open(MPI_Comm parent);

  int rank() const { return rank_; }
  int size() const { return static_cast<int>(greetings_.size()); }

  /// The handshake. Throws unless all ranks have the same agenda, and returns the sum of their `number`s. `device` is
  /// that of the values that `sum` is about to get.
  double meet(const Agenda& agenda, double number = 0, Device device = Device::cpu());
  /// Implements `Team::guard`.
  void guard(const std::function<void()>& action, std::size_t stamp = 0);

  // Call these only after `meet`.
  /// Whether any rank's device has a Collective.
  bool has_devices() const;
  void broadcast(std::span<std::byte> bytes, int root);
  /// Of contiguous float32 or float64 arrays, which may be the same. It goes through the CPU, unless the device of
  /// every rank has a Collective. Only `root` needs the result, or all ranks if there is none.
  void sum(const Array& source, const Array& destination, std::optional<int> root);
  /// Reduces in place. The result goes to `root`, or to all ranks if there is none.
  void reduce(std::span<std::byte> bytes, MPI_Datatype type, MPI_Op op, std::optional<int> root);

 private:
  struct Greeting {
    enum Kind : std::uint8_t { present, failed, leaving };

    std::uint64_t kind;
    std::uint64_t hash = 0;
    std::uint64_t stamp = 0;
    double number = 0;
    /// The index of a device that has a Collective, or -1.
    std::int64_t device = -1;
  };

  explicit Channel(MPI_Comm parent);

  void send(Greeting own);
  /// The first rank whose greeting was of this kind.
  std::optional<int> first(Greeting::Kind kind) const;
  /// Waits for the handshake to complete. If a rank has left, the Channel sends nothing from then on.
  void await_greetings();
  std::string text_of(int rank, std::string own);
  /// Throws an error that every other rank also throws, so that `guard` does not report it to them.
  [[noreturn]] void fail_together(const std::string& message);
  void leave() noexcept;
  /// Frees the communicator, and returns true, if the handshake that `leave` started is complete. With `waits`, it
  /// waits for that.
  bool close(bool waits) noexcept;
  static std::vector<std::unique_ptr<Channel>>& all();

  MPI_Comm communicator_ = MPI_COMM_NULL;
  int rank_ = 0;
  Greeting own_{};
  std::vector<Greeting> greetings_;
  /// By the devices of all ranks, so that all ranks connect anew if one changes its device.
  std::map<std::vector<std::int64_t>, std::unique_ptr<Collective>> collectives_;
  MPI_Request request_ = MPI_REQUEST_NULL;
  std::string why_closed_;  // empty while it is open
  bool is_owned_ = true;
  std::size_t stamp_ = 0;
  std::exception_ptr known_to_all_;  // the last error that all ranks already know of
};

}  // namespace weft::detail
