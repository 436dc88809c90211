// A kernel factors or solves small matrices, each within one block. A step of elimination cannot
// start before the last has ended, so the kernels spend one barrier on it where they can, and keep
// divisions out of that chain. Larger matrices are halved until the pieces are small.
#include "backends/gpu/kernels/linalg.h"

#include <algorithm>

#include "backends/gpu/kernels/sizes.h"
#include "device/matrices.h"
#include "transforms/linalg/halving.h"

namespace tindra::gpu {
namespace {

using backend::Matrices;
using ir::Op;

// A team of SIDE by SIDE threads has one piece of work, on matrices padded to N rows. The teams
// that a last block has left over repeat a piece, and store nothing.
constexpr std::string_view kTeams = R"(
typedef ${T} real;
enum { SIDE = ${side}, R = ${each}, N = SIDE * R, TEAM = SIDE * SIDE, TEAMS = ${threads} / TEAM };
const u32 team = THREAD / TEAM, x = THREAD % SIDE, y = THREAD / SIDE % SIDE, n = ${n};
const idx pieces = ${pieces}, wanted = (idx)block * TEAMS + team, piece = min(wanted, pieces - 1);
)";

// The matrix stays in registers, dealt out in both directions, and is factored as L D L'. A step
// passes one column through shared memory. The roots of D are taken at the end, all at once.
constexpr std::string_view kCholesky = R"(
LOCAL real* columns = (LOCAL real*)shared + team * 2 * N;
const idx from = ${a_offset} + piece * ${a_matrix};
real a[R * R], pivots[R];
#pragma unroll
for (int e = 0; e < R * R; ++e) {
  const u32 i = y + e / R * SIDE, j = x + e % R * SIDE;
  a[e] = e % R <= e / R && j <= i && i < n ? ${a}[from + i * ${a_row} + j * ${a_column}] : 0;
}
int failed = 0;
#pragma unroll
for (int p = 0; p < R; ++p) {
  const u32 steps = min(n - p * SIDE, (u32)SIDE);
  u32 step = 0;
  pivots[p] = 1;
  do {
    LOCAL real* column = columns + step % 2 * N;
    #pragma unroll
    for (int r = 0; r < R; ++r) {
      if (r >= p && x == step) column[y + r * SIDE] = a[r * R + p];
    }
    BARRIER();
    const real pivot = column[p * SIDE + step];
    real left[R], right[R];
    #pragma unroll
    for (int r = 0; r < R; ++r) {
      left[r] = r >= p ? -column[y + r * SIDE] : 0;
      right[r] = r >= p ? column[x + r * SIDE] : 0;
    }
    failed |= !(pivot > 0 && pivot < (real)f32_from_bits(0x7f800000));
    pivots[p] = x == step ? pivot : pivots[p];
    const real inverse = 1 / pivot;
    #pragma unroll
    for (int e = 0; e < R * R; ++e) {
      const int r = e % R, c = e / R;
      if (r >= c && (c > p || (c == p && x > step))) a[r * R + c] = fma(left[r], right[c] * inverse, a[r * R + c]);
    }
  } while (++step < steps);
}
#pragma unroll
for (int c = 0; c < R; ++c) {
  const real scale = failed ? (real)f32_from_bits(0x7fc00000) : rsqrt(pivots[c]);
  #pragma unroll
  for (int r = 0; r < R; ++r) {
    const u32 i = y + r * SIDE, j = x + c * SIDE;
    if (wanted < pieces && i < n && j < n) ${l}[(piece * n + i) * n + j] = c <= r && j <= i ? a[r * R + c] * scale : 0;
  }
}
)";

// A piece is SIDE columns of one problem, and a thread has R adjacent unknowns of one column. At
// each step one row of threads finds its own, and those below subtract them. The triangle is in
// shared memory as R by R tiles, with reciprocals on its diagonal.
constexpr std::string_view kSolve = R"(
enum { TILE = ${tile}, TRIANGLE = SIDE * (SIDE + 1) / 2 * TILE };
LOCAL real* tiles = (LOCAL real*)shared + team * (TRIANGLE + 2 * R * SIDE);
#define ELEMENT(i, j) tiles[((i) / R * ((i) / R + 1) / 2 + (j) / R) * TILE + (i) % R * R + (j) % R]
const idx matrix = ${by_strips}, column = (piece - matrix * ${strips}) * SIDE + x;
const idx from = ${a_offset} + matrix * ${a_matrix}, a_row = ${a_row}, a_column = ${a_column};
// Neighbouring threads read neighbouring elements, whichever way the matrix lies.
const u32 down = ${by_rows} ? y : x, across = x + y - down, place = y * SIDE + x;
const real diagonal = place < n && !${unit} ? ${a}[from + place * (a_row + a_column)] : 1;
real a[R * R], unknowns[R];
#pragma unroll
for (int e = 0; e < R * R; ++e) {
  const u32 i = down + e / R * SIDE, j = across + e % R * SIDE;
  a[e] = e % R <= e / R && j < i && i < n ? ${a}[from + i * a_row + j * a_column] : 0;
}
#pragma unroll
for (int r = 0; r < R; ++r) {
  const u32 i = y * R + r;
  unknowns[r] = i < n && column < ${k} ? ${b}[${b_offset} + matrix * ${b_matrix} + i * ${b_row} + column * ${b_column}] : 0;
}
if (place < N) ELEMENT(place, place) = 1 / diagonal;
#pragma unroll
for (int e = 0; e < R * R; ++e) {
  const u32 i = down + e / R * SIDE, j = across + e % R * SIDE;
  if (e % R <= e / R && j < i) ELEMENT(i, j) = -a[e];
}
#undef ELEMENT
BARRIER();
u32 step = 0;
do {
  LOCAL real* known = tiles + TRIANGLE + step % 2 * R * SIDE + x;
  LOCAL const real* tile = tiles + (y * (y + 1) / 2 + step) * TILE;
  if (y == step) {
    #pragma unroll
    for (int e = 0; e < R * R; ++e) {
      if (e % R <= e / R) a[e] = tile[e];
    }
    #pragma unroll
    for (int e = 0; e < R * R; ++e) {
      const int r = e / R, c = e % R;
      if (c < r) unknowns[r] = fma(a[e], unknowns[c], unknowns[r]);
      if (c == r) known[r * SIDE] = unknowns[r] *= a[e];
    }
  }
  BARRIER();
  if (y > step) {
    #pragma unroll
    for (int e = 0; e < R * R; ++e) unknowns[e % R] = fma(tile[e % R * R + e / R], known[e / R * SIDE], unknowns[e % R]);
  }
} while (++step * R < n);
#pragma unroll
for (int r = 0; r < R; ++r) {
  const u32 i = y * R + r;
  if (wanted < pieces && i < n && column < ${k}) ${x}[${x_offset} + matrix * ${x_matrix} + i * ${x_row} + column] = unknowns[r];
}
)";

// A block has one matrix, in shared memory if it fits. A few threads each search some rows for the
// pivot, and then all compare what they found. L's columns are divided by their pivots at the end.
constexpr std::string_view kLu = R"(
typedef ${T} real;
enum { THREADS = ${threads}, WIDTH = ${width}, MOST_SEARCHERS = ${most_searchers} };
LOCAL real* sizes = (LOCAL real*)shared;
LOCAL u32* places = (LOCAL u32*)(sizes + MOST_SEARCHERS);
const u32 m = ${m}, n = ${n}, searchers = ${searchers}, x = THREAD % WIDTH, y = THREAD / WIDTH;
GLOBAL real* packed = ${packed} + (idx)block * m * n;
GLOBAL i64* order = ${order} + (idx)block * m;
const idx pitch = ${pitch};
${space} real* a = ${memory};
for (u32 i = y; i < m; i += THREADS / WIDTH) {
  for (u32 j = x; j < n; j += WIDTH) a[i * pitch + j] = ${a}[${a_offset} + block * ${a_matrix} + i * ${a_row} + j * ${a_column}];
  if (x == 0) order[i] = i;
}
BARRIER();
real parity = 1;
u32 k = 0;
do {
  real largest = -1;
  u32 best = k;
  if (THREAD < searchers) {
    const u32 each = (m - k + searchers - 1) / searchers, first = k + THREAD * each;
    for (u32 i = first; i < min(first + each, m); ++i) {
      const real size = fabs(a[i * pitch + k]);
      best = size > largest ? i : best;
      largest = size > largest ? size : largest;
    }
    sizes[THREAD] = largest;
    places[THREAD] = best;
  }
  BARRIER();
  largest = -1;
  best = k;
  for (u32 s = 0; s < searchers; ++s) {
    best = sizes[s] > largest ? places[s] : best;
    largest = sizes[s] > largest ? sizes[s] : largest;
  }
  parity = best == k ? parity : -parity;
  for (u32 j = THREAD; j < n; j += THREADS) {
    const real kept = a[k * pitch + j];
    a[k * pitch + j] = a[best * pitch + j];
    a[best * pitch + j] = kept;
  }
  if (THREAD == THREADS - 1) {
    const i64 kept = order[k];
    order[k] = order[best];
    order[best] = kept;
  }
  BARRIER();
  const real pivot = a[k * pitch + k] == 0 ? 1 : a[k * pitch + k];
  for (u32 i = k + 1 + y; i < m; i += THREADS / WIDTH) {
    const real multiplier = -a[i * pitch + k] / pivot;
    for (u32 j = k + 1 + x; j < n; j += WIDTH) a[i * pitch + j] = fma(multiplier, a[k * pitch + j], a[i * pitch + j]);
  }
  BARRIER();
} while (++k < n);
for (u32 i = y; i < m; i += THREADS / WIDTH) {
  for (u32 j = x; j < (${in_place} ? min(i, n) : n); j += WIDTH) {
    const real pivot = a[j * pitch + j];
    packed[(idx)i * n + j] = j < i && pivot != 0 ? a[i * pitch + j] / pivot : a[i * pitch + j];
  }
}
if (THREAD == 0) ${parity}[block] = parity;
)";

// The side of the largest team, and the most rows that one of its threads has.
int64_t widest_side(const backend::Facts& facts) {
  int64_t side = 16;
  while (side * side > facts.max_block_threads) side /= 2;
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
  Teams(const WaveSource& wave, const backend::Task& task)
      : dtype(task.node->dtype()),
        n(task.node->shape()[1]),
        side(std::min(std::max<int64_t>(power_of_two(n), 2), widest_side(wave.facts()))),
        each(ceil_div(n, side)) {}

  // Ends the part of `k` that does `pieces` by `text`, with `shared` elements for each team.
  void write(KernelSource& k, std::string_view label, int64_t pieces, int64_t shared,
             const std::string& text) const {
    const int64_t teams = k.threads() / (side * side);
    k.end_part(label, ceil_div(pieces, teams), ir::Type{dtype, {teams, shared}}.bytes(),
               fill_in(kTeams, {{"T", type_name(dtype)},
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

void add_cholesky(WaveSource& wave, const backend::Task& task) {
  const Teams teams(wave, task);
  const Matrices a = Matrices::operand(task, 0);
  // Many registers would hold back any part beside it.
  KernelSource& k = teams.each > 4 ? wave.own_kernel(0, wave.threads()) : wave.shared_kernel(0);
  k.begin_part(reach_of(task));
  teams.write(k, "cholesky", task.node->shape()[0], 2 * teams.side * teams.each,
              fill_in(kCholesky, {{"a", k.input(a.buffer, teams.dtype)},
                                  {"a_offset", k.index(a.offset)},
                                  {"a_matrix", k.index(a.matrix)},
                                  {"a_row", k.index(a.row)},
                                  {"a_column", k.index(a.column)},
                                  {"l", k.output(task.results[0], teams.dtype)}}));
}

void add_solve(WaveSource& wave, const backend::Task& task) {
  const Teams teams(wave, task);
  const Shape& shape = task.node->shape();
  const auto [a, b, x] = backend::ForwardSystem(task);
  const int64_t strips = ceil_div(shape[2], teams.side);
  // The padding moves the tiles that one warp reads into different banks.
  const int64_t tile = teams.each * teams.each + (teams.each % 2 == 0 ? 2 : 0);
  KernelSource& k = wave.shared_kernel(0);
  k.begin_part(reach_of(task));
  teams.write(k, "solve", shape[0] * strips,
              teams.side * (teams.side + 1) / 2 * tile + 2 * teams.each * teams.side,
              fill_in(kSolve, {{"tile", tile},
                               {"k", k.index(shape[2])},
                               {"strips", k.index(strips)},
                               {"by_strips", k.quotient("piece", strips)},
                               {"unit", k.word(ir::triangle_of(*task.node).unit)},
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
int64_t most_lu_bytes(const backend::Facts& facts) {
  return std::min(facts.shared_bytes, 48 << 10);
}

void add_lu(WaveSource& wave, const backend::Task& task) {
  const ir::Type& type = task.node->results[0];
  const int64_t m = type.shape[1], n = type.shape[2], most_bytes = most_lu_bytes(wave.facts());
  const bool in_place = lu_shared_bytes(type) > most_bytes;
  const int threads = std::min(in_place ? 1024 : m <= 8 ? 64 : 256, wave.facts().max_block_threads);
  int64_t searchers = 1;
  while (searchers * searchers < m && searchers < std::min<int64_t>(kMostSearchers, threads))
    ++searchers;
  KernelSource& k = wave.own_kernel(0, threads);
  const auto result = [&](int which) {
    const ir::Type& stored = task.node->results[which];
    const int buffer = task.results[which];
    return k.output(buffer == backend::kNone ? wave.scratch(stored.bytes()) : buffer, stored.dtype);
  };
  const Matrices a = Matrices::operand(task, 0);
  k.begin_part(reach_of(task));
  k.end_part("lu", type.shape[0],
             in_place ? lu_shared_bytes({type.dtype, {1, 0, 0}})
                      : std::min(power_of_two(lu_shared_bytes(type)), most_bytes),
             fill_in(kLu, {{"T", type_name(type.dtype)},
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

std::vector<Template> linalg_templates(const backend::Facts& facts) {
  std::vector<Template> templates;
  // The kernel takes matrices of `most` columns, and for an Lu whatever fits in shared memory.
  const auto add = [&](Op op, decltype(Template::write) write, int64_t most) {
    const auto refusal = [most, bytes = most_lu_bytes(facts)](const ir::Node& node) {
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
  const int64_t side = widest_side(facts);
  add(Op::Cholesky, add_cholesky, side * kMostCholeskyRows);
  add(Op::TriangularSolve, add_solve, side * std::min(side, kMostSolveRows));
  add(Op::Lu, add_lu, kPanelColumns);
  return templates;
}

}  // namespace tindra::gpu
