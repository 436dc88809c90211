// Instances of the primitives of linear algebra.
#pragma once

#include <cmath>
#include <random>

#include "array/access.h"
#include "ir/graph.h"
#include "ir/linalg.h"
#include "tindra/tindra.h"

namespace tindra::testing {

// Small random elements, plus `diagonal` on the diagonal. With 2 there, any triangle has a small
// condition number and stands for a positive definite matrix.
inline ir::Value random_matrices(const Shape& shape, double diagonal, DType dtype) {
  std::mt19937 generator(element_count(shape));
  std::vector<double> values(element_count(shape));
  for (int64_t e = 0; e < std::ssize(values); ++e) {
    values[e] =
        std::uniform_real_distribution(-1.0, 1.0)(generator) / static_cast<double>(shape[1]);
    if (e / shape[2] % shape[1] == e % shape[2]) values[e] += diagonal;
  }
  if (dtype == DType::Float64) return node_of(Array(values, shape));
  return node_of(Array(std::vector<float>(values.begin(), values.end()), shape));
}

// A Cholesky, a forward and a backward TriangularSolve with k columns, and an Lu.
inline ir::Values eliminations(int64_t count, int64_t n, int64_t k, DType dtype = DType::Float64) {
  const ir::Value a = random_matrices({count, n, n}, 2, dtype);
  const ir::Value b = random_matrices({count, n, k}, 1, dtype);
  return {ir::cholesky(a), ir::triangular_solve(a, b, {}),
          ir::triangular_solve(a, b, {.transpose = true, .unit = n % 2 == 0}),
          ir::lu(random_matrices({count, n, n}, 0, dtype))[0]->inputs[0]};
}

inline ir::Values all_results(const ir::Value& node) {
  return ir::has_several_results(node->op) ? ir::results_of(node) : ir::Values{node};
}

// The same computation on parameters, for compiling.
inline ir::Graph graph_of(const ir::Values& nodes) {
  ir::Graph graph;
  for (const ir::Value& node : nodes) {
    const ir::Values operands = ir::parameters_like(node->inputs);
    graph.parameters.insert(graph.parameters.end(), operands.begin(), operands.end());
    for (const ir::Value& result : all_results(ir::with_inputs(*node, operands)))
      graph.results.push_back(result);
  }
  return graph;
}

// The elements of `x`, with -99 for NaN so that it can be compared.
inline std::vector<double> comparable(const ir::Value& x) {
  const DeviceScope scope(Device("cpu"));
  const Array wide = astype(array_of(x), DType::Float64);
  return where(isnan(wide), -99, wide).to_vector<double>();
}

}  // namespace tindra::testing
