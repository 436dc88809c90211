// The definitions, which a device falls back on, against the CPU's own implementations.
#include "support/linalg.h"

#include "support/devices.h"
#include "transforms/linalg/halving.h"
#include "transforms/linalg_rules.h"

namespace tindra::transforms {
namespace {

using testing::all_results, testing::is_close, testing::random_matrices;

class LinalgDecompositions : public ::testing::Test {
 protected:
  static std::vector<double> values(const Array& x) { return testing::comparable(node_of(x)); }

  static void expect_same(const ir::Value& node, const ir::Values& other) {
    const Arrays got = arrays_of(other), expected = arrays_of(all_results(node));
    for (std::size_t i = 0; i < expected.size(); ++i)
      EXPECT_TRUE(is_close(values(got[i]), values(expected[i]))) << op_name(node->op) << ' ' << i;
  }

  static void expect_orthonormal(const Array& rows, double tolerance) {
    const Array products = matmul(rows, matrix_transpose(rows));
    EXPECT_TRUE(
        is_close(values(products), values(zeros_like(products) + eye(rows.shape()[1])), tolerance));
  }

  // Symmetric, and hard for Jacobi's method: of low rank, graded, clustered, zero and huge.
  static Array hard_matrices(int64_t n, DType dtype) {
    const Array i = arange(0, n, 1, DType::Float64);
    const Array q = linalg::qr(array_of(random_matrices({1, n, n}, 0, DType::Float64))).q;
    const Array spectra = stack({sin(i), astype(i < 2, i.dtype()), exp(i * -40 / n), i % 2 + 1,
                                 1 + i * 1e-9, i * 0, cos(i) * 1e30});
    return astype(matmul(q * expand_dims(spectra, 1), matrix_transpose(q)), dtype);
  }

 private:
  DeviceScope scope_{Device("cpu")};
};

TEST_F(LinalgDecompositions, EliminationsAgreeAndSoDoTheirHalves) {
  for (const int64_t n : {1, 6, 13}) {
    for (const ir::Value& node : testing::eliminations(2, n, 3)) {
      for (const ir::Values& other : {decompose_linalg(node), in_halves(*node, 2)})
        expect_same(node, other);
    }
  }
}

TEST_F(LinalgDecompositions, AFailureInAnyColumnSpoilsAllOfThatFactorOnly) {
  const Array one_hot = expand_dims(eye(6, 5, 0, DType::Float64), 1);
  for (const double pivot : {-1.0, 0.0, HUGE_VAL}) {
    const Array a = where(eye(5) == 0, 0, where(one_hot == 1, pivot, ones_like(one_hot)));
    const ir::Value node = ir::cholesky(node_of(a));
    for (const ir::Values& other : {decompose_linalg(node), in_halves(*node, 2)})
      expect_same(node, other);
    EXPECT_EQ(values(sum(isnan(array_of(node)), {1, 2})),
              (std::vector<double>{15, 15, 15, 15, 15, 0}));
  }
}

TEST_F(LinalgDecompositions, QrHasLapacksSigns) {
  for (const Shape& shape : {Shape{2, 7, 4}, Shape{2, 4, 7}, Shape{1, 5, 5}, Shape{1, 1, 1}}) {
    const Array x = array_of(random_matrices(shape, 0, DType::Float64));
    for (const Array& each : {x, x * 1e200, triu(x), zeros_like(x)}) {
      for (const bool complete : {false, true}) {
        const ir::Value node = ir::qr(node_of(each), complete)[0]->inputs[0];
        expect_same(node, decompose_linalg(node));
      }
    }
  }
}

TEST_F(LinalgDecompositions, JacobiConvergesOnHardMatrices) {
  for (const auto& [dtype, tolerance] :
       {std::pair(DType::Float32, 1e-5), {DType::Float64, 1e-13}}) {
    for (const int64_t n : {1, 2, 3, 4, 8, 15, 32}) {
      SCOPED_TRACE(n);
      const Array x = hard_matrices(n, dtype), scale = maximum(max(abs(x), {1, 2}, true), 1);
      const auto expect_near = [&, most = tolerance](const Array& a, const Array& b) {
        EXPECT_TRUE(is_close(values(a / scale), values(b / scale), most));
      };
      const ir::Values eigh = ir::eigh(node_of(x)), svd = ir::svd(node_of(x));
      const Arrays e = arrays_of(decompose_linalg(eigh[0]->inputs[0]));
      evaluate(e);
      expect_near(expand_dims(e[0], 2), expand_dims(array_of(eigh[0]), 2));
      expect_near(matmul(matrix_transpose(e[1]), expand_dims(e[0], 2) * e[1]), x);
      expect_orthonormal(e[1], tolerance);

      const Arrays s = arrays_of(decompose_linalg(svd[0]->inputs[0]));
      evaluate(s);
      expect_near(expand_dims(s[1], 2), expand_dims(array_of(svd[1]), 2));
      expect_near(matmul(s[0], expand_dims(s[1], 2) * s[2]), x);
      expect_orthonormal(matrix_transpose(s[0]), tolerance);
      expect_orthonormal(s[2], tolerance);
    }
  }
}

}  // namespace
}  // namespace tindra::transforms
