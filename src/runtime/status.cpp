#include "weft/transform/status.hpp"

#include <ostream>

#include "core/fail.hpp"
#include "ir/check.hpp"
#include "platform/call_site.hpp"

namespace weft {

std::string Status::message() const {
  return fmt::format(fmt::runtime(format_), numbers_[0], numbers_[1], numbers_[2], dtypes_[0], dtypes_[1],
                     fmt::arg("size", detail::checked_size(numbers_[0]))) +
         detail::describe(site_);
}

void Status::check() const {
  if (!ok()) throw Error(message());
}

std::ostream& operator<<(std::ostream& out, const Status& status) { return out << status.message(); }

}  // namespace weft
