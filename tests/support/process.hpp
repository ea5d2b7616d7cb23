#pragma once

#include <sys/types.h>

#include <functional>
#include <vector>

namespace weft::test {

/// Runs `check` in a child of `fork`, which then exits as a program does.
pid_t start_child(const std::function<bool()>& check);
/// False also after a crash or a hang.
bool has_succeeded(pid_t child);
inline bool holds_in_child(const std::function<bool()>& check) { return has_succeeded(start_child(check)); }

std::vector<pid_t> threads_of_process();

}  // namespace weft::test
