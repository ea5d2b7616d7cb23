// No save loses anything, and no load takes a file for what it is not.

#include <sys/stat.h>
#include <unistd.h>

#include <future>

#include "io/support.hpp"
#include "support/checks.hpp"
#include "support/process.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using file_tests::content_of;

class SafeFiles : public file_tests::FolderTest {
 protected:
  static Tree sixteen_tensors(double value) {
    Tree tree;
    for (int index = 0; index < 16; ++index) tree.set("w" + std::to_string(index), full({64 << index / 8 * 4}, value));
    return tree;
  }

  std::ptrdiff_t file_count() const { return std::distance(std::filesystem::directory_iterator(folder_), {}); }

  /// In a process that dies as it writes its first large tensor.
  static void save_and_die(const std::string& file) {
    holds_in_child([&] {
      const file_tests::FileSizeLimit limit(4000, [](int) { _exit(1); });
      io::save(file, sixteen_tensors(1), {.max_shard_bytes = 1024});
      return true;
    });
  }
};

struct NoFields {
  Tensor weight;
};

TEST_F(SafeFiles, HoldAllTensorsOrStayAsTheyWere) {
  const nn::Dense layer(2, 2);
  const std::string file = path("model.safetensors");
  io::save(file, nn::Stateful{layer, nn::setup(random::key(0), layer).params});
  EXPECT_ERROR(io::save(file, layer), "would be empty", "parameters");
  EXPECT_ERROR(io::save(file, std::vector{1.0, 2.0}), "would be empty");
  EXPECT_ERROR(io::save(file, std::pair{ones({1}), NoFields{ones({2})}}), "NoFields", "WEFT_FIELDS");
  EXPECT_EQ(io::load(file).at("params.weight").shape(), (Shape{2, 2}));
}

TEST_F(SafeFiles, HaveTheFormatThatTheirNamesPromise) {
  const Tree tree{{"w", ones({2})}};
  for (const char* name : {"m.onnx", "m.H5", "m.pt", "m.csv", "m.safetensors.gz"}) {
    EXPECT_ERROR(io::save(path(name), tree), "promises");
    EXPECT_ERROR(io::save_array(path(name), ones({2})), "promises");
    EXPECT_ERROR(io::save_checkpoint(path(name), tree), "promises");
  }
  EXPECT_ERROR(io::save_checkpoint(path("m.npz"), tree), ".ckpt");
  EXPECT_EQ(file_count(), 0);
  io::save_state_dict(path("OUT.NPZ"), tree, {});
  EXPECT_TRUE(content_of(path("OUT.NPZ")).starts_with("PK"));
}

TEST_F(SafeFiles, InShardsAreNeverAMixOfTwoSaves) {
  const std::string index = path("model.safetensors.index.json");
  const auto save = [&](double value) { io::save(index, sixteen_tensors(value), {.max_shard_bytes = 1024}); };
  for (int round = 0; round < 5; ++round) {
    std::future<void> other = std::async(std::launch::async, save, 1);
    save(2);
    other.get();
    const Tensor all = destructure(io::load(index)).first;
    EXPECT_TRUE(is_equal(min(all), max(all)));
    EXPECT_EQ(file_count(), 11);
  }
}

TEST_F(SafeFiles, ThatKilledSavesLeftGoWithTheNextSave) {
  for (const auto& [name, files] : {std::pair{"m.npz", 1}, {"m.safetensors", 2}, {"m.safetensors.index.json", 13}}) {
    for (int attempt = 0; attempt < 3; ++attempt) save_and_die(path(name));
    EXPECT_GE(file_count(), files == 13 ? 4 : files);
    io::save(path(name), sixteen_tensors(2), {.max_shard_bytes = 1024});
    EXPECT_EQ(file_count(), files) << name;
  }
}

TEST_F(SafeFiles, KeepTheirOwnerAndMode) {
  const bool is_root = geteuid() == 0;
  for (const char* name : {"m.safetensors", "m.npz", "s.index.json"}) {
    io::save(path(name), ones({2}));
    ASSERT_TRUE(!is_root || chown(path(name).c_str(), 1234, 4321) == 0);
    ASSERT_EQ(chmod(path(name).c_str(), 0640), 0);
    io::save(path(name), zeros({2}));
  }
  for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
    struct stat status{};
    ASSERT_EQ(stat(entry.path().c_str(), &status), 0);
    EXPECT_EQ(status.st_mode & 07777, 0640) << entry;
    EXPECT_TRUE(!is_root || (status.st_uid == 1234 && status.st_gid == 4321)) << entry;
  }
}

TEST_F(SafeFiles, GoIntoAFolderThatCannotBeOpenedToSyncIt) {
  ASSERT_EQ(chmod(folder_.c_str(), 0333), 0);
  EXPECT_TRUE(holds_in_child([&] {
    if (geteuid() == 0 && setuid(1234) != 0) return false;
    io::save(path("m.npy"), ones({2}));
    return static_cast<bool>(holds(io::load_array(path("m.npy")), {1, 1}));
  }));
  chmod(folder_.c_str(), 0700);
}

TEST_F(SafeFiles, FollowALinkToAFileThatIsNotThereYet) {
  std::filesystem::create_symlink("real.npy", path("link.npy"));
  io::save(path("link.npy"), ones({1}));
  EXPECT_TRUE(holds(io::load_array(path("real.npy")), {1}));
}

TEST_F(SafeFiles, WithZip64RecordsLoad) {
  const Tree arrays = io::load(file_tests::fixture("zip64.npz"));
  EXPECT_TRUE(holds(arrays.at("a"), {1, 2, 3}));
  EXPECT_TRUE(holds(arrays.at("b"), {4, 5}));
}

TEST_F(SafeFiles, WithANameBesideItsPrefixLoad) {
  using Map = std::map<std::string, Tensor>;
  const std::string file = path("m.safetensors");
  io::save(file, Map{{"l.w", tensor({1.F})}, {"l.w.scale", tensor({2.F})}, {"l.w.zero.point", tensor({3.F})}});
  Tree tree = io::load(file);
  EXPECT_TRUE(holds(tree["l"].at("w.zero.point"), {3}));
  tree.set("l.w.scale", tensor({4.F}));
  const auto [weight, rest] = partition(tree, [](const std::string& name) { return name == "l.w"; });
  io::save_checkpoint(file, to_tree(merge(rest, Tree{{"other", ones({1})}})));
  EXPECT_TRUE(holds(io::load_checkpoint(file).at("l.w.scale"), {4}));
  std::filesystem::remove(file);
  io::save(file, partition(to_tree(tree), "l").first);
  EXPECT_TRUE(holds(destructure(io::load(file)).first, {1, 4, 3}));
}

TEST_F(SafeFiles, ThatAreCheckpointsShowAnyBitThatChanges) {
  const Tree tree{
      {"w", reshape(arange(6, DType::i32), {2, 3})}, {"steps", 1234567}, {"note", Tree(std::string("text"))}};
  io::save_checkpoint(path("run.ckpt"), tree);
  const std::string bytes = content_of(path("run.ckpt"));
  for (std::size_t bit = 0; bit < bytes.size() * 8; ++bit) {
    std::string changed = bytes;
    changed[bit / 8] = static_cast<char>(changed[bit / 8] ^ 1 << bit % 8);
    Tree loaded = tree;
    const bool is_refused = fails_with([&] { loaded = io::load_checkpoint(write("changed.ckpt", changed)); }, {});
    ASSERT_TRUE(is_refused || (to_string(loaded) == to_string(tree) && trees_close(loaded, tree, 0))) << bit;
  }
  std::string retyped = bytes;
  EXPECT_ERROR(io::load_checkpoint(write("changed.ckpt", retyped.replace(bytes.find("I32"), 1, "F"))), "checksum");
}

TEST_F(SafeFiles, OfAnOptimiserFitOnlyItsRulesAndSchedules) {
  const Tree w{{"a", ones({2})}, {"b", ones({2})}};
  const auto decay = [](double gamma) {
    return optim::AdamW{.lr = optim::ExponentialDecay{.start = 0.1, .gamma = gamma}};
  };
  for (const char* name : {"state.safetensors", "state.npz", "state.index.json"}) {
    io::save(path(name), std::pair{w, optim::update(optim::setup(decay(0.5), w), w, w).first});
    const auto load = [&](const optim::State& like) { return io::load(path(name), std::pair{w, like}).second; };
    optim::AdamW uncoupled = decay(0.5);
    uncoupled.couple = !uncoupled.couple;
    EXPECT_ERROR(load(optim::setup(decay(0.9), w)), "other rules or schedules", "lr by schedule");
    EXPECT_ERROR(load(optim::setup(optim::AdamW{}, w)), "other rules or schedules");
    EXPECT_ERROR(load(optim::setup(optim::RAdam{}, w)), "AdamW", "RAdam");
    EXPECT_ERROR(load(optim::setup(uncoupled, w)), "options");
    EXPECT_ERROR(load(optim::freeze(optim::setup(decay(0.5), w), "a")), "frozen");
    EXPECT_TRUE(holds(load(optim::setup(decay(0.5), w)).hyperparameter("lr"), {0.05}));
  }
}

}  // namespace
}  // namespace weft::test
