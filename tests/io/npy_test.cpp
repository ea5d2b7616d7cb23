#include "io/support.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::file_tests {
namespace {

class Npy : public FolderTest {
 protected:
  std::string with_header(const std::string& header, const std::string& data = "") const {
    const std::string start{'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, static_cast<char>(header.size()), 0};
    return write("x.npy", start + header + data);
  }
  std::string with_shape(const std::string& shape) const {
    return with_header("{'descr': '<f4', 'fortran_order': False, 'shape': " + shape + "}");
  }
};

TEST_F(Npy, ReadsAndWritesTheSameBytesAsNumPy) {
  std::map<std::string, Tensor> arrays{{"scalar", scalar(2.5)}, {"vector", arange(3)}, {"empty", zeros({2, 0, 3})}};
  for (const DType dtype : kDTypes) arrays[to_string(dtype)] = sample(dtype);
  arrays["float16"] = sample(DType::f16);
  for (const auto& [name, array] : arrays) {
    SCOPED_TRACE(name);
    EXPECT_TRUE(same(io::load_array(fixture(name + ".npy")), array));
    io::save_array(path("x.npy"), array);
    EXPECT_EQ(content_of(path("x.npy")), content_of(fixture(name + ".npy")));
  }
}

TEST_F(Npy, ReadsBigEndianElements) {
  for (const DType dtype : {DType::i16, DType::u32, DType::f64}) {
    EXPECT_TRUE(same(io::load_array(fixture("big_endian_" + to_string(dtype) + ".npy")), sample(dtype)));
  }
}

TEST_F(Npy, HoldsComplexNumbersButNotBfloat16) {
  io::save_array(path("x.npy"), complex_sample(DType::c64));
  EXPECT_EQ(content_of(path("x.npy")), content_of(fixture("complex.npy")));
  EXPECT_TRUE(same(io::load_array(fixture("complex.npy")), complex_sample(DType::c64)));
  EXPECT_TRUE(same(io::load_array(fixture("big_endian_complex128.npy")), complex_sample(DType::c128)));
  EXPECT_THAT([&] { io::save_array(path("x.npy"), sample(DType::bf16)); }, throws_with("x.npy", "bfloat16"));
}

TEST_F(Npy, ReadsFortranOrder) {
  EXPECT_TRUE(same(io::load_array(fixture("fortran.npy")), reshape(arange(24, DType::f32), {2, 3, 4})));
}

TEST_F(Npy, ReadsVersionsTwoAndThree) {
  EXPECT_TRUE(same(io::load_array(fixture("version_2.npy")), sample(DType::f32)));
  EXPECT_TRUE(same(io::load_array(fixture("version_3.npy")), sample(DType::f32)));
}

TEST_F(Npy, ReadsOtherWritersSpellings) {
  const std::string file = with_header(R"({"shape":(1L, 2L,),"fortran_order" : False,"descr":"u1"})", "\7\11");
  EXPECT_TRUE(same(io::load_array(file), tensor<std::uint8_t>({7, 9}, {1, 2})));
}

TEST_F(Npy, EveryNonzeroBoolBecomesOne) {
  const std::string file = with_header("{'descr': '|b1', 'fortran_order': False, 'shape': (4,)}", {0, 1, 2, '\xff'});
  io::save_array(file, io::load_array(file));
  EXPECT_THAT(content_of(file), testing::EndsWith(std::string{0, 1, 1, 1}));
  EXPECT_EQ(sum(io::load_array(file)).item<int>(), 3);
}

TEST_F(Npy, NamesTheDTypeThatItCannotRead) {
  EXPECT_THAT(loading(with_header("{'descr': '<c32', 'fortran_order': False, 'shape': ()}")),
              throws_with("x.npy", "'<c32'"));
  EXPECT_THAT(loading(with_header("{'descr': '', 'fortran_order': False, 'shape': ()}")), throws_with("dtype ''"));
  EXPECT_THAT(loading(fixture("structured.npy")), throws_with("structured dtypes"));
  EXPECT_THAT(loading(fixture("object.npy")), throws_with("pickled"));
}

TEST_F(Npy, RefusesImpossibleShapesBeforeAllocating) {
  EXPECT_THAT(loading(with_shape("(1000000, 1000000)")), throws_with("x.npy", "needs 4000000000000 bytes"));
  EXPECT_THAT(loading(with_shape("(4294967296, 4294967296)")), throws_with("4294967296"));
  EXPECT_THAT(loading(with_shape("(18446744073709551615,)")), throws_with("too large"));
  EXPECT_THAT(loading(with_shape("(99999999999999999999999,)")), throws_with("expected a size"));
  EXPECT_THAT(loading(with_shape("(-1,)")), throws_with("expected a size"));
  EXPECT_THAT(loading(with_shape("(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)")), throws_with("more axes than the limit of 10"));
}

TEST_F(Npy, RefusesDamagedHeaders) {
  EXPECT_THAT(loading(with_header("")), throws_with("expected '{'"));
  EXPECT_THAT(loading(with_header("{'descr")), throws_with("expected a string that ends"));
  EXPECT_THAT(loading(with_header("{'descr': '<f4'}")), throws_with("lacks"));
  EXPECT_THAT(loading(with_header("{'fortran_order': 1}")), throws_with("True or False"));
  EXPECT_THAT(loading(with_header("{'colour': 'red'}")), throws_with("unknown key 'colour'"));
  EXPECT_THAT(loading(with_shape("(0,)} {")), throws_with("expected the end"));
  EXPECT_THAT(loading(write("x.npy", std::string("\x93NUMPY\4\0\0\0", 10))), throws_with("version 4.0"));
  EXPECT_THAT(loading(write("x.npy", std::string("\x93NUMPY\2\0\xff\xff\xff\xff", 12))), throws_with("4294967295"));
}

}  // namespace
}  // namespace weft::file_tests
