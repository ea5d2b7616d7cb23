#include "io/checksum.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include "tensor/node.hpp"

namespace weft::detail {

void Checksum::add(std::string_view bytes) {
  if (!bytes.empty()) value_ = crc32_z(value_, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

void Checksum::add(const Tensor& x) {
  const Array values = host_values("checksum", x);
  add({reinterpret_cast<const char*>(values.data()), static_cast<std::size_t>(values.bytes())});
}

std::string Checksum::text() const { return fmt::format("{:08x}", value_); }

}  // namespace weft::detail
