#pragma once

// Weft's own communicator. MPI hangs or corrupts memory when ranks disagree about a collective call, so each starts
// with a meeting: a few bytes from every rank, which say what it is about to do, or that it has failed, or that it is
// leaving. All ranks then know the same, and either go on or throw.

#include <mpi.h>

#include <span>

#include "optim/team.hpp"

namespace weft::detail {

/// Throws a weft::Error that names the call and the cause.
void check_mpi(int code, std::string_view call);

/// Starts MPI unless it runs. Throws if it has ended.
void start_mpi();

/// A collective call, as all ranks must see it.
struct Agenda {
  Agenda(std::string_view call, const Facts& facts);

  std::string caller;
  std::string text;  // the caller, and each name and fact, with a zero after each
  std::uint64_t hash;
};

class Channel {
 public:
  /// When the last owner lets go, or MPI ends, the other ranks are told that this one has left.
  static std::shared_ptr<Channel> open(MPI_Comm parent);

  int rank() const { return rank_; }
  int size() const { return static_cast<int>(greetings_.size()); }

  /// Returns the sum of the ranks' numbers.
  double meet(const Agenda& agenda, double number = 0);
  /// As in Team.
  void guard(const std::function<void()>& action, std::size_t stamp = 0);

  // These follow a meeting.
  void broadcast(std::span<std::byte> bytes, int root);
  /// In place, for all ranks unless there is a root.
  void reduce(std::span<std::byte> bytes, MPI_Datatype type, MPI_Op op, std::optional<int> root);

 private:
  struct Greeting {
    enum Kind : std::uint8_t { present, failed, leaving };

    std::uint64_t kind;
    std::uint64_t hash = 0;
    std::uint64_t stamp = 0;
    double number = 0;
  };

  explicit Channel(MPI_Comm parent);

  void send(Greeting own);
  /// The first rank whose greeting was of this kind.
  std::optional<int> first(Greeting::Kind kind) const;
  /// If a rank has left, nothing more is sent.
  void await_greetings();
  std::string text_of(int rank, std::string own);
  /// Throws what every rank is about to throw.
  [[noreturn]] void fail_together(const std::string& message);
  void leave() noexcept;
  /// Frees the communicator if all ranks have answered the farewell, or once they have if it `waits`.
  bool close(bool waits) noexcept;
  static std::vector<std::unique_ptr<Channel>>& all();

  MPI_Comm communicator_ = MPI_COMM_NULL;
  int rank_ = 0;
  Greeting own_{};
  std::vector<Greeting> greetings_;
  MPI_Request request_ = MPI_REQUEST_NULL;
  std::string why_closed_;  // empty while it is open
  bool is_owned_ = true;
  std::size_t stamp_ = 0;
  std::exception_ptr known_to_all_;  // the last error that every rank has heard of
};

}  // namespace weft::detail
