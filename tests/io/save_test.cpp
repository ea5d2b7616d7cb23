#include <sys/stat.h>

#include <csignal>
#include <limits>
#include <locale>

#include "io/support.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::file_tests {
namespace {

namespace fs = std::filesystem;

constexpr std::array kNames{"x.npy", "x.safetensors", "x.npz"};

using Save = FolderTest;

TEST_F(Save, ViewsGiveTheirLogicalValues) {
  const Tensor x = sample(DType::f32);
  for (const char* name : kNames) {
    for (const Tensor& view : {transpose(x), broadcast_to(x[1], {4, 3}), slice(x, 1, 0, 3, 2), x[1], full({3}, 7)}) {
      io::save_array(path(name), view);
      EXPECT_TRUE(same(io::load_array(path(name)), view));
    }
  }
}

TEST_F(Save, KeepsEveryBitOfSpecialValues) {
  using Limits = std::numeric_limits<float>;
  const std::vector<float> values{-0.0F, Limits::quiet_NaN(), -Limits::infinity(), Limits::denorm_min()};
  for (const char* name : kNames) {
    io::save_array(path(name), tensor(values));
    const std::vector<float> loaded = io::load_array(path(name)).to_vector<float>();
    EXPECT_TRUE(std::ranges::equal(std::as_bytes(std::span(loaded)), std::as_bytes(std::span(values))));
  }
}

TEST_F(Save, TheEndingChoosesTheFormat) {
  const auto is_npy = [&](const char* name) { return content_of(path(name)).starts_with("\x93NUMPY"); };
  io::save(path("a.npy"), ones({}));
  io::save(path("b"), ones({}));
  io::save_array(path("c.safetensors"), ones({}));
  io::save_array(fs::path(folder_) / "d", ones({}));
  EXPECT_TRUE(is_npy("a.npy") && !is_npy("b") && !is_npy("c.safetensors") && is_npy("d"));
  EXPECT_THAT([&] { io::save(path("x.npy"), Tree{{"a", ones({})}}); }, throws_with("x.npy", ".safetensors"));
  EXPECT_THAT([&] { io::save(path("x.pt"), Tree{{"a", ones({})}}); }, throws_with("promises a .pt"));
}

TEST_F(Save, NamesATensorWithoutValues) {
  EXPECT_THAT([&] { io::save(path("x"), std::pair{ones({}), Tensor()}); }, throws_with("'1' is undefined"));
  EXPECT_THAT([&] { io::save(path("x"), Tree{{"a.b", placeholder({2})}}); }, throws_with("'a.b'"));
  EXPECT_TRUE(fs::is_empty(folder_));
}

TEST_F(Save, AFailedWriteLeavesOnlyThePreviousFile) {
  for (const char* name : kNames) {
    io::save_array(path(name), arange(3));
    const auto save_too_much = [&] {
      const FileSizeLimit limit(1000, SIG_IGN);
      io::save_array(path(name), arange(1000));
    };
    EXPECT_THAT(save_too_much, throws_with(name, "File too large"));
    EXPECT_TRUE(same(io::load_array(path(name)), arange(3)));
  }
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_), {}), kNames.size());
}

TEST_F(Save, ACrashLeavesThePreviousFile) {
  io::save_array(path("x.npy"), arange(3));
  const auto die_while_saving = [&, large = arange(1000)] {
    const FileSizeLimit limit(1000, [](int) { std::raise(SIGKILL); });
    io::save_array(path("x.npy"), large);
  };
  EXPECT_EXIT(die_while_saving(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_TRUE(same(io::load_array(path("x.npy")), arange(3)));
}

TEST_F(Save, WritesThroughALinkAndKeepsPermissions) {
  const fs::perms owner_only = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(write("x.npy", "old"), owner_only);
  fs::create_symlink("x.npy", path("latest.npy"));
  io::save_array(path("latest.npy"), arange(3));
  EXPECT_TRUE(fs::is_symlink(path("latest.npy")));
  EXPECT_TRUE(same(io::load_array(path("x.npy")), arange(3)));
  EXPECT_EQ(fs::status(path("x.npy")).permissions(), owner_only);
}

TEST_F(Save, ReplacesOnlyRegularFiles) {
  ASSERT_EQ(::mkfifo(path("pipe").c_str(), 0600), 0);
  EXPECT_THAT([&] { io::save_array(path("pipe"), ones({})); }, throws_with("not a regular file"));
  EXPECT_THAT([&] { io::save_array(folder_, ones({})); }, throws_with("directory"));
  EXPECT_THAT([&] { io::save_array(path("absent/x.npy"), ones({})); }, throws_with("absent/x.npy", "No such file"));
}

TEST_F(Save, IgnoresTheLocale) {
  struct Grouped : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  for (const char* name : kNames) {
    io::save_array(path(name), arange(1234));
    const std::string expected = content_of(path(name));
    const std::locale previous = std::locale::global(std::locale(std::locale(), new Grouped));
    EXPECT_NO_THROW(io::save_array(path(name), io::load_array(path(name))));
    std::locale::global(previous);
    EXPECT_EQ(content_of(path(name)), expected);
  }
}

}  // namespace
}  // namespace weft::file_tests
