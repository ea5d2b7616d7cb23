// Loading in a process whose memory is capped.

#include <sys/resource.h>

#include "io/support.hpp"
#include "weft/ops/elementwise.hpp"

namespace weft::file_tests {
namespace {

class Capped : public FolderTest {
 protected:
  void SetUp() override {
    FolderTest::SetUp();
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "a sanitizer reserves terabytes";
#endif
  }

  /// Ends the process, which may grow by `bytes`, with the status 0, or with 1 after it has printed an error.
  [[noreturn]] static void load_within(std::int64_t bytes, const std::string& file) {
    std::int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const auto most = static_cast<rlim_t>(pages * ::getpagesize() + bytes);
    const rlimit limit{most, most};
    ::setrlimit(RLIMIT_AS, &limit);
    try {
      io::load(file);
    } catch (const Error& error) {
      std::fputs(error.what(), stderr);
      std::_Exit(1);
    }
    std::_Exit(0);
  }

  /// Saves two bytes under `name`, and changes the file's text.
  std::string changed(const std::string& name, const std::string& from, const std::string& to) const {
    io::save_array(path(name), zeros({1, 2}, DType::u8));
    std::string content = content_of(path(name));
    return write(name, content.replace(content.find(from), to.size(), to));
  }
};

TEST_F(Capped, AHeaderThatClaimsTerabytesIsRefused) {
  const std::string header = R"({"a":{"dtype":"U8","shape":[4000000000000],"data_offsets":[0,4000000000000]}})";
  const std::string length{static_cast<char>(header.size()), 0, 0, 0, 0, 0, 0, 0};
  write("a.safetensors", length + header);
  for (const std::string& file :
       {changed("a.npy", "(1, 2)", "(4000000000000,)}"), changed("a.npz", "(1, 2)", "(4000000000000,)}"),
        path("a.safetensors"), write("a.json", R"({"weight_map":{"a":"a.safetensors"}})"),
        write("b.safetensors", std::string("\0\0\0\0\0\4\0\0{}", 10))}) {
    EXPECT_EXIT(load_within(100'000'000, file), testing::ExitedWithCode(1), "needs 4[0-9]{12} bytes") << file;
  }
}

TEST_F(Capped, AFileLoadsWithoutASecondCopy) {
  constexpr std::int64_t kBytes = 40'000'000;
  for (const char* name : {"x.safetensors", "x.npy", "x.npz", "x.index.json"}) {
    io::save(path(name), zeros({kBytes}, DType::u8), {.compress = name == std::string("x.npz")});
    EXPECT_EXIT(load_within(kBytes * 5 / 4, path(name)), testing::ExitedWithCode(0), "") << name;
  }
}

TEST_F(Capped, AsManyTensorsAsTheLimitLoad) {
  std::map<std::string, Tensor> many;
  const Tensor one = arange(1);
  for (int number = 0; number < 250'000; ++number) many.emplace(std::to_string(number), one);
  io::save(path("x"), many);
  EXPECT_EXIT(load_within(1'000'000'000, path("x")), testing::ExitedWithCode(0), "");
  many.emplace("more", one);
  EXPECT_THAT([&] { io::save(path("x"), many); }, throws_with("limit of 250000"));
}

}  // namespace
}  // namespace weft::file_tests
