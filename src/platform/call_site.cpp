#include "platform/call_site.hpp"

#include <backtrace.h>
#include <cxxabi.h>
#include <fmt/core.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <memory>
#include <vector>

namespace weft::detail {

class CallSite {
 public:
  std::vector<std::uintptr_t> addresses;
  const CallSite* next = nullptr;
};

namespace {

constexpr std::size_t kMostFrames = 128, kLists = 1024;

constexpr std::string_view kOwnSources =
    std::string_view(__FILE__).substr(0, std::string_view(__FILE__).rfind("platform/"));

void ignore_error(void* /*data*/, const char* /*message*/, int /*number*/) {}

backtrace_state* symbols() {
  static backtrace_state* const kState = backtrace_create_state(nullptr, 1, ignore_error, nullptr);
  return kState;
}

/// By its mangled name, in which the outermost namespace comes first.
bool is_users_function(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of("_ZNKRO"), name.size()));
  return !name.empty() && !name.starts_with("4weft") && !name.starts_with("St") && !name.starts_with("9__gnu_cxx");
}

struct Found {
  std::string function, place;
};

}  // namespace

const CallSite* current_call_site() {
  auto site = std::make_unique<CallSite>();
  const auto add = [](void* data, std::uintptr_t address) {
    std::vector<std::uintptr_t>& addresses = static_cast<CallSite*>(data)->addresses;
    addresses.push_back(address);
    return addresses.size() < kMostFrames ? 0 : 1;
  };
  backtrace_simple(symbols(), 1, add, ignore_error, site.get());

  static std::array<std::atomic<const CallSite*>, kLists> lists{};
  std::uintptr_t hash = 0;
  for (const std::uintptr_t address : site->addresses) hash = hash * 31 + address;
  std::atomic<const CallSite*>& list = lists[hash % kLists];
  for (const CallSite* known = site->next = list; known != nullptr; known = known->next) {
    if (known->addresses == site->addresses) return known;
  }
  while (!list.compare_exchange_weak(site->next, site.get())) {
  }
  return site.release();
}

std::string describe(const CallSite* site) {
  const auto with_line = [](void* data, std::uintptr_t, const char* file, int line, const char* /*function*/) {
    const std::string_view path = file != nullptr ? file : "";
    if (path.empty() || path.find("include/weft/") != path.npos || path.find("/c++/") != path.npos ||
        path.starts_with(kOwnSources))
      return 0;
    static_cast<Found*>(data)->place = fmt::format("{}:{}", path, line);
    return 1;
  };
  const auto with_symbol = [](void* data, std::uintptr_t, const char* name, std::uintptr_t, std::uintptr_t) {
    static_cast<Found*>(data)->function = name != nullptr ? name : "";
  };
  for (const std::uintptr_t address : site != nullptr ? site->addresses : std::vector<std::uintptr_t>()) {
    Found found;
    backtrace_syminfo(symbols(), address, with_symbol, ignore_error, &found);
    backtrace_pcinfo(symbols(), address, with_line, ignore_error, &found);
    if (!found.place.empty()) return fmt::format(" The op was made at {}.", found.place);
    if (!is_users_function(found.function)) continue;
    const std::unique_ptr<char, decltype(&std::free)> name(
        abi::__cxa_demangle(found.function.c_str(), nullptr, nullptr, nullptr), std::free);
    return fmt::format(" The op was made in {:.200}. Compile with -g to see the line.",
                       name ? name.get() : found.function);
  }
  return "";
}

}  // namespace weft::detail
