#include "platform/kernel_cache.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

#include "weft/core/error.hpp"

namespace weft::test {
namespace {

namespace fs = std::filesystem;

class KernelCache : public testing::Test {
 protected:
  KernelCache() {
    if (const char* setting = std::getenv("WEFT_CACHE_DIR")) previous_ = setting;
    setenv("WEFT_CACHE_DIR", mkdtemp(root_.data()), 1);
  }
  ~KernelCache() override {
    setenv("WEFT_CACHE_DIR", previous_.c_str(), 1);
    fs::remove_all(root_);
  }

  fs::path folder() const { return fs::path(root_) / "kernels"; }
  /// The compilations so far, after one more request.
  int request(const std::string& key, bool refuses = false) {
    const std::string binary = key + std::string(3, '\0') + "code";
    detail::load_or_compile(
        key, [&] { return ++compilations_, binary; },
        [&](const std::string& stored) {
          EXPECT_EQ(stored, binary);
          if (refuses) throw Error("The driver is too new for this.");
        });
    return compilations_;
  }

 private:
  std::string root_ = fs::temp_directory_path() / "weft-cache-XXXXXX";
  std::string previous_;
  int compilations_ = 0;
};

TEST_F(KernelCache, CompilesEachKeyOnceIntoAPrivateFolder) {
  EXPECT_EQ(request("a"), 1);
  EXPECT_EQ(request("b"), 2);
  EXPECT_EQ(request("a"), 2);
  EXPECT_EQ(fs::status(folder()).permissions(), fs::perms::owner_all);
}

TEST_F(KernelCache, ReplacesATruncatedEntry) {
  request("a");
  const fs::path entry = fs::directory_iterator(folder())->path();
  fs::resize_file(entry, fs::file_size(entry) - 1);
  EXPECT_EQ(request("a"), 2);
  EXPECT_EQ(request("a"), 2);
}

TEST_F(KernelCache, CompilesAgainWhatTheDriverRefuses) {
  request("a");
  EXPECT_EQ(request("a", true), 2);
  EXPECT_EQ(request("a"), 2);
}

TEST_F(KernelCache, IgnoresAFolderThatOthersCanWrite) {
  request("a");
  fs::permissions(folder(), fs::perms::all);
  EXPECT_EQ(request("a"), 2);
}

}  // namespace
}  // namespace weft::test
