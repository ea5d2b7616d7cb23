#include "core/sharing.hpp"

#include <unordered_map>

#include "core/lifetime.hpp"
#include "platform/hash.hpp"

namespace weft::detail {

std::shared_ptr<Buffer> shared_by_content(const std::shared_ptr<Buffer>& buffer) {
  if (buffer->bytes < kLeastSharedBytes) return buffer;
  const auto text = [](const Buffer& x) { return std::string_view(reinterpret_cast<const char*>(x.data), x.bytes); };
  const std::uint64_t hash = stable_hash(text(*buffer));
  auto& known = immortal([] { return std::unordered_map<std::uint64_t, std::weak_ptr<Buffer>>(); });
  std::shared_ptr<Buffer> earlier;
  {
    const auto lock = lock_briefly(&known);
    std::erase_if(known, [](const auto& entry) { return entry.second.expired(); });
    earlier = known.try_emplace(hash, buffer).first->second.lock();
  }
  return earlier != nullptr && earlier != buffer && text(*earlier) == text(*buffer) ? earlier : buffer;
}

}  // namespace weft::detail
