#include <mpi.h>

#include "distributed/problem.hpp"

namespace {
int reductions = 0;
int broadcasts = 0;
}  // namespace

// MPI's profiling interface lets a program count the library's messages.
// NOLINTBEGIN(readability-*)
extern "C" int MPI_Allreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  ++reductions;
  return PMPI_Allreduce(from, to, count, type, op, comm);
}
extern "C" int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  ++broadcasts;
  return PMPI_Bcast(data, count, type, root, comm);
}
// NOLINTEND(readability-*)

namespace weft::test {
namespace {

using distributed::Reduction;

class World : public testing::Test {
 protected:
  /// What rank `r` has: every kind of dtype, a strided tensor, an empty one, a tie and a plain value.
  static Tree tree_of(int r) {
    const Tensor shared = tied(sample({2}, DType::f64, r));
    return {{"single", transpose(sample({2, 3}, DType::f32, r))}, {"half", full({2}, r + 0.5, DType::bf16)},
            {"large", scalar((std::int64_t{1} << 60) + r)},       {"key", scalar((std::uint64_t{1} << 63) - 1 + r)},
            {"flag", tensor<bool>({r == 0, true, false})},        {"none", zeros({0, 2})},
            {"pair", Tree{{"a", shared}, {"b", shared}}},         {"training", true}};
  }

  Tree folded(const auto& combine) const {
    Tree total = tree_of(0);
    for (int r = 1; r < size_; ++r) total = tree_map(combine, total, tree_of(r));
    return total;
  }

  distributed::World world_;
  int rank_ = world_.rank();
  int size_ = world_.size();
};

TEST_F(World, BroadcastsAnyTreeInOneMessage) {
  const int before = broadcasts;
  const Tree got = world_.broadcast(tree_of(rank_), size_ - 1);
  EXPECT_EQ(broadcasts - before, 1);
  EXPECT_TRUE(trees_close(got, tree_of(size_ - 1), 0));
  EXPECT_EQ(detail::flatten(got).size(), detail::flatten(tree_of(0)).size());
}

TEST_F(World, ReducesEveryDtypeInOneMessage) {
  const auto add = [](const Tensor& a, const Tensor& b) { return a.dtype() == DType::boolean ? a || b : a + b; };
  const int before = reductions;
  EXPECT_TRUE(trees_close(world_.sum(tree_of(rank_)), folded(add), 1e-6));
  EXPECT_TRUE(trees_close(world_.reduce(tree_of(rank_), Reduction::max), folded([](const Tensor& a, const Tensor& b) {
                            return a.dtype() == DType::boolean ? a || b : maximum(a, b);
                          }),
                          0));
  EXPECT_TRUE(trees_close(world_.reduce(tree_of(rank_), Reduction::min), folded([](const Tensor& a, const Tensor& b) {
                            return a.dtype() == DType::boolean ? a && b : minimum(a, b);
                          }),
                          0));
  const auto divide = [&](const Tensor& total, const Tensor& own) {
    return is_floating(own.dtype()) ? total / size_ : own;
  };
  EXPECT_TRUE(trees_close(world_.mean(tree_of(rank_)), tree_map(divide, folded(add), tree_of(rank_)), 1e-6));
  EXPECT_EQ(reductions - before, 4);
}

TEST_F(World, ReducesToARoot) {
  const Tensor own = make_complex(full({2}, rank_ + 1.0), ones({2}));
  const Tensor total = make_complex(full({2}, size_ * (size_ + 1) / 2.0), ones({2}) * size_);
  EXPECT_TRUE(is_equal(world_.reduce(own, Reduction::sum, size_ - 1), rank_ == size_ - 1 ? total : own));
  EXPECT_ERROR(world_.reduce(own, Reduction::max), "real numbers");
  EXPECT_ERROR(world_.broadcast(own, size_), "the root is");
  EXPECT_TRUE(holds(world_.reduce(scalar(rank_ == 0 ? kNaN : 1.0), Reduction::max), {kNaN}));
  EXPECT_TRUE(world_.sum(Tree()).empty());
}

TEST_F(World, CarriesAnOptimisersState) {
  const auto after = [](int r) {
    const Tree params{{"w", ones({3})}};
    return optim::update(optim::setup(optim::Adam{}, params), params, Tree{{"w", full({3}, r + 1.0)}}).first;
  };
  EXPECT_TRUE(all_close(detail::flatten(world_.broadcast(after(rank_))), detail::flatten(after(0)), 0));
  EXPECT_TRUE(holds(world_.mean(after(rank_)).step(), {1}));
}

TEST_F(World, SendsAStepInOneMessage) {
  const Problem problem;
  Trainer trainer = problem.trainer(optim::Chain{distributed::Average{world_}, optim::Adam{}});
  const int before = reductions + broadcasts;
  for (int step = 0; step < 3; ++step) trainer.step(problem.data);
  EXPECT_EQ(reductions + broadcasts - before, 3);
  EXPECT_EQ(trainer.stats().traces, 1);
}

TEST_F(World, NamesWhatTheRanksDisagreeOnAndGoesOn) {
  if (size_ == 1) GTEST_SKIP();
  const bool is_odd_one = rank_ == size_ - 1;
  const std::string odd_one = "rank " + std::to_string(size_ - 1);
  EXPECT_ERROR(world_.sum(Tree{{"w", ones({is_odd_one ? 3 : 2})}}), "\"w\" is float32[2] on rank 0",
               "float32[3] on " + odd_one);
  EXPECT_ERROR(world_.sum(Tree{{is_odd_one ? "v" : "w", ones({2})}}), "\"w\"", "absent on " + odd_one);
  EXPECT_ERROR(is_odd_one ? world_.mean(ones({2})) : world_.sum(ones({2})), "World::sum",
               odd_one + " is in World::mean");
  EXPECT_ERROR(world_.broadcast(ones({2}), is_odd_one ? 1 : 0), "\"the root\" is 0 on rank 0, but 1");
  EXPECT_ERROR(world_.together([&] { is_odd_one ? static_cast<void>(io::load("absent.npz")) : world_.barrier(); }),
               "absent.npz");
  EXPECT_ERROR(jit([&](const Tensor& x) { return world_.sum(x); })(ones({2})), "inside jit", "Average");
  EXPECT_TRUE(holds(world_.sum(ones({1})), {static_cast<double>(size_)}));
}

TEST_F(World, IsTheSameEachTimeThatItIsMade) {
  EXPECT_EQ(rank_ == 0 ? distributed::World().size() : size_, size_);
  const auto fail_on_first = [&] { rank_ == 0 ? throw Error("no data") : distributed::World().barrier(); };
  EXPECT_ERROR(world_.together(fail_on_first), "no data");
}

TEST_F(World, SharesAFailureThatFollowsACaughtOne) {
  const auto action = [&] {
    EXPECT_ERROR(world_.broadcast(ones({2}), -1), "the root is -1");
    if (rank_ == size_ - 1) throw Error("the second");
  };
  EXPECT_ERROR(world_.together(action), "the second");
  world_.barrier();
}

TEST_F(World, TellsTheOthersWhenARankLetsGo) {
  std::optional other = distributed::World::join(MPI_Comm_c2f(MPI_COMM_WORLD));
  if (rank_ == 0) other.reset();
  for (int attempt = 0; attempt < 2 && other; ++attempt) EXPECT_ERROR(other->barrier(), "rank 0 has ended");
  world_.barrier();
}

TEST_F(World, JoinsAHostsCommunicatorAndLeavesItsMessagesAlone) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank_ % 2, rank_, &half);
  const auto joined = distributed::World::join(MPI_Comm_c2f(half));
  EXPECT_EQ(joined.rank(), rank_ / 2);

  // The host's own call is under way on its communicator, on one rank only.
  MPI_Request request = MPI_REQUEST_NULL;
  if (joined.rank() == 0) MPI_Ibarrier(half, &request);
  const int members = (size_ + 1 - rank_ % 2) / 2;
  EXPECT_EQ(joined.sum(scalar(1)).item<int>(), members);
  if (joined.rank() != 0) MPI_Ibarrier(half, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);  // NOLINT(*MPI-Checker): it does not know MPI_Ibarrier
  MPI_Comm_free(&half);
  joined.barrier();
  EXPECT_ERROR(distributed::World::join(MPI_Comm_c2f(MPI_COMM_NULL)), "no communicator");
}

}  // namespace
}  // namespace weft::test
