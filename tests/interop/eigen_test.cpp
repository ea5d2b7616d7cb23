#include "weft/interop/eigen.hpp"

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class T>
concept Viewable = requires(T&& x) { weft::view(std::forward<T>(x)); };

static_assert(Viewable<Eigen::MatrixXd&> && Viewable<const Eigen::Vector3f&> && Viewable<Eigen::Map<Eigen::ArrayXd>>);
static_assert(Viewable<Eigen::Ref<Eigen::MatrixXd>> && Viewable<const Eigen::Ref<const Eigen::MatrixXd>&>);
static_assert(!Viewable<Eigen::MatrixXd> && !Viewable<const Eigen::ArrayXd> &&
              !Viewable<Eigen::Ref<const Eigen::MatrixXd>>);
static_assert(!Viewable<decltype(Eigen::MatrixXd() * 2)>);

template <class Matrix>
struct EigenOrder : testing::Test {
  Matrix matrix{{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9, 10, 11}};
  Tensor expected = reshape(arange(12, DType::f64), {3, 4});
};
using StorageOrders = testing::Types<Eigen::MatrixXd, RowMajor>;
TYPED_TEST_SUITE(EigenOrder, StorageOrders);

TYPED_TEST(EigenOrder, ViewsShareAMatrixAndItsParts) {
  TypeParam& matrix = this->matrix;
  const Tensor& expected = this->expected;
  EXPECT_TRUE(is_equal(view(matrix), expected));
  EXPECT_TRUE(is_equal(view(matrix.transpose()), transpose(expected)));
  EXPECT_TRUE(is_equal(view(matrix.row(1)), expected[1]));
  EXPECT_TRUE(is_equal(view(matrix.col(2)), transpose(expected)[2]));
  EXPECT_TRUE(holds(view(matrix.diagonal()), {0, 5, 10}));
  EXPECT_TRUE(is_equal(view(matrix.array()), expected));
  EXPECT_TRUE(is_equal(view(matrix.middleRows(1, 1)), slice(expected, 0, 1, 2)));
  const Tensor block = view(matrix.block(1, 1, 2, 3));
  matrix(2, 1) = -1;
  EXPECT_TRUE(holds(block, {5, 6, 7, -1, 10, 11}));
}

TYPED_TEST(EigenOrder, FromEigenOwnsWhatItIsGiven) {
  const Tensors results{from_eigen(this->matrix), from_eigen(this->matrix * 2), from_eigen(this->matrix.row(1)),
                        from_eigen(this->matrix * this->matrix.transpose())};
  this->matrix.setZero();
  const Tensor& x = this->expected;
  EXPECT_TRUE(all_close(results, {x, x * 2, x[1], matmul(x, transpose(x))}, 0));

  const double* storage = this->matrix.data();
  EXPECT_EQ(to_eigen<TypeParam>(from_eigen(std::move(this->matrix))).data(), storage);
}

TYPED_TEST(EigenOrder, ToEigenReadsEveryLayout) {
  for (const Storage storage : kStorages) {
    const auto map = to_eigen<TypeParam>(stored_as(storage, this->expected));
    EXPECT_TRUE(map == this->matrix);
  }
  EXPECT_TRUE(to_eigen<TypeParam>(ones({3, 4})) == TypeParam::Ones(3, 4));
  EXPECT_EQ(to_eigen<TypeParam>(view(this->matrix.rightCols(2))).data(), &this->matrix(0, 2));
  EXPECT_EQ(to_eigen<TypeParam>(view(this->matrix.topRows(0))).cols(), 4);
}

TEST(EigenBridge, FollowsTheStridesOfMapsAndVectors) {
  const std::array<float, 8> host{0, 1, 2, 3, 4, 5, 6, 7};
  using Strided = Eigen::Map<const Eigen::Matrix2f, 0, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;
  EXPECT_TRUE(holds(view(Strided(host.data(), {5, 2})), {0, 5, 2, 7}));
  EXPECT_TRUE(holds(view(Strided(&host[7], {-1, -3})), {7, 6, 4, 3}));
  const Tensor spaced = view(host.data(), {3}, {3});
  EXPECT_TRUE(to_eigen<Eigen::Vector3f>(spaced) == Eigen::Vector3f(0, 3, 6));
  EXPECT_TRUE(to_eigen<Eigen::RowVectorXi>(spaced) == Eigen::RowVector3i(0, 3, 6));
  EXPECT_EQ(from_eigen(Eigen::Vector2cd(1, 2)).spec(), (Spec{{2}, DType::c128}));
}

TEST(EigenBridge, RefusesAShapeThatTheTypeCannotHave) {
  EXPECT_ERROR(to_eigen<Eigen::Matrix3d>(ones({3, 4})), "[3, 4]", "[3, 3]");
  EXPECT_ERROR(to_eigen<Eigen::VectorXd>(ones({3, 1})), "[3, 1]", "[-1]");
  EXPECT_ERROR(to_eigen<Eigen::MatrixXd>(ones({3})), "[3]", "[-1, -1]");
  EXPECT_ERROR(to_eigen<Eigen::VectorXf>(placeholder({3})), "to_eigen", "placeholder");
}

TEST(EigenBridge, FillsABlockOfTheHostsMatrix) {
  Eigen::MatrixXd points = Eigen::MatrixXd::Constant(100, 3, 2);
  const Tensor corner = view(points.topRows(10));
  const Tensor gram = from_eigen(points.transpose() * points);
  points.bottomRows(10) = to_eigen<Eigen::MatrixXd>(matmul(corner, gram));
  EXPECT_EQ(points(90, 0), 2400);
  EXPECT_EQ(points(89, 2), 2);
}

}  // namespace
}  // namespace weft::test
