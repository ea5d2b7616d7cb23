#pragma once

#include <cstdint>
#include <cstdio>
#include <string>

namespace weft::detail {

/// Registers functions that run before each `fork`, and after it in the parent and in the child. Any may be null.
/// It returns a value so that it can initialise a static.
int on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

/// Asks for huge pages behind this memory. The system may decline.
void advise_huge_pages(void* data, std::int64_t bytes);

bool is_terminal(std::FILE* stream);
/// 80 if the terminal does not say.
int terminal_columns(std::FILE* terminal);

/// A name from `std::type_info` as it is written in C++.
std::string demangled(const char* name);

/// Gives the free pages inside the heap back to the system.
void release_free_memory();

}  // namespace weft::detail
