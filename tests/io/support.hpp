#pragma once

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "weft/io/files.hpp"
#include "weft/ops/creation.hpp"

namespace weft::file_tests {

inline constexpr std::array kDTypes{DType::boolean, DType::i8,  DType::i16, DType::i32, DType::i64, DType::u8,
                                    DType::u16,     DType::u32, DType::u64, DType::f32, DType::f64};

inline std::string fixture(const std::string& name) { return "tests/fixtures/io/" + name; }

/// The same values as `sample` in tests/fixtures/io/make_fixtures.py.
inline Tensor sample(DType dtype) { return tensor<std::int64_t>({0, 1, -2, 3, -100, 127}, {2, 3}).to(dtype); }

inline Tensor complex_sample(DType dtype) { return tensor<std::complex<double>>({{1, 2}, {-0.0, -3.5}}).to(dtype); }

inline std::string content_of(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

/// Equal in shape, dtype and values.
inline testing::AssertionResult same(const Tensor& a, const Tensor& b) {
  if (a.spec() == b.spec() && a.to_vector<std::complex<double>>() == b.to_vector<std::complex<double>>() &&
      (is_complex(a.dtype()) || a.to_vector<std::int64_t>() == b.to_vector<std::int64_t>())) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << a << "\ndiffers from\n" << b;
}

/// Matches a function that throws a weft::Error with all of `parts` in its message.
auto throws_with(const auto&... parts) {
  return testing::ThrowsMessage<Error>(testing::AllOf(testing::HasSubstr(parts)...));
}

inline auto loading(const std::string& path) {
  return [path] { io::load(path); };
}

/// Stands in for a full disk while it lives. The write that passes the limit fails, or ends the process.
class FileSizeLimit {
 public:
  FileSizeLimit(rlim_t bytes, void (*on_excess)(int)) : previous_handler_(std::signal(SIGXFSZ, on_excess)) {
    ::getrlimit(RLIMIT_FSIZE, &previous_);
    const rlimit limit{bytes, previous_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() {
    ::setrlimit(RLIMIT_FSIZE, &previous_);
    std::signal(SIGXFSZ, previous_handler_);
  }

 private:
  void (*previous_handler_)(int);
  rlimit previous_{};
};

/// Gives each test an empty folder.
class FolderTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(::mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string path(const std::string& name) const { return folder_ + "/" + name; }

  /// Writes a file and returns its path.
  std::string write(const std::string& name, const std::string& content) const {
    std::ofstream(path(name), std::ios::binary) << content;
    return path(name);
  }

  std::string folder_ = testing::TempDir() + "weft-XXXXXX";
};

}  // namespace weft::file_tests
