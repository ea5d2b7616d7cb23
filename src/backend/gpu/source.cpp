#include "backend/gpu/source.hpp"

#include <fmt/core.h>

#include "codegen/c_support.hpp"
#include "platform/hash.hpp"

namespace weft::detail::gpu {

namespace {

std::string with_support(const std::string& source) {
  std::string text;
  for (const c::SupportFunction& function : c::support_functions(source)) text += function.text;
  return text + source;
}

}  // namespace

namespace {

std::string function_name(const std::string& text) { return fmt::format("weft_{:016x}", stable_hash(text)); }

}  // namespace

const std::string& Source::add_routine(const std::string& text) {
  const std::string name = function_name(text);
  return routines_.try_emplace(name, Function{fmt::format("DEVICE void {}{}", name, text)}).first->first;
}

const std::string& Source::add_kernel(const std::string& text, std::set<std::string> routines) {
  const std::string name = function_name(text);
  return kernels_.try_emplace(name, Function{fmt::format("KERNEL void {}{}", name, text), std::move(routines)})
      .first->first;
}

std::vector<std::string> Source::kernel_names() const {
  std::vector<std::string> names;
  for (const auto& [name, kernel] : kernels_) names.push_back(name);
  return names;
}

std::string Source::text_of(const std::string& kernel) const {
  std::string text;
  for (const std::string& routine : kernels_.at(kernel).calls) text += routines_.at(routine).definition;
  text += kernels_.at(kernel).definition;
  return with_support(text);
}

std::string Source::whole_text() const {
  std::string text;
  for (const auto* functions : {&routines_, &kernels_}) {
    for (const auto& [name, function] : *functions) text += function.definition;
  }
  return with_support(text);
}

}  // namespace weft::detail::gpu
