#include "onnx/files.hpp"
#include "support/allocations.hpp"

namespace weft::test {
namespace {

class OnnxImport : public OnnxFiles {};

Tensors as_list(const Tree& numbered) {
  Tensors list;
  while (numbered.contains(std::to_string(list.size()))) list.push_back(numbered.at(std::to_string(list.size())));
  return list;
}

std::vector<std::string> paths_of(const Tree& tree) {
  std::vector<std::string> paths;
  for (const auto& [path, leaf] : tree.leaves()) paths.push_back(path);
  return paths;
}

TEST_F(OnnxImport, OperatorsMatchOnnxRuntimeEagerlyJittedAndExportedAgain) {
  const Tree cases = io::load(fixture("operators.safetensors"));
  for (const auto& [name, row] : cases.children()) {
    SCOPED_TRACE(name);
    const onnx::Model model = onnx::load(unpacked(row.at("file")));
    const Tensors inputs = as_list(row["in"]), expected = as_list(row["out"]);
    EXPECT_TRUE(all_close(model(model.params(), inputs), expected, 1e-5));
    if (name.starts_with("Non") || name.starts_with("Unique") || name.starts_with("Compress")) {
      EXPECT_ERROR(jit(model)(model.params(), inputs), name.substr(0, name.find('_')));
      continue;
    }
    EXPECT_TRUE(all_close(jit(model)(model.params(), inputs), expected, 1e-5));
    onnx::save(path("again.onnx"), model, model.params(), inputs);
    const onnx::Model again = onnx::load(path("again.onnx"));
    EXPECT_TRUE(all_close(again(again.params(), inputs), expected, 1e-5));
  }
}

TEST_F(OnnxImport, ModelsHavePyTorchsValuesAndGradients) {
  for (const std::string name : {"convnet", "convnet_traced", "encoder", "lstm", "tied", "tied_traced"}) {
    SCOPED_TRACE(name);
    const onnx::Model model = onnx::load(fixture(name + ".onnx"));
    const Tree expected = from_pytorch()[name];
    EXPECT_TRUE(is_close(model(model.params(), {expected.at("x")})[0], expected.at("y"), 1e-5));
    const auto loss = [&](const std::pair<Tree, Tensor>& at) { return sum(square(model(at.first, {at.second})[0])); };
    const auto [slopes, slope] = jit(grad(loss))(std::pair{model.params(), expected.at("x")});
    EXPECT_TRUE(is_close(slope, expected.at("slope"), 1e-4));
    // The exporter rearranges the weights of the others.
    if (name == "encoder" || name == "lstm") continue;
    EXPECT_TRUE(trees_close(slopes, expected["slopes"], 1e-4));
    EXPECT_TRUE(trees_close(grad(loss)(std::pair{model.params(), expected.at("x")}).first, slopes, 1e-4));
  }
}

TEST_F(OnnxImport, DescribesTheFile) {
  const onnx::Model model = onnx::load(fixture("convnet.onnx"));
  EXPECT_EQ(to_string(model.inputs().at(0)), "x: float32[batch, 2, 4, 4]");
  EXPECT_EQ(to_string(model.outputs().at(0)), "y: float32[batch, 3]");
  EXPECT_EQ(model.operations().at("Conv"), 1);
  EXPECT_THAT(paths_of(model.params()),
              testing::UnorderedElementsAre("0.weight", "0.bias", "1.weight", "1.bias", "5.weight", "5.bias"));
  const onnx::Model wider = onnx::load(fixture("convnet.onnx"), {.parameters = {"1.running_mean"}});
  EXPECT_TRUE(wider.params().contains("1.running_mean"));
  EXPECT_ERROR(onnx::load(fixture("convnet.onnx"), {.parameters = {"2.weight"}}), "2.weight", "no such tensor");
}

TEST_F(OnnxImport, EveryTransformWorksInFloat64Too) {
  const onnx::Model model = onnx::load(fixture("encoder.onnx"));
  const Tree params = tree_map([](const Tensor& x) { return x.to(DType::f64); }, model.params());
  const auto f = [&](const Tensor& x) { return model(params, {x})[0]; };
  const Tensor x = sample({1, 5, 8}, DType::f64);
  check_grads(f, x, {.order = 2});
  const Tensor batch = sample({3, 5, 8}, DType::f64);
  EXPECT_TRUE(is_close(squeeze(vmap(f)(expand_dims(batch, 1)), 1), f(batch), 1e-12));
}

TEST_F(OnnxImport, AnExecutableRunsWithoutAllocating) {
  const onnx::Model model = onnx::load(fixture("lstm.onnx"));
  Executable compiled = compile(model, model.params(), Tensors{placeholder({5, 1, 3})});
  const std::vector<float> x = from_pytorch().at("lstm.x").to_vector<float>();
  std::vector<float> y(20);
  EXPECT_EQ(count_allocations([&] { compiled.run({x}, {y}).check(); }), 0U);
  EXPECT_TRUE(is_close(tensor(y, {5, 1, 4}), from_pytorch().at("lstm.y"), 1e-5));
}

TEST_F(OnnxImport, ATrainerFineTunesAFileWhoseBatchIsOneAndSaveKeepsItsGraph) {
  const onnx::Model model = onnx::load(fixture("convnet_traced.onnx"));
  const nn::Chain chain{model.layer(), nn::Dense(3, 1)};
  const auto [params, state] = nn::setup(random::key(0), chain);
  const Tensor x = sample({8, 2, 4, 4}), y = sample({8, 1}, DType::f32, 1);
  Trainer trainer(chain, params, state, optim::Adam{.lr = 2e-2}, nn::mse);
  for (int step = 0; step < 200; ++step) trainer.step(x, y);
  EXPECT_TRUE(is_close(chain(x, trainer.params(), state).first, y, 0.02));

  const Tree tuned = trainer.params().children()[0].second;
  model.save(path("tuned.onnx"), tuned);
  const onnx::Model again = onnx::load(path("tuned.onnx"));
  EXPECT_TRUE(trees_close(again.params(), tuned, 0));
  EXPECT_TRUE(mentions(file_tests::content_of(path("tuned.onnx")), {"A model for tests.", "main_graph"}));
  EXPECT_EQ(again.inputs(), model.inputs());
  EXPECT_EQ(again.operations(), model.operations());
  EXPECT_TRUE(is_equal(again.layer()(x, again.params(), {}).first, model.layer()(x, tuned, {}).first));
}

TEST_F(OnnxImport, WrongArgumentsAreNamed) {
  const onnx::Model model = onnx::load(fixture("convnet_traced.onnx"));
  EXPECT_ERROR(model(model.params(), {}), "0 input(s)", "x: float32[1, 2, 4, 4]");
  EXPECT_ERROR(model(model.params(), {ones({5, 2, 4, 4})}), "float32[5, 2, 4, 4]", "vmap");
  EXPECT_ERROR(model(model.params(), {ones({1, 2, 4, 4}, DType::i32)}), "int32");
  EXPECT_ERROR(model({}, {ones({1, 2, 4, 4})}), "0.weight");
  Tree params = model.params();
  params.set("5.bias", ones({4}));
  EXPECT_ERROR(model.save(path("m.onnx"), params), "5.bias", "float32[4]", "float32[3]");
  EXPECT_FALSE(std::filesystem::exists(path("m.onnx")));
}

TEST_F(OnnxImport, LoadsFromAModelHubsCache) {
  namespace fs = std::filesystem;
  fs::create_directories(path("blobs"));
  fs::create_directories(path("snapshots/main"));
  for (const auto& [name, hash] : {std::pair{"convnet.onnx", "1f"}, std::pair{"convnet.data", "2e"}}) {
    fs::copy_file(fixture(name), fs::path(path("blobs")) / hash);
    fs::create_symlink(fs::path("../../blobs") / hash, fs::path(path("snapshots/main")) / name);
  }
  EXPECT_TRUE(trees_close(onnx::load(path("snapshots/main/convnet.onnx")).params(),
                          onnx::load(fixture("convnet.onnx")).params(), 0));
}

}  // namespace
}  // namespace weft::test
