// Chooses and fills in the statements of linear algebra for one block.
#include <algorithm>

#include "backends/gpu/kernels/linalg.h"
#include "backends/gpu/kernels/linalg_block_code.cuh.h"
#include "ir/linalg.h"

namespace tindra::gpu {
namespace {

std::string solve_method(const ir::Node& node, int64_t threads) {
  const int64_t n = node.shape()[1], lines = node.shape()[0] * node.shape()[2];
  const int64_t lanes = std::min(n, threads);
  // Both in multiply-adds of one thread, of which a step with a barrier is worth about this many.
  constexpr int64_t kStep = 6;
  const int64_t together = ceil_div(lines, threads / lanes) * n * (kStep + n / lanes);
  const int64_t apart = ceil_div(lines, threads) * n * (kStep + n / 2);
  return fill_in(apart <= together ? linalg_block_code_cuh::kThreadForEachLine
                                   : linalg_block_code_cuh::kThreadsAlongLines,
                 {{"T", type_name(node.dtype())}, {"lanes", lanes}});
}

}  // namespace

bool has_linalg_block_code(ir::Op op) {
  return op == ir::Op::Cholesky || op == ir::Op::TriangularSolve || op == ir::Op::Lu;
}

std::string linalg_block_code(const ir::Node& node, const std::vector<std::string>& operands,
                              const std::vector<std::string>& results, int threads) {
  if (!has_linalg_block_code(node.op))
    fail<UnsupportedError>(op_name(node.op), " cannot run inside another kernel");
  const Shape& shape = node.inputs[0]->shape();
  const Blank type("T", type_name(node.inputs[0]->dtype())), block("threads", threads);
  const Blank count("count", shape[0]), n("n", shape[2]), a("a", operands.at(0));
  const Blank lanes("lanes", std::clamp<int64_t>(threads / (shape[0] * shape[1]), 1, shape[2]));
  if (node.op == ir::Op::Cholesky)
    return fill_in(linalg_block_code_cuh::kBlockCholesky,
                   {type, block, count, n, a, lanes, {"l", results.at(0)}});
  if (node.op == ir::Op::Lu) {
    const Blank lu("lu", results.at(0)), order("order", results.at(1)), sign("sign", results.at(2));
    return fill_in(linalg_block_code_cuh::kBlockLu,
                   {type, block, count, n, a, lanes, lu, order, sign, {"m", shape[1]}});
  }
  const ir::Triangle triangle = node.as<ir::Triangle>();
  return fill_in(linalg_block_code_cuh::kBlockSolve, {block,
                                                      count,
                                                      n,
                                                      a,
                                                      {"b", operands.at(1)},
                                                      {"x", results.at(0)},
                                                      {"k", node.shape()[2]},
                                                      {"forwards", int(triangle.runs_forwards())},
                                                      {"transpose", int(triangle.transpose)},
                                                      {"unit", int(triangle.unit)},
                                                      {"method", solve_method(node, threads)}});
}

}  // namespace tindra::gpu
