#include "io/support.hpp"

namespace weft::file_tests {
namespace {

class Shards : public FolderTest {
 protected:
  std::set<std::string> files() const {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder_)) names.insert(entry.path().filename());
    return names;
  }
  std::string index() const { return path("model.safetensors.index.json"); }

  Tree tree_{{"a", arange(4)}, {"b.c", arange(2)}, {"b.d", arange(2)}, {"e", arange(9)}};
};

TEST_F(Shards, AreReadAsHuggingFaceWritesThem) {
  const Tree whole = io::load(fixture("mlp.safetensors"));
  const Tree found = io::load(fixture("sharded/model.safetensors.index.json"), whole);
  for (const auto& [name, leaf] : whole.leaves()) EXPECT_TRUE(same(found.at(name), leaf));
}

TEST_F(Shards, AreWrittenWithinTheirSize) {
  io::save(index(), tree_, {.metadata = {{"by", "me"}}, .max_shard_bytes = 32});
  EXPECT_EQ(files(), (std::set<std::string>{"model-00001-of-00003.safetensors", "model-00002-of-00003.safetensors",
                                            "model-00003-of-00003.safetensors", "model.safetensors.index.json"}));
  EXPECT_EQ(to_string(io::load(index())), to_string(tree_));
  EXPECT_EQ(io::load_metadata(index()).at("by"), "me");
  EXPECT_TRUE(same(io::load(write("windows.json", "\xef\xbb\xbf\r\n" + content_of(index()))).at("e"), arange(9)));
}

TEST_F(Shards, ReplaceASetWholeOrNotAtAll) {
  io::save(index(), tree_, {.max_shard_bytes = 32});
  const std::set<std::string> before = files();
  const Tree unsavable{{"a", ones({8})}, {"b", ones({8})}, {"c", complex_sample(DType::c128)}};
  EXPECT_THAT([&] { io::save(index(), unsavable, {.max_shard_bytes = 32}); }, throws_with("complex128"));
  EXPECT_EQ(files(), before);
  EXPECT_TRUE(same(io::load(index()).at("a"), arange(4)));

  std::filesystem::permissions(index(), std::filesystem::perms(0600));
  io::save(index(), ones_like(tree_), {.max_shard_bytes = 32});
  for (const std::string& name : files())
    EXPECT_EQ(std::filesystem::status(path(name)).permissions(), std::filesystem::perms(0600));
  EXPECT_EQ(files().size(), 4);
  EXPECT_TRUE(same(io::load(index()).at("a"), ones({4}, DType::i64)));
}

TEST_F(Shards, MustAgreeWithTheirIndex) {
  io::save(path("one"), Tree{{"a", ones({1})}, {"b", ones({1})}});
  const auto with = [&](const std::string& map) { return loading(write("index", R"({"weight_map": {)" + map + "}}")); };
  EXPECT_THAT(with(R"("a": "one", "b": "one", "c": "one")"), throws_with("'one' lacks 'c'"));
  EXPECT_THAT(with(R"("a": "one")"), throws_with("'b'", "index"));
  EXPECT_THAT(with(R"("a": "two")"), throws_with("shard 'two'", "No such file"));
  EXPECT_THAT(with(R"("a": "../one")"), throws_with("beside the index"));
  EXPECT_THAT(with(R"("a": "pytorch_model-00001-of-00002.bin")"), throws_with("pickle"));
  EXPECT_THAT(loading(write("config.json", R"({"model_type": "gpt2"})")), throws_with("weight_map"));
}

}  // namespace
}  // namespace weft::file_tests
