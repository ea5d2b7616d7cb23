#include "support/process.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>

namespace weft::test {

pid_t start_child(const std::function<bool()>& check) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child != 0) return child;
  alarm(120);
  bool holds = false;
  try {
    holds = check();
  } catch (const std::exception& error) {
    std::cerr << "in a child: " << error.what() << '\n';
  }
#if defined(__SANITIZE_ADDRESS__)
  // The leak checker would blame the child for what its parent's other threads hold.
  _exit(holds ? 0 : 1);
#else
  std::exit(holds ? 0 : 1);
#endif
}

bool has_succeeded(pid_t child) {
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

std::vector<pid_t> threads_of_process() {
  std::vector<pid_t> threads;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task"))
    threads.push_back(std::stoi(task.path().filename()));
  return threads;
}

}  // namespace weft::test
