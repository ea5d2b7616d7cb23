#include <sys/stat.h>

#include "io/support.hpp"
#include "weft/nn/chain.hpp"
#include "weft/nn/dense.hpp"
#include "weft/ops/activation.hpp"
#include "weft/ops/random.hpp"

namespace weft::file_tests {
namespace {

class Load : public FolderTest {
 protected:
  std::string saved(const auto& tree) const {
    io::save(path("x.safetensors"), tree);
    return path("x.safetensors");
  }
};

struct Model {
  std::vector<Tensor> layers;
  Tensor scale;
  int depth = 0;
  WEFT_FIELDS(layers, scale, depth)
};

TEST_F(Load, NestsDottedNamesInTheOrderSaved) {
  const Tree tree{{"z", Tree{{"weight", sample(DType::i8)}, {"bias", ones({2})}}}, {"a", sample(DType::f64)}};
  const Tree loaded = io::load(saved(tree));
  EXPECT_EQ(to_string(loaded), to_string(tree));
  EXPECT_TRUE(same(loaded["z"].at("weight"), sample(DType::i8)));
}

TEST_F(Load, KeepsAnEmptyTreeAndABareTensor) {
  EXPECT_TRUE(io::load(saved(Tree{})).empty());
  EXPECT_TRUE(same(io::load(saved(arange(3))).at(""), arange(3)));
  EXPECT_TRUE(same(io::load(fixture("vector.npy"), placeholder({3}, DType::i64)), arange(3)));
}

TEST_F(Load, FillsAUsersStructAndKeepsItsPlainFields) {
  const std::string file = saved(Model{{arange(2), arange(3)}, scalar(0.5), 1});
  const Model like{{zeros({2}, DType::i64), zeros({3}, DType::i64)}, placeholder({}, DType::f64), 7};
  const Model loaded = io::load(file, like);
  EXPECT_TRUE(same(loaded.layers[1], arange(3)));
  EXPECT_TRUE(same(loaded.scale, scalar(0.5)));
  EXPECT_EQ(loaded.depth, 7);
  EXPECT_TRUE(io::load(file).contains("layers.1"));
}

TEST_F(Load, GivesPyTorchsOutputsFromPyTorchsWeights) {
  const nn::Chain model{nn::Dense(3, 4), relu, nn::Dense(4, 2)};
  const auto [like, state] = nn::setup(random::key(0), model);
  const Tree expected = io::load(fixture("mlp_outputs.safetensors"));
  const Tensor y = model(expected.at("x"), io::load(fixture("mlp.safetensors"), like), state).first;
  EXPECT_THAT(y.to_vector<float>(), testing::Pointwise(testing::FloatNear(1e-6), expected.at("y").to_vector<float>()));
}

TEST_F(Load, ListsEveryDifferenceInOneError) {
  const std::string file = saved(Tree{{"fine", ones({1})}, {"a", ones({2, 3})}, {"b", ones({})}, {"c.d", ones({4})}});
  const Tree like{{"fine", ones({1})}, {"a", ones({3, 2})}, {"b", ones({}, DType::f64)}, {"c.e", ones({4})}};
  EXPECT_THAT(
      [&] { io::load(file, like); },
      testing::ThrowsMessage<Error>("cannot load '" + file +
                                    "': its tensors do not match the tree\n"
                                    "  different: 'a' is float32[2, 3] in the file, and float32[3, 2] in the tree\n"
                                    "  different: 'b' is float32[] in the file, and float64[] in the tree\n"
                                    "  missing: 'c.e' (float32[4]) is not in the file\n"
                                    "  extra: 'c.d' (float32[4]) is not in the tree"));
  EXPECT_THAT([&] { io::load(file, Model{}); }, throws_with("'scale' is undefined"));
}

TEST_F(Load, NamesThatCannotNestNeedAMap) {
  for (const std::string other : {"b..c", "b."}) {
    const std::map<std::string, Tensor> flat{{"a", ones({1})}, {other, arange(2)}};
    const std::string file = saved(flat);
    EXPECT_THAT(loading(file), throws_with("'" + other + "'", "std::map"));
    EXPECT_TRUE(same(io::load(file, flat).at(other), arange(2)));
  }
}

TEST_F(Load, ArrayNeedsExactlyOneTensor) {
  EXPECT_THAT([] { io::load_array(fixture("mlp.safetensors")); }, throws_with("holds 4 tensors"));
}

TEST_F(Load, NamesWhatIsNotAFile) {
  EXPECT_THAT(loading(path("absent.npy")), throws_with("absent.npy", "No such file"));
  EXPECT_THAT(loading(folder_), throws_with("directory"));
  ASSERT_EQ(::mkfifo(path("pipe").c_str(), 0600), 0);
  EXPECT_THAT(loading(path("pipe")), throws_with("not a regular file"));
}

TEST_F(Load, NamesOtherFormats) {
  EXPECT_THAT(loading(fixture("torch.pt")), throws_with("torch.pt", "pickle", "save_file"));
  EXPECT_THAT(loading(fixture("pickle.pkl")), throws_with("is a Python pickle"));
  EXPECT_THAT(loading(write("x", "version https://git-lfs.github.com/spec/v1\n")), throws_with("git lfs pull"));
  EXPECT_THAT(loading(write("x", "<html>Not found</html>")), throws_with("neither"));
}

TEST_F(Load, RefusesAFileCutAtAnyByte) {
  for (const char* name : {"mlp.safetensors", "float32.npy", "version_2.npy"}) {
    const std::string whole = content_of(fixture(name));
    ASSERT_FALSE(whole.empty());
    for (std::size_t length = 0; length < whole.size(); ++length) {
      ASSERT_THAT(loading(write(name, whole.substr(0, length))), throws_with(name, "truncated")) << length;
    }
  }
}

TEST_F(Load, AChangedByteGivesTensorsOrAWeftError) {
  for (const char* name : {"mlp_outputs.safetensors", "fortran.npy"}) {
    const std::string whole = content_of(fixture(name));
    int refused = 0;
    for (std::size_t at = 0; at < 136; ++at) {
      for (const char byte : {'\0', '9', '"', '[', '}', '\xff'}) {
        try {
          EXPECT_FALSE(io::load(write(name, std::string(whole).replace(at, 1, 1, byte))).empty());
        } catch (const Error&) {
          ++refused;
        }
      }
    }
    EXPECT_GT(refused, 600);
  }
}

TEST_F(Load, OneNameOfATiedPairFillsBothPlaces) {
  const Tensor shared = tied(zeros({2}));
  const Tree like{{"a", shared}, {"b", shared}};
  const std::string path = folder_ + "/tied.safetensors";
  io::save(path, Tree{{"b", tensor<float>({1, 2})}});
  const Tree loaded = io::load(path, like);
  EXPECT_TRUE(are_tied(loaded.at("a"), loaded.at("b")));
  EXPECT_EQ(loaded.at("a").to_vector<float>(), (std::vector<float>{1, 2}));

  io::save(path, loaded);
  EXPECT_EQ(io::load(path).leaves().size(), 2);
  io::save(path, Tree{{"a", ones({2})}, {"b", zeros({2})}});
  EXPECT_THAT([&] { io::load(path, like); }, throws_with("tied.safetensors", "tied"));
}

}  // namespace
}  // namespace weft::file_tests
