#include "platform/kernel_cache.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>

#include "platform/hash.hpp"
#include "weft/core/error.hpp"

namespace weft::detail {

namespace {

namespace fs = std::filesystem;

constexpr std::size_t kHashDigits = 16;

std::string hash_text(std::string_view bytes) { return fmt::format("{:016x}", stable_hash(bytes)); }

/// Empty unless it exists or can be made, and nobody else can put code in it.
fs::path private_folder() {
  fs::path folder;
  for (const auto& [variable, below] :
       {std::pair{"HOME", ".cache/weft/kernels"}, {"XDG_CACHE_HOME", "weft/kernels"}, {"WEFT_CACHE_DIR", "kernels"}}) {
    if (const char* value = std::getenv(variable); value != nullptr && *value != '\0') folder = fs::path(value) / below;
  }
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  ::mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  const bool is_private = ::stat(folder.c_str(), &status) == 0 && status.st_uid == ::geteuid() &&
                          (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return is_private ? folder : fs::path();
}

void write_atomically(const fs::path& path, const std::string& bytes) {
  std::string temporary = path.string() + ".XXXXXX";
  const int file = ::mkstemp(temporary.data());
  if (file < 0) return;
  const bool is_whole = ::write(file, bytes.data(), bytes.size()) == std::ssize(bytes);
  if (::close(file) != 0 || !is_whole || ::rename(temporary.c_str(), path.c_str()) != 0) ::unlink(temporary.c_str());
}

std::optional<std::string> read_entry(const fs::path& path, const std::string& heading) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  const std::string_view entry = contents.view();
  if (!entry.starts_with(heading) || entry.size() <= heading.size() + kHashDigits) return std::nullopt;
  const std::string_view binary = entry.substr(heading.size() + kHashDigits);
  if (entry.substr(heading.size(), kHashDigits) != hash_text(binary)) return std::nullopt;
  return std::string(binary);
}

}  // namespace

void load_or_compile(const std::string& key, const std::function<std::string()>& compile,
                     const std::function<void(const std::string&)>& load) {
  const fs::path folder = private_folder();
  const fs::path path = folder / hash_text(key);
  const std::string heading = key + '\0';
  if (const std::optional<std::string> stored = folder.empty() ? std::nullopt : read_entry(path, heading)) {
    try {
      return load(*stored);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a new driver may refuse what an old one made
    }
  }
  const std::string binary = compile();
  if (!folder.empty()) write_atomically(path, heading + hash_text(binary) + binary);
}

}  // namespace weft::detail
