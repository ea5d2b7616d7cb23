#include "onnx/files.hpp"

namespace weft::test {
namespace {

class OnnxRefusal : public OnnxFiles {
 protected:
  onnx::Model load_case(const std::string& name, const std::string& file = "model.onnx") const {
    return onnx::load(unpacked(from_pytorch().at("refused." + name), file));
  }
};

TEST_F(OnnxRefusal, OneErrorListsAllThatIsUnsupported) {
  EXPECT_ERROR(load_case("unknown"), "model.onnx", "Warp", "first", "third", "StringSplit", "second");
  EXPECT_ERROR(load_case("strings"), "words", "string");
  EXPECT_ERROR(load_case("future"), "opset 99");
  EXPECT_ERROR(load_case("dangling"), "later", "before any node gives it");
}

TEST_F(OnnxRefusal, SizesAreCheckedBeforeAllocating) {
  EXPECT_ERROR(load_case("hollow"), "but it has 0");
  EXPECT_ERROR(load_case("negative"), "'w'");
  write("weights", "four");
  EXPECT_ERROR(load_case("short"), "'w'");
}

TEST_F(OnnxRefusal, NestingIsBounded) {
  EXPECT_ERROR(load_case("nested"), "deeper than the limit");
  EXPECT_ERROR(load_case("recursive"), "deeper than the limit");
  EXPECT_ERROR(load_case("doubling"), "more nodes than the limit");
}

TEST_F(OnnxRefusal, ExternalDataStaysInTheModelsFolder) {
  std::filesystem::create_directory(path("inner"));
  write("secret", "four");
  EXPECT_ERROR(load_case("parent", "inner/model.onnx"), "outside the model's folder");
  EXPECT_ERROR(load_case("absolute", "inner/model.onnx"), "outside the model's folder");
  EXPECT_ERROR(load_case("beside", "inner/model.onnx"), "'weights'", "No such file");
  std::filesystem::create_symlink("../secret", path("inner/weights"));
  EXPECT_ERROR(load_case("beside", "inner/model.onnx"), "outside the model's folder");
}

TEST_F(OnnxRefusal, OtherFilesAreNamedForWhatTheyAre) {
  EXPECT_ERROR(onnx::load(path("absent.onnx")), "absent.onnx", "No such file");
  EXPECT_ERROR(onnx::load(fixture("images.npy")), "not an ONNX model");
  EXPECT_ERROR(onnx::load(write("pointer.onnx", "version https://git-lfs.github.com/spec/v1\n")), "git lfs pull");
  EXPECT_ERROR(io::load(fixture("lstm.onnx")), "onnx::load");
}

TEST_F(OnnxRefusal, AFileThatIsCutShortNeverLoads) {
  const std::string whole = file_tests::content_of(fixture("convnet_traced.onnx"));
  for (std::size_t length = 0; length < whole.size(); length += 7)
    EXPECT_ERROR(onnx::load(write("cut.onnx", whole.substr(0, length))), "cut short") << length;
}

}  // namespace
}  // namespace weft::test
