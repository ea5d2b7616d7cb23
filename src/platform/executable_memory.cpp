#include "platform/executable_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "platform/fail.hpp"

namespace weft::detail {

namespace {

/// Null if the system refuses, and then errno says why.
std::byte* map_code(std::span<const std::byte> code) {
  void* pages = mmap(nullptr, code.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  std::ranges::copy(code, static_cast<std::byte*>(pages));
  if (mprotect(pages, code.size(), PROT_READ | PROT_EXEC) != 0) {
    munmap(pages, code.size());
    return nullptr;
  }
  __builtin___clear_cache(static_cast<char*>(pages), static_cast<char*>(pages) + code.size());
  return static_cast<std::byte*>(pages);
}

}  // namespace

bool ExecutableMemory::is_allowed() {
  const std::byte any{};
  std::byte* page = map_code({&any, 1});
  return page != nullptr && munmap(page, 1) == 0;
}

ExecutableMemory::ExecutableMemory(std::span<const std::byte> code) : data_(map_code(code)), bytes_(code.size()) {
  if (data_ != nullptr) return;
  fail("Cannot map {} bytes of generated code: {}. With WEFT_CODEGEN=off, Weft generates none.", bytes_,
       std::generic_category().message(errno));
}

ExecutableMemory::~ExecutableMemory() { munmap(data_, bytes_); }

bool wants_perf_map() {
  const char* setting = std::getenv("WEFT_PERF_MAP");
  return setting != nullptr && std::string_view(setting) == "1";
}

void add_to_perf_map(const std::byte* code, std::size_t bytes, std::string_view name) {
  const std::string path = fmt::format("/tmp/perf-{}.map", getpid());
  const std::string line = fmt::format("{:x} {:x} {}\n", reinterpret_cast<std::uintptr_t>(code), bytes, name);
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
  const bool is_written = file >= 0 && write(file, line.data(), line.size()) == std::ssize(line);
  if (file >= 0) close(file);
  if (!is_written) fail("WEFT_PERF_MAP: cannot write '{}'.", path);
}

}  // namespace weft::detail
