// A kernel factors or solves small matrices, each within one block. A step of elimination cannot
// start before the last has ended, so the kernels spend one barrier on it where they can, and keep
// divisions out of that chain. Larger matrices are halved until the pieces are small.
#include "backends/gpu/kernels/linalg.h"

#include <algorithm>

#include "backends/gpu/kernels/cholesky_solve.cuh.h"
#include "backends/gpu/kernels/lu.cuh.h"
#include "backends/gpu/kernels/sizes.h"
#include "device/matrices.h"
#include "transforms/linalg/halving.h"

namespace tindra::gpu {
namespace {

using backend::Matrices;
using ir::Op;

// The side of the largest team, and the most rows that one of its threads has.
int64_t widest_side(const backend::DeviceProperties& properties) {
  int64_t side = 16;
  while (side * side > properties.max_block_threads) side /= 2;
  return side;
}
constexpr int64_t kMostCholeskyRows = 8, kMostSolveRows = 4;

// Above every position in the task's operands and results.
int64_t reach_of(const backend::Task& task) {
  int64_t reach = 0;
  for (std::size_t i = 0; i < task.operands.size(); ++i) {
    const ir::Node& operand = *task.node->inputs[i];
    int64_t end = task.operands[i].offset;
    for (int axis = 0; axis < 3; ++axis)
      end += operand.shape()[axis] * std::abs(task.operands[i].strides[axis]);
    reach = std::max({reach, end, operand.size()});
  }
  return reach;
}

struct Teams {
  Teams(const StageSource& stage, const backend::Task& task)
      : dtype(task.node->dtype()),
        n(task.node->shape()[1]),
        side(std::min(std::max<int64_t>(power_of_two(n), 2), widest_side(stage.properties()))),
        each(ceil_div(n, side)) {}

  // Ends the part of `k` that does `pieces` by `text`, with `shared` elements for each team.
  void write(KernelSource& k, std::string_view label, int64_t pieces, int64_t shared,
             const std::string& text) const {
    const int64_t teams = k.threads() / (side * side);
    k.end_part(label, ceil_div(pieces, teams), ir::Type{dtype, {teams, shared}}.bytes(),
               fill_in(cholesky_solve_cuh::kTeams, {{"T", type_name(dtype)},
                                                    {"side", side},
                                                    {"each", each},
                                                    {"threads", k.threads()},
                                                    {"n", k.word(n)},
                                                    {"pieces", k.index(pieces)}}) +
                   text);
  }

  DType dtype;
  int64_t n, side, each;
};

void add_cholesky(StageSource& stage, const backend::Task& task) {
  const Teams teams(stage, task);
  const Matrices a = Matrices::operand(task, 0);
  // Many registers would hold back any part beside it.
  KernelSource& k = teams.each > 4 ? stage.own_kernel(0, stage.threads()) : stage.shared_kernel(0);
  k.begin_part(reach_of(task));
  teams.write(
      k, "cholesky", task.node->shape()[0], 2 * teams.side * teams.each,
      fill_in(cholesky_solve_cuh::kCholesky, {{"a", k.input(a.buffer, teams.dtype)},
                                              {"a_offset", k.index(a.offset)},
                                              {"a_matrix", k.index(a.matrix)},
                                              {"a_row", k.index(a.row)},
                                              {"a_column", k.index(a.column)},
                                              {"l", k.output(task.results[0], teams.dtype)}}));
}

void add_solve(StageSource& stage, const backend::Task& task) {
  const Teams teams(stage, task);
  const Shape& shape = task.node->shape();
  const auto [a, b, x] = backend::ForwardSystem(task);
  const int64_t strips = ceil_div(shape[2], teams.side);
  // The padding moves the tiles that one warp reads into different banks.
  const int64_t tile = teams.each * teams.each + (teams.each % 2 == 0 ? 2 : 0);
  KernelSource& k = stage.shared_kernel(0);
  k.begin_part(reach_of(task));
  teams.write(
      k, "solve", shape[0] * strips,
      teams.side * (teams.side + 1) / 2 * tile + 2 * teams.each * teams.side,
      fill_in(cholesky_solve_cuh::kSolve, {{"tile", tile},
                                           {"k", k.index(shape[2])},
                                           {"strips", k.index(strips)},
                                           {"by_strips", k.quotient("piece", strips)},
                                           {"unit", k.word(task.node->as<ir::Triangle>().unit)},
                                           {"by_rows", k.word(std::abs(a.column) == 1)},
                                           {"a", k.input(a.buffer, teams.dtype)},
                                           {"a_offset", k.index(a.offset)},
                                           {"a_matrix", k.index(a.matrix)},
                                           {"a_row", k.index(a.row)},
                                           {"a_column", k.index(a.column)},
                                           {"b", k.input(b.buffer, teams.dtype)},
                                           {"b_offset", k.index(b.offset)},
                                           {"b_matrix", k.index(b.matrix)},
                                           {"b_row", k.index(b.row)},
                                           {"b_column", k.index(b.column)},
                                           {"x", k.output(x.buffer, teams.dtype)},
                                           {"x_offset", k.index(x.offset)},
                                           {"x_matrix", k.index(x.matrix)},
                                           {"x_row", k.index(x.row)}}));
}

// A panel this narrow is factored whole, however tall.
constexpr int64_t kPanelColumns = 16, kMostSearchers = 64;

// With its matrix, whose rows are an odd distance apart.
int64_t lu_shared_bytes(const ir::Type& x) {
  return ir::Type{x.dtype, {2 * kMostSearchers + x.shape[1] * (x.shape[2] | 1)}}.bytes();
}

// Beyond this, matrix products on many multiprocessors are the quicker way.
int64_t most_lu_bytes(const backend::DeviceProperties& properties) {
  return std::min(properties.shared_bytes, 48 << 10);
}

void add_lu(StageSource& stage, const backend::Task& task) {
  const ir::Type& type = task.node->results[0];
  const int64_t m = type.shape[1], n = type.shape[2],
                most_bytes = most_lu_bytes(stage.properties());
  const bool in_place = lu_shared_bytes(type) > most_bytes;
  const int threads = std::min(in_place ? 1024
                               : m <= 8 ? 64
                                        : 256,
                               stage.properties().max_block_threads);
  int64_t searchers = 1;
  while (searchers * searchers < m && searchers < std::min<int64_t>(kMostSearchers, threads))
    ++searchers;
  KernelSource& k = stage.own_kernel(0, threads);
  const auto result = [&](int which) {
    const ir::Type& stored = task.node->results[which];
    const int buffer = task.results[which];
    return k.output(buffer == backend::kNone ? stage.scratch(stored.bytes()) : buffer,
                    stored.dtype);
  };
  const Matrices a = Matrices::operand(task, 0);
  k.begin_part(reach_of(task));
  k.end_part("lu", type.shape[0],
             in_place ? lu_shared_bytes({type.dtype, {1, 0, 0}})
                      : std::min(power_of_two(lu_shared_bytes(type)), most_bytes),
             fill_in(lu_cuh::kText, {{"T", type_name(type.dtype)},
                                     {"threads", threads},
                                     {"width", std::min(m <= 8 ? 8 : 16, threads)},
                                     {"most_searchers", kMostSearchers},
                                     {"searchers", k.word(searchers)},
                                     {"m", k.word(m)},
                                     {"n", k.word(n)},
                                     {"in_place", int(in_place)},
                                     {"space", in_place ? "GLOBAL" : "LOCAL"},
                                     {"memory", in_place ? "packed" : "sizes + 2 * MOST_SEARCHERS"},
                                     {"pitch", k.index(in_place ? n : n | 1)},
                                     {"a", k.input(a.buffer, type.dtype)},
                                     {"a_offset", k.index(a.offset)},
                                     {"a_matrix", k.index(a.matrix)},
                                     {"a_row", k.index(a.row)},
                                     {"a_column", k.index(a.column)},
                                     {"packed", result(0)},
                                     {"order", result(1)},
                                     {"parity", result(2)}}));
}

}  // namespace

std::vector<Template> linalg_templates(const backend::DeviceProperties& properties) {
  std::vector<Template> templates;
  // The kernel takes matrices of `most` columns, and for an Lu whatever fits in shared memory.
  const auto add = [&](Op op, decltype(Template::write) write, int64_t most) {
    const auto refusal = [most, bytes = most_lu_bytes(properties)](const ir::Node& node) {
      const ir::Type& x = node.inputs[0]->type;
      const bool fits = x.shape[2] <= most || (node.op == Op::Lu && lu_shared_bytes(x) <= bytes);
      return fits ? "" : "the matrix is large";
    };
    const auto halve = [most](const ir::Value& node) { return transforms::in_halves(*node, most); };
    templates.push_back(
        {{.name = "elimination in a block", .op = op, .refusal = refusal, .takes_strides = true},
         write});
    templates.push_back({{.name = "halving", .op = op, .expand = halve}});
  };
  const int64_t side = widest_side(properties);
  add(Op::Cholesky, add_cholesky, side * kMostCholeskyRows);
  add(Op::TriangularSolve, add_solve, side * std::min(side, kMostSolveRows));
  add(Op::Lu, add_lu, kPanelColumns);
  return templates;
}

}  // namespace tindra::gpu
