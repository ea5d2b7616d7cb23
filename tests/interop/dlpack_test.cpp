#include "weft/interop/dlpack.hpp"

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

/// An array as another library would export it.
struct DLPack : testing::Test {
  DLManagedTensor* exported() {
    managed = {array, &deletions, [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
    return &managed;
  }

  std::array<float, 7> values{0, 1, 2, 3, 4, 5, 6};
  Shape shape{2, 3};
  DLTensor array{values.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.begin(), nullptr, sizeof(float)};
  DLManagedTensor managed{};
  int deletions = 0;
};

TEST_F(DLPack, AnImportFollowsTheOffsetAndTheStrides) {
  EXPECT_TRUE(is_equal(view(array), tensor<float>({1, 2, 3, 4, 5, 6}, {2, 3})));
  Shape strides{-1, 2};
  array.strides = strides.begin();
  EXPECT_TRUE(holds(view(array), {1, 3, 5, 0, 2, 4}));
  array.ndim = 0;
  array.shape = array.strides = nullptr;
  EXPECT_TRUE(is_equal(view(array), scalar(1.0F)));
}

TEST_F(DLPack, TheDeleterRunsOnceWhenTheLastReaderGoes) {
  Tensor row = from_dlpack(exported())[1];
  values[4] = 40;
  EXPECT_TRUE(holds(row, {40, 5, 6}));
  EXPECT_EQ(deletions, 0);
  row = row + 1;
  EXPECT_EQ(deletions, 1);

  exported()->deleter = nullptr;
  EXPECT_EQ(from_dlpack(&managed).size(), 6);
  shape[0] = 0;
  array.data = nullptr;
  EXPECT_EQ(from_dlpack(exported()).shape(), shape);
  EXPECT_EQ(deletions, 2);
}

TEST_F(DLPack, WhatIsRefusedIsNamedAndDeleted) {
  const auto changed = [&](const auto& change) {
    change(exported()->dl_tensor);
    return from_dlpack(&managed);
  };
  EXPECT_ERROR(changed([](DLTensor& x) { x.device.device_type = kDLCUDA; }), "device type 2", "CPU");
  EXPECT_ERROR(changed([](DLTensor& x) { x.dtype.bits = 8; }), "code 2 with 8 bits");
  EXPECT_ERROR(changed([](DLTensor& x) { x.dtype.lanes = 4; }), "4 lanes");
  EXPECT_ERROR(changed([](DLTensor& x) { x.ndim = 11; }), "11 axes");
  EXPECT_ERROR(changed([](DLTensor& x) { x.shape = nullptr; }), "shape is null");
  EXPECT_ERROR(changed([](DLTensor& x) { x.data = nullptr; }), "from_dlpack", "null");
  EXPECT_ERROR(changed([](DLTensor& x) { x.byte_offset = 1; }), "multiple of 4");
  EXPECT_EQ(deletions, 7);
  EXPECT_ERROR(from_dlpack(static_cast<DLManagedTensor*>(nullptr)), "null");
  EXPECT_ERROR(to_dlpack(placeholder({2})), "to_dlpack", "placeholder");
}

TEST_F(DLPack, AnExportSharesTheElementsUntilItIsDeleted) {
  DLManagedTensor* out = to_dlpack(transpose(from_dlpack(exported())));
  const DLTensor& x = out->dl_tensor;
  EXPECT_EQ(x.data, &values[1]);
  EXPECT_EQ(std::tuple(x.ndim, x.shape[0], x.shape[1], x.strides[0], x.strides[1]), std::tuple(2, 3, 2, 1, 3));
  EXPECT_EQ(deletions, 0);
  out->deleter(out);
  EXPECT_EQ(deletions, 1);
}

TEST_F(DLPack, EveryDTypeHasTheStandardsCodeAndComesBack) {
  using enum DType;
  for (const auto& [dtype, code, bits] : std::initializer_list<std::tuple<DType, int, int>>{{i8, 0, 8},
                                                                                            {i16, 0, 16},
                                                                                            {i32, 0, 32},
                                                                                            {i64, 0, 64},
                                                                                            {u8, 1, 8},
                                                                                            {u16, 1, 16},
                                                                                            {u32, 1, 32},
                                                                                            {u64, 1, 64},
                                                                                            {f16, 2, 16},
                                                                                            {f32, 2, 32},
                                                                                            {f64, 2, 64},
                                                                                            {bf16, 4, 16},
                                                                                            {c64, 5, 64},
                                                                                            {c128, 5, 128},
                                                                                            {boolean, 6, 8}}) {
    const Tensor x = arange(5).to(dtype);
    DLManagedTensor* out = to_dlpack(x);
    EXPECT_EQ(out->dl_tensor.dtype.code, code);
    EXPECT_EQ(out->dl_tensor.dtype.bits, bits);
    EXPECT_TRUE(is_equal(from_dlpack(out), x));
  }
}

TEST_F(DLPack, ExportedStridesArePositive) {
  for (const Tensor& x : {flip(sample({2, 3})), ones({2, 3}), ones({0, 3})}) {
    DLManagedTensor* out = to_dlpack(x);
    EXPECT_EQ(std::tuple(out->dl_tensor.strides[0], out->dl_tensor.strides[1]), std::tuple(3, 1));
    EXPECT_TRUE(is_equal(from_dlpack(out), x));
  }
}

TEST_F(DLPack, ATrainerDoesNotOverwriteWhatWasExported) {
  const nn::Dense model(2, 1);
  Trainer trainer(model, nn::setup(random::key(0), model).params, {}, optim::Adam{}, nn::mse);
  const Tensor before = dense_copy(trainer.params().at("weight"));
  DLManagedTensor* out = to_dlpack(trainer.params().at("weight"));
  trainer.step(ones({4, 2}), ones({4, 1}));
  EXPECT_TRUE(is_equal(from_dlpack(out), before));
}

#if defined(DLPACK_MAJOR_VERSION)
TEST_F(DLPack, AVersionedExportIsReadOnlyAndAnotherMajorVersionIsRefused) {
  DLManagedTensorVersioned* out = to_dlpack_versioned(from_dlpack(exported()));
  EXPECT_EQ(out->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
  EXPECT_TRUE(is_equal(from_dlpack(out), view(array)));
  out = to_dlpack_versioned(from_dlpack(exported()));
  out->version.major = 77;
  EXPECT_ERROR(from_dlpack(out), "77");
  EXPECT_EQ(deletions, 2);
}
#endif

}  // namespace
}  // namespace weft::test
