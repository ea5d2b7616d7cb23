#include "dataset.hpp"

#include <zlib.h>

#include "idx.hpp"
#include "io/support.hpp"

namespace weft::file_tests {
namespace {

std::string idx(std::initializer_list<char> sizes, const std::string& elements) {
  std::string content{0, 0, 8, static_cast<char>(sizes.size())};
  for (const char size : sizes) content += std::string{0, 0, 0, size};
  return content + elements;
}

class IdxFiles : public FolderTest {
 protected:
  std::string write_gzipped(const std::string& name, const std::string& content) const {
    gzFile file = gzopen(path(name).c_str(), "wb");
    gzfwrite(content.data(), 1, content.size(), file);
    gzclose(file);
    return path(name);
  }

  auto reading(const std::string& content) const {
    return [file = write("x.idx", content)] { read_idx(file); };
  }

  /// Loads two images for training and one, from gzipped files, for testing.
  Dataset load_with_labels(const std::string& training_labels) const {
    write("train-images-idx3-ubyte", idx({2, 28, 28}, std::string(1568, 0)));
    write("train-labels-idx1-ubyte", training_labels);
    write_gzipped("t10k-images-idx3-ubyte.gz", idx({1, 28, 28}, std::string(784, '\xff')));
    write_gzipped("t10k-labels-idx1-ubyte.gz", idx({1}, "\4"));
    return load_dataset(folder_);
  }
};

TEST_F(IdxFiles, GiveStandardisedRowsFromPlainAndGzippedFiles) {
  const auto [train, test] = load_with_labels(idx({2}, "\1\11"));
  EXPECT_EQ(train.images.spec(), (Spec{{2, 784}, DType::f32}));
  EXPECT_TRUE(same(train.labels, tensor<std::int64_t>({1, 9})));
  EXPECT_NEAR(train.images[1][783].item<double>(), -0.81, 0.01);
  EXPECT_NEAR(test.images[0][0].item<double>(), 2.02, 0.01);
}

TEST_F(IdxFiles, MustExistAndAgree) {
  EXPECT_THAT([&] { load_dataset(folder_); }, throws_with("train-images-idx3-ubyte", "--data"));
  EXPECT_THAT([&] { load_with_labels(idx({3}, "\1\2\3")); }, throws_with("[2, 28, 28]", "[3]"));
  EXPECT_THAT([&] { load_with_labels(idx({2}, "\1\12")); }, throws_with("label 10"));
}

TEST_F(IdxFiles, AreRefusedWhenCutAtAnyByte) {
  const std::string plain = idx({2, 3}, "abcdef");
  for (const std::string& whole : {plain, content_of(write_gzipped("x.gz", plain))}) {
    for (std::size_t length = 0; length < whole.size(); ++length) {
      EXPECT_THAT(reading(whole.substr(0, length)), throws_with("x.idx", "truncated")) << length;
    }
  }
}

TEST_F(IdxFiles, AreRefusedWhenDamaged) {
  std::string gzipped = content_of(write_gzipped("x.gz", idx({2}, "ab")));
  gzipped[gzipped.size() - 8] ^= 1;  // in the checksum
  EXPECT_THAT(reading(gzipped), throws_with("damaged"));
  EXPECT_THAT(reading(idx({2}, "abc")), throws_with("too long"));
  EXPECT_THAT(reading("<html>"), throws_with("not an idx file"));
}

}  // namespace
}  // namespace weft::file_tests
