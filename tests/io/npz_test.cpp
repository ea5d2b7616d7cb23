#include "io/support.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::file_tests {
namespace {

using Npz = FolderTest;

TEST_F(Npz, ReadsWhatNumPyWrote) {
  for (const char* name : {"stored.npz", "compressed.npz"}) {
    const Tree tree = io::load(fixture(name));
    for (const DType dtype : kDTypes) EXPECT_TRUE(same(tree["dtypes"].at(to_string(dtype)), sample(dtype)));
    EXPECT_TRUE(same(tree.at("arr_0"), scalar(2.5)));
    EXPECT_TRUE(same(tree.at("fortran"), reshape(arange(24, DType::f32), {2, 3, 4})));
    EXPECT_TRUE(same(tree.at("größe"), complex_sample(DType::c128)));
    EXPECT_EQ(tree.at("empty").shape(), (Shape{2, 0, 3}));
  }
}

TEST_F(Npz, KeepsWhatItSaves) {
  const Tree tree{{"a.b", transpose(sample(DType::f16))}, {"zeros", zeros({50000})}, {"none", ones({0})}};
  for (const bool compress : {false, true}) {
    io::save(path("x.npz"), tree, {.compress = compress});
    EXPECT_EQ(std::filesystem::file_size(path("x.npz")) < 2000, compress);
    for (const auto& [name, leaf] : tree.leaves()) EXPECT_TRUE(same(io::load(path("x.npz"), tree).at(name), leaf));
  }
  io::save(path("none.npz"), Tree());
  EXPECT_TRUE(io::load(path("none.npz")).empty());
  EXPECT_THAT([&] { io::save(path("x.npz"), tree, {.metadata = {{"a", "b"}}}); }, throws_with("only safetensors"));
}

TEST_F(Npz, NoticesAChangedElementAndAForeignMember) {
  io::save(path("x.npz"), Tree{{"a", ones({100})}});
  std::string content = content_of(path("x.npz"));
  EXPECT_THAT(loading(write("y.npz", std::string(content).replace(300, 1, "x"))), throws_with("checksum"));
  EXPECT_THAT(loading(write("y.npz", content.replace(content.rfind("a.npy"), 5, "a.txt"))),
              throws_with("'a.txt'", "not an .npy"));
}

TEST_F(Npz, NeverGivesOtherValuesForAChangedByte) {
  const Tensor values = remainder(square(arange(300)), 7);
  io::save(path("x.npz"), Tree{{"a", values}}, {.compress = true});
  const std::string whole = content_of(path("x.npz"));
  std::size_t refused = 0;
  for (std::size_t place = 0; place < whole.size(); ++place) {
    std::string changed = whole;
    changed[place] ^= 0x55;
    try {
      const Tree loaded = io::load(write("y.npz", changed));
      for (const auto& [name, leaf] : loaded.leaves()) EXPECT_TRUE(same(leaf, values)) << place;
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, whole.size() / 2);
}

TEST_F(Npz, RefusesANameThatCouldNotBeReadBack) {
  EXPECT_THAT([&] { io::save(path("x.npz"), Tree{{"caf\xe9", ones({1})}}); }, throws_with("UTF-8"));
  EXPECT_THAT([&] { io::save(path("x.npz"), Tree{{"__MACOSX/a", ones({1})}}); }, throws_with("cannot name a member"));
}

TEST_F(Npz, ChecksAMemberThatGoesOnAfterItsArray) {
  io::save(path("x.npz"), Tree{{"a", ones({100})}});
  std::string content = content_of(path("x.npz"));
  EXPECT_THAT(loading(write("y.npz", content.replace(content.find("(100,)"), 6, "( 99,)"))), throws_with("checksum"));
}

TEST_F(Npz, HoldsMoreMembersThanSixteenBitsCount) {
  Tree tree;
  for (int index = 0; index < 66'000; ++index) tree.set(std::to_string(index), scalar(index));
  io::save(path("x.npz"), tree);
  EXPECT_EQ(io::load(path("x.npz")).at("65999").item<std::int64_t>(), 65'999);
}

TEST_F(Npz, RefusesAnArchiveCutAtAnyByte) {
  const std::string whole = content_of(fixture("archive.npz"));
  // The zeros at its end say nothing.
  for (std::size_t length = 0; length <= whole.find_last_not_of('\0'); ++length) {
    ASSERT_THAT(loading(write("x.npz", whole.substr(0, length))), throws_with("truncated")) << length;
  }
}

}  // namespace
}  // namespace weft::file_tests
