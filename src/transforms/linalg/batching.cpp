#include "ir/builder.h"
#include "ir/linalg.h"
#include "transforms/linalg_rules.h"

namespace tindra::transforms {

ir::Value solve_for_all(const ir::Node& solve, const ir::Value& stack) {
  const ir::Value inside = ir::transpose(stack, {1, 2, 0, 3});
  const Shape& shape = inside->shape();
  const ir::Value solved = ir::triangular_solve(
      solve.inputs[0], ir::reshape(inside, {shape[0], shape[1], shape[2] * shape[3]}),
      solve.as<ir::Triangle>());
  return ir::transpose(ir::reshape(solved, shape), {2, 0, 1, 3});
}

}  // namespace tindra::transforms
