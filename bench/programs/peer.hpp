// The third side of a program: JAX, or C that CasADi generates. Both come from a Python process, program_peers.py.
#pragma once

#include <sys/types.h>

#include <cstdio>
#include <filesystem>

#include "harness.hpp"

namespace programs {

struct Peer {
  std::string name;
  detail::Side side;
};

/// The Python process, and a temporary folder for the files that go to it and come from it.
class PeerServer {
 public:
  /// Pins this thread to one core, which the process inherits. The shell runs `command` on the folder.
  explicit PeerServer(const std::string& command);
  PeerServer(const PeerServer&) = delete;
  PeerServer& operator=(const PeerServer&) = delete;
  ~PeerServer();

  /// Compiles a program's peer for these inputs. It must not outlive the server.
  Peer prepare(const std::string& program, const std::vector<weft::Tensor>& inputs);

 private:
  /// Returns the seconds that the calls took, by the process's own clock.
  double request(const std::string& program, std::int64_t calls);

  std::filesystem::path folder_;
  pid_t process_ = 0;
  std::FILE* connection_ = nullptr;
};

}  // namespace programs
