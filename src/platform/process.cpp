#include "platform/process.hpp"

#include <cxxabi.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <malloc.h>
#include <cstdlib>
#include <memory>

#include "platform/version.hpp"

const char* weft_version() { return weft::detail::kVersion; }

namespace weft::detail {

int on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  return ::pthread_atfork(before, in_parent, in_child);
}

void advise_huge_pages(void* data, std::int64_t bytes) { ::madvise(data, bytes, MADV_HUGEPAGE); }

bool is_terminal(std::FILE* stream) { return ::isatty(::fileno(stream)) == 1; }

int terminal_columns(std::FILE* terminal) {
  winsize size{};
  ::ioctl(::fileno(terminal), TIOCGWINSZ, &size);
  return size.ws_col > 0 ? size.ws_col : 80;
}

std::string demangled(const char* name) {
  const std::unique_ptr<char, void (*)(void*)> full(abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
  return full != nullptr ? full.get() : name;
}

void release_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace weft::detail
