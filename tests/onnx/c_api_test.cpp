#include <thread>

#include "onnx/files.hpp"
#include "support/allocations.hpp"
#include "weft/weft.h"

namespace weft::test {
namespace {

class CApi : public OnnxFiles {
 protected:
  using Model = std::unique_ptr<weft_model, decltype(&weft_model_free)>;
  using Compiled = std::unique_ptr<weft_function, decltype(&weft_function_free)>;

  static Model load(const std::string& file) { return {weft_load(file.c_str()), weft_model_free}; }
  static Compiled owned(weft_function* function) { return {function, weft_function_free}; }
};

TEST_F(CApi, AVectorJacobianProductMatchesPyTorchWithoutAllocating) {
  Model model = load(fixture("convnet.onnx"));
  ASSERT_EQ(weft_set_size(model.get(), "batch", 3), 0);
  const Compiled first = owned(weft_vjp(model.get())), copy = owned(weft_copy(first.get()));
  model.reset();
  const weft_buffer& seed = *weft_input(copy.get(), 1);
  EXPECT_STREQ(seed.name, "cotangent of y");
  EXPECT_STREQ(seed.dtype, "float32");
  EXPECT_THAT(std::vector(seed.shape, seed.shape + seed.rank), testing::ElementsAre(3, 3));
  EXPECT_EQ(seed.bytes, 36);
  EXPECT_EQ(weft_input(copy.get(), 2), nullptr);

  const Tree expected = from_pytorch()["convnet"];
  const std::vector<float> x = expected.at("x").to_vector<float>(), dy = (2 * expected.at("y")).to_vector<float>();
  std::vector<float> y(dy.size()), dx(x.size());
  const std::array<const void*, 2> inputs{x.data(), dy.data()};
  const std::array<void*, 2> outputs{y.data(), dx.data()};
  std::jthread([&] {
    EXPECT_EQ(count_allocations([&] { EXPECT_EQ(weft_run(copy.get(), inputs.data(), 2, outputs.data(), 2), 0); }), 0U);
  }).join();
  EXPECT_TRUE(is_close(tensor(y, {3, 3}), expected.at("y"), 1e-5));
  EXPECT_TRUE(is_close(tensor(dx, {3, 2, 4, 4}), expected.at("slope"), 1e-4));
}

TEST_F(CApi, EveryFailureIsAMessage) {
  const auto says = [](bool has_failed, const std::string& cause) {
    return has_failed && mentions(weft_error(), {cause});
  };
  EXPECT_TRUE(says(weft_load("absent.onnx") == nullptr, "absent.onnx"));
  EXPECT_TRUE(says(weft_values(nullptr) == nullptr, "model is NULL"));

  const auto f = [](const Tensor& w, const Tensor& index) { return take(w, index, 0); };
  onnx::save(path("f.onnx"), f, ones({3}), placeholder({1}, DType::i64));
  const Model model = load(path("f.onnx"));
  EXPECT_STREQ(weft_parameter(model.get(), 0)->name, "weight");
  float y = -1;
  EXPECT_TRUE(says(weft_set_parameter(model.get(), "weight", &y, sizeof y) != 0, "takes 12 bytes"));
  EXPECT_TRUE(says(weft_set_size(model.get(), "batch", 2) != 0, "no input has a size called 'batch'"));
  EXPECT_TRUE(says(weft_jacobian(model.get(), 0, 0) == nullptr, "not floating"));
  EXPECT_TRUE(says(weft_jacobian(model.get(), 1, 0) == nullptr, "no "));

  const Compiled function = owned(weft_values(model.get()));
  const std::int64_t index = 7;
  const void* input = &index;
  void* output = &y;
  EXPECT_TRUE(says(weft_run(function.get(), &input, 1, &output, 2) != 0, "1 output(s), but got 2"));
  EXPECT_EQ(count_allocations([&] { EXPECT_NE(weft_run(function.get(), &input, 1, &output, 1), 0); }), 0U);
  EXPECT_TRUE(mentions(weft_error(), {"7"}));
  EXPECT_EQ(y, -1);
  onnx::save(path("same.onnx"), f, zeros({3}), placeholder({1}, DType::i64));
  EXPECT_EQ(weft_publish(function.get(), load(path("same.onnx")).get()), 0);
  const auto other = [&](const Tensor& w, const Tensor& at) { return f(w, at) * 2; };
  onnx::save(path("other.onnx"), other, ones({3}), placeholder({1}, DType::i64));
  EXPECT_TRUE(says(weft_publish(function.get(), load(path("other.onnx")).get()) != 0, "other operators or constants"));
}

}  // namespace
}  // namespace weft::test
