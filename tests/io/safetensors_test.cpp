#include "io/support.hpp"

namespace weft::file_tests {
namespace {

std::string length_field(std::uint64_t length) { return {reinterpret_cast<const char*>(&length), sizeof(length)}; }

std::string entry(const std::string& name, const std::string& shape, const std::string& offsets,
                  const std::string& dtype = "U8") {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}";
}

class Safetensors : public FolderTest {
 protected:
  std::string with_entries(const std::string& entries, const std::string& data = "") const {
    return write("x.safetensors", length_field(entries.size() + 2) + "{" + entries + "}" + data);
  }
};

TEST_F(Safetensors, ReadsWhatThePythonPackageWritesAndWritesItBack) {
  const Tree from_python = io::load(fixture("all.safetensors"));
  io::save(path("x.safetensors"), from_python);
  for (const Tree& tree : {from_python, io::load(path("x.safetensors"))}) {
    EXPECT_EQ(tree.leaves().size(), kDTypes.size() + 2);
    for (const DType dtype : kDTypes) EXPECT_TRUE(same(tree["dtypes"].at(to_string(dtype)), sample(dtype)));
    EXPECT_TRUE(same(tree.at("scalar"), scalar(2.5)));
    EXPECT_TRUE(same(tree.at("empty"), zeros({2, 0, 3})));
  }
}

TEST_F(Safetensors, HoldsHalfTypesAndComplex64) {
  const Tree from_pytorch = io::load(fixture("torch_dtypes.safetensors"));
  io::save(path("x.safetensors"), from_pytorch);
  for (const Tree& tree : {from_pytorch, io::load(path("x.safetensors"))}) {
    for (const DType dtype : {DType::f16, DType::bf16}) EXPECT_TRUE(same(tree.at(to_string(dtype)), sample(dtype)));
    EXPECT_TRUE(same(tree.at("complex64"), complex_sample(DType::c64)));
  }
  const Tree wide{{"z", complex_sample(DType::c128)}};
  EXPECT_THAT([&] { io::save(path("x.safetensors"), wide); }, throws_with("x.safetensors", "complex128"));
}

TEST_F(Safetensors, WritesTheHeaderInTheTreesOrderAndTheDataAligned) {
  io::save(path("x.safetensors"), Tree{{"z", tensor<std::uint8_t>({7})}, {"a", scalar(std::int16_t{0x0102})}});
  const std::string header = "{" + entry("z", "[1]", "[2,3]") + "," + entry("a", "[]", "[0,2]", "I16") + "}        ";
  EXPECT_EQ(content_of(path("x.safetensors")), length_field(112) + header.substr(0, 112) + "\2\1\7");
}

TEST_F(Safetensors, KeepsAnyUtf8Name) {
  const std::string name = "poids \"\xc3\xa9\"\\\n";
  io::save(path("x.safetensors"), Tree{{name, ones({2})}});
  EXPECT_TRUE(same(io::load(path("x.safetensors")).at(name), ones({2})));
}

TEST_F(Safetensors, RefusesNamesThatTheFormatCannotHold) {
  const auto saving = [&](const auto& tree) { return [this, tree] { io::save(path("x.safetensors"), tree); }; };
  EXPECT_THAT(saving(Tree{{"__metadata__", ones({})}}), throws_with("reserves"));
  EXPECT_THAT(saving(Tree{{"\xff", ones({})}}), throws_with("UTF-8"));
  const std::map<std::string, Tree> clashing{{"a", Tree{{"b", ones({})}}}, {"a.b", ones({})}};
  EXPECT_THAT(saving(clashing), throws_with("'a.b' occurs twice"));
}

TEST_F(Safetensors, SkipsMetadataAndUnknownFields) {
  const std::string file = with_entries(
      R"("__metadata__":{"shape":"round"}, "a":{"note":{"dtype":[null]},"shape":[2],"data_offsets":[0,2],"dtype":"U8"})",
      "\1\2");
  EXPECT_TRUE(same(io::load_array(file), tensor<std::uint8_t>({1, 2})));
}

TEST_F(Safetensors, ReadsAHeaderWhoseLengthLooksLikeAPickle) {
  std::string entries = entry("a", "[]", "[0,1]");
  entries.resize(0x0280 - 2, ' ');
  EXPECT_EQ(io::load_array(with_entries(entries, "\5")).item<int>(), 5);
}

TEST_F(Safetensors, RefusesClaimsBeyondTheFileBeforeAllocating) {
  EXPECT_THAT(loading(write("x", length_field(~std::uint64_t{0}) + "{}")), throws_with("the header needs"));
  EXPECT_THAT(loading(with_entries(entry("a", "[1000000,1000000]", "[0,1000000000000]"))),
              throws_with("x.safetensors", "'a' needs 1000000000000 bytes"));
  EXPECT_THAT(loading(with_entries(entry("a", "[4294967296,4294967296]", "[0,0]"))), throws_with("'a'", "4294967296"));
  EXPECT_THAT(loading(with_entries(entry("a", "[1]", "[18446744073709551615,0]"))), throws_with("data_offsets"));
}

TEST_F(Safetensors, RefusesDataThatIsNotCoveredExactlyOnce) {
  const std::string first = entry("a", "[2]", "[0,2]") + ",";
  EXPECT_THAT(loading(with_entries(first + entry("b", "[2]", "[1,3]"), "xyz")), throws_with("'b' overlaps"));
  EXPECT_THAT(loading(with_entries(first + entry("b", "[1]", "[3,4]"), "wxyz")), throws_with("gap before 'b'"));
  EXPECT_THAT(loading(with_entries(first + entry("b", "[0]", "[0,0]"), "wxyz")), throws_with("last 2 bytes"));
  EXPECT_THAT(loading(with_entries(first + entry("a", "[1]", "[2,3]"), "xyz")), throws_with("'a' occurs twice"));
}

TEST_F(Safetensors, RefusesDamagedEntries) {
  const std::map<std::string, std::string> causes{
      {entry("a", "[2]", "[0,4]", "F32"), "takes 8 bytes"},
      {entry("a", "[2]", "[0,4]", "F8_E4M3"), "dtype F8_E4M3 of 'a'"},
      {entry("a", "[4]", "[4]"), "data_offsets are [4]"},
      {entry("a", "[-4]", "[0,4]"), "shape of 'a' must be a list"},
      {entry("a", "[[4]]", "[0,4]"), "shape of 'a' must be a list"},
      {entry("a", "4", "[0,4]"), "shape of 'a' must be a list"},
      {entry("a", "[4]", "[0,4.5]"), "data_offsets of 'a' must be a list"},
      {R"("a":{"dtype":["U8"]})", "dtype of 'a' must be a string"},
      {R"("a":{"dtype":"U8"})", "'a' lacks"},
      {R"("a":[])", "an object per tensor"},
      {R"("a":{)", "JSON is not valid"},
  };
  for (const auto& [entries, cause] : causes) EXPECT_THAT(loading(with_entries(entries, "wxyz")), throws_with(cause));
}

TEST_F(Safetensors, StatesItsLimits) {
  EXPECT_THAT(loading(with_entries(entry("a", "[1,1,1,1,1,1,1,1,1,1,1,1]", "[0,1]"), "x")), throws_with("limit of 10"));
  EXPECT_THAT(loading(with_entries(R"("__metadata__":)" + std::string(100'000, '['))), throws_with("limit of 16"));

  std::string many;
  for (int i = 0; i <= 250'000; ++i) many += R"("a":{},)";
  EXPECT_THAT(loading(with_entries(many)), throws_with("limit of 250000"));

  std::string deep = "a";
  for (int i = 0; i < 64; ++i) deep += ".a";
  EXPECT_THAT(loading(with_entries(entry(deep, "[0]", "[0,0]"))), throws_with("limit of 64"));

  const std::string sparse = write("x", length_field(100'000'001) + "{");
  std::filesystem::resize_file(sparse, 200'000'000);
  EXPECT_THAT(loading(sparse), throws_with("limit is 100000000"));
}

}  // namespace
}  // namespace weft::file_tests
