#pragma once

#include <cstddef>
#include <functional>

namespace weft::test {

/// How many times `action` calls operator new on this thread.
std::size_t count_allocations(const std::function<void()>& action);

/// How many more blocks this thread has taken from operator new than it has given back, after `action`.
std::ptrdiff_t count_retained_allocations(const std::function<void()>& action);

}  // namespace weft::test
