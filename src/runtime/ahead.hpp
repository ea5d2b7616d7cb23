#pragma once

// What `compile` and `export_c` ask of a function, since both run it later, with nothing but its inputs.

#include "ir/program.hpp"
#include "transform/leaves.hpp"

namespace weft::detail {

std::vector<Spec> specs_on_cpu(const Leaves& leaves);

/// `f` takes the weights and then the inputs.
Program trace_ahead(const char* caller, const FlatFunction& f, const Leaves& weights, const Leaves& inputs);

void refuse_host_ops(std::string_view caller, const Program& program);

}  // namespace weft::detail
