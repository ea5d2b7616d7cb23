#include "io/support.hpp"
#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using file_tests::fixture;

class StateDict : public file_tests::FolderTest {
 protected:
  static nn::Chain network(std::int64_t classes) {
    return {nn::Conv2d(1, 2, 3), nn::BatchNorm(2), nn::Dropout(), nn::Flatten(), nn::Dense(8, classes)};
  }

  nn::Variables fresh_ = nn::setup(random::key(0), network(3));
  std::string file_ = fixture("convnet.safetensors");
};

TEST_F(StateDict, GivesPyTorchsOutputsAndGoesBackUnderTheSameNames) {
  const auto [params, state] = io::load_state_dict(file_, fresh_.params, fresh_.state);
  const Tree expected = io::load(fixture("convnet_outputs.safetensors"));
  EXPECT_TRUE(is_close(network(3)(expected.at("x"), params, nn::testmode(state)).first, expected.at("y")));
  EXPECT_TRUE(is_equal(state.at("2.key"), fresh_.state.at("2.key")));

  io::save_state_dict(path("back.safetensors"), params, state);
  Tree original = io::load(file_);
  original.set("1.num_batches_tracked", zeros({}, DType::i64));
  EXPECT_TRUE(trees_close(io::load(path("back.safetensors")), original, 0));
  EXPECT_EQ(io::load_metadata(path("back.safetensors")), (io::Metadata{{"format", "pt"}}));
}

TEST_F(StateDict, SkipsANewHead) {
  const auto [params, state] = nn::setup(random::key(1), network(7));
  EXPECT_ERROR(io::load_state_dict(file_, params, state), "'4.weight'", "'4.bias'", "[7, 8]");
  const Tree loaded = io::load_state_dict(file_, params, state, {.skip = {"4"}}).first;
  EXPECT_TRUE(trees_close(loaded["4"], params["4"], 0) && trees_close(loaded["0"], io::load(file_)["0"], 0));
  EXPECT_ERROR(io::load_state_dict(file_, params, state, {.skip = {"4", "haed"}}), "'haed'", "neither");
}

TEST_F(StateDict, FillsFrozenLayersAndPlaceholders) {
  const auto [params, state] = nn::setup(random::key(0), nn::Frozen(network(3), "0"));
  EXPECT_TRUE(trees_close(io::load_state_dict(file_, structure(params), state).second["0"], io::load(file_)["0"], 0));
}

TEST_F(StateDict, HasTheStatisticsOfAModuleWhateverItsName) {
  const auto [params, state] = nn::setup(
      random::key(0), nn::Chain::named({{"_bn", nn::BatchNorm(2)}, {"time", nn::SinusoidalPositionalEmbedding(2)}}));
  io::save_state_dict(path("x"), params, state);
  EXPECT_EQ(io::load(path("x")).leaves().size(), 5);
  EXPECT_TRUE(io::load(path("x")).contains("_bn.running_var"));
}

TEST_F(StateDict, SkipsWhatWeftCannotRead) {
  io::save(path("x"), Tree{{"a", ones({1})}, {"b", ones({1}, DType::u8)}});
  std::string content = file_tests::content_of(path("x"));
  write("x", content.replace(content.find("U8"), 2, "F8"));
  EXPECT_ERROR(io::load(path("x")), "F8");
  EXPECT_TRUE(holds(io::load(path("x"), Tree{{"a", zeros({1})}}, {.skip = {"b"}}).at("a"), {1}));
  EXPECT_TRUE(holds(
      io::load(fixture("with_text.npz"), Tree{{"x", zeros({2}, DType::f64)}}, {.skip = {"classes"}}).at("x"), {1, 1}));
}

TEST_F(StateDict, RenamesBothWays) {
  const Tree params{{"net", fresh_.params}};
  const Tree state{{"net", fresh_.state}};
  const auto loaded = io::load_state_dict(file_, params, state, {.rename = {{"", "net."}}});
  io::save_state_dict(path("back"), loaded.first, loaded.second, {.rename = {{"net.4", "fc"}, {"net", ""}}});
  EXPECT_TRUE(is_equal(io::load(path("back")).at("fc.bias"), io::load(file_).at("4.bias")));
  EXPECT_TRUE(io::load(path("back")).contains("1.num_batches_tracked"));
  EXPECT_EQ(io::Rename({{"a", "b"}})("ab.c"), "ab.c");
  EXPECT_ERROR(io::load(file_, params, {.rename = [](const std::string&) { return "same"; }}), "rename", "'same'");
}

TEST_F(StateDict, ConvertsDtypesOnlyIfAskedAndIfTheValuesFit) {
  const auto [params, state] = cast(fresh_, DType::bf16);
  EXPECT_ERROR(io::load_state_dict(file_, params, state), "convert_dtypes", "bfloat16");
  EXPECT_TRUE(is_equal(io::load_state_dict(file_, params, state, {.convert_dtypes = true}).first.at("0.weight"),
                       io::load(file_).at("0.weight").to(DType::bf16)));
  const auto converted = [&](const Tensor& x, DType dtype) {
    io::save(path("x"), x);
    return io::load(path("x"), placeholder({}, dtype), {.convert_dtypes = true});
  };
  EXPECT_TRUE(holds(converted(scalar(200), DType::u8), {200}));
  EXPECT_ERROR(converted(scalar(1e6), DType::f16), "float16 cannot hold");
  EXPECT_ERROR(converted(scalar(-1), DType::u32), "uint32 cannot hold");
  EXPECT_ERROR(converted(scalar(0.5), DType::i64), "int64 cannot hold");
}

}  // namespace
}  // namespace weft::test
