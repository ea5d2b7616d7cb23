#pragma once

#include <string>

#include "ir/program.hpp"

namespace weft::detail {

/// A line per instruction. The body of a loop follows it, indented.
std::string to_text(const Program& program);

/// A graph in Graphviz's DOT language. The body of a loop is a cluster.
std::string to_dot(const Program& program);

}  // namespace weft::detail
