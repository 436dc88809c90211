// Chooses the tiles of a product. A large depth under few tiles is shared among blocks (split-K),
// whose partial products are then summed.
#include "backends/gpu/kernels/tiled_product.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/gpu/kernels/matrix_cores.h"
#include "backends/gpu/kernels/partial_totals.h"
#include "backends/gpu/kernels/sizes.h"
#include "backends/gpu/kernels/tiled_product.cuh.h"
#include "core/float16.h"

namespace tindra::gpu {
namespace {

struct Tiling {
  int64_t bm, bn, bk, tm, tn;
  // The share of a multiprocessor's multiply-adds that it keeps busy, roughly.
  double efficiency;
  int64_t stages = 1;
  int64_t splits = 1;  // If there are several, a second kernel sums them and runs the epilogue.
  double time = HUGE_VAL;

  [[nodiscard]] int64_t layers(int64_t threads) const { return threads * tm * tn / (bm * bn); }
  [[nodiscard]] int64_t passes() const { return tm / 4; }
  [[nodiscard]] int64_t shared_elements(int64_t threads) const {
    return std::max(stages * bk * (bm + bn + 8), threads * 4 * tn);
  }
};

constexpr std::array<Tiling, 10> kTilings{{{256, 128, 8, 16, 8, 0.82, 2},
                                           {128, 128, 16, 8, 8, 0.69},
                                           {128, 64, 32, 8, 4, 0.6},
                                           {64, 128, 32, 4, 8, 0.6},
                                           {128, 32, 32, 8, 4, 0.5},
                                           {32, 128, 32, 4, 8, 0.5},
                                           {64, 64, 32, 4, 4, 0.45},
                                           {32, 32, 64, 4, 4, 0.35},
                                           {32, 16, 128, 4, 4, 0.3},
                                           {16, 16, 128, 4, 4, 0.2}}};

// Finer choices mean more kernels to compile, which only so many multiply-adds repay.
constexpr double kLongProduct = 2e9;

double multiply_adds(const TiledProduct& p) {
  return static_cast<double>(p.batch * p.m * p.n) * static_cast<double>(p.k);
}

// `t` with the splits that make it quickest. Its time is infinite if the device cannot hold it.
Tiling fit_tiling(const StageSource& stage, const TiledProduct& product, DType dtype, Tiling t) {
  const int64_t k = product.k;
  const int64_t multiprocessors = stage.properties().multiprocessors;
  const auto fits = [&] {
    return ir::Type{dtype, {t.shared_elements(stage.threads())}}.bytes() <=
           stage.properties().shared_bytes;
  };
  // Factors that are both contiguous across the depth need no transposing, and come sooner.
  if (t.stages == 2 && !product.a.along_depth && !product.b.along_depth)
    std::tie(t.bk, t.stages) = std::pair(2 * t.bk, 1);
  while (t.bk > 32 && !fits()) t.bk /= 2;
  Tiling best = t;
  const bool is_largest = t.tm * t.tn > 64;
  if (t.layers(stage.threads()) == 0 || !fits() ||
      t.tm * t.tn > stage.properties().totals_per_thread ||
      (is_largest && (dtype == DType::Float64 || product.skips_rows)))
    return best;
  const int64_t tiles = product.batch * ceil_div(product.m, t.bm) * ceil_div(product.n, t.bn);
  // A float32 sum of more than this in a row would lose accuracy, too.
  constexpr int64_t kLongestSplit = 16384;
  const int64_t fewest = tiles >= 2 * multiprocessors ? 1 : ceil_div(k, kLongestSplit);
  // Those that just fill some number of rounds.
  for (const int64_t filled : {0, 2, 3, 4, 6}) {
    if (filled > 2 && multiply_adds(product) < kLongProduct) break;
    const int64_t splits = std::min(filled * multiprocessors / tiles, k / 256);
    const int64_t depth = round_up(ceil_div(k, std::max(splits, fewest)), t.bk);
    t.splits = ceil_div(k, depth);
    const auto rounds = static_cast<double>(ceil_div(tiles * t.splits, multiprocessors));
    // In multiply-adds of one multiprocessor. Writing a tile costs about as much as 32 of depth,
    // and so does reading it again. A large one costs more, as no other block runs meanwhile.
    const int64_t extra = (t.tm * t.tn >= 64 ? 96 : 32) + (t.splits > 1 ? 32 : 0);
    t.time = rounds * static_cast<double>(t.bm * t.bn * (depth + extra)) / t.efficiency +
             (t.splits > 1 ? static_cast<double>(stage.properties().launch_cost) / 2 : 0);
    if (t.time < best.time) best = t;
  }
  return best;
}

bool is_small(const TiledProduct& p) { return multiply_adds(p) < 1e8; }

// A small product takes a few microseconds in any tile that is near its best. So its rows and its
// depth, either of which may be a batch, count only by their buckets.
TiledProduct typical_of(TiledProduct p) {
  if (!is_small(p)) return p;
  if (p.m > 8 && p.m <= 256) p.m = p.m <= 32 ? 32 : 128;
  if (p.m > 256 && p.m <= 8192 && p.n * p.k <= 4096) p.m = 2048;
  if (p.k <= 4096) p.k = p.k <= 32 ? 32 : p.k <= 256 ? 128 : 768;
  return p;
}

Tiling choose_tiling(const StageSource& stage, const TiledProduct& product, DType dtype) {
  const TiledProduct typical = typical_of(product);
  Tiling best = kTilings.back();
  for (const Tiling& tiling : kTilings) {
    if (tiling.bm * tiling.bn > 64 * 64 && tiling.bm != tiling.bn &&
        multiply_adds(product) < kLongProduct)
      continue;
    const Tiling t = fit_tiling(stage, typical, dtype, tiling);
    if (t.time < best.time) best = t;
  }
  best.time = HUGE_VAL;
  return fit_tiling(stage, product, dtype, best);
}

// A line of either factor has 64 bytes of depth. The efficiencies are guesses: no card has run
// these.
Tiling choose_matrix_core_tiling(const StageSource& stage, const TiledProduct& product,
                                 DType operands) {
  const auto bk = static_cast<int64_t>(64 / itemsize(operands));
  const Tiling large = fit_tiling(stage, product, DType::Float32, {128, 128, bk, 8, 8, 1.5});
  const Tiling small = fit_tiling(stage, product, DType::Float32, {64, 64, bk, 4, 4, 1});
  return large.time < small.time ? large : small;
}

// With no `instruction`, each thread multiplies by itself.
void add_tiles(StageSource& stage, const backend::Task& task, const TiledProduct& product,
               const Tiling& t, const MatrixInstruction* instruction) {
  const ir::Node& node = *task.node;
  const DType dtype = working_type(node.dtype());
  const int64_t batch = product.batch, m = product.m, n = product.n, depth = product.k;
  const Factor &a = product.a, &b = product.b;
  const int pass = product.first_pass();
  const DType staged = instruction ? instruction->operands : dtype;  // In shared memory.
  const bool is_split = t.splits > 1;
  const int64_t down = ceil_div(m, t.bm);
  const int64_t across = ceil_div(n, t.bn);
  const int64_t blocks = t.splits * batch * down * across;

  const PartialTotals totals(stage, dtype, {1, t.splits, node.size()},
                             is_small(product) && depth > 256 && t.tm * t.tn <= 16);
  const backend::Loop& epilogue = task.epilogue.value();
  // A small tile's kernel serves more shapes without wide accesses, and gains little by them.
  const bool is_wide = t.tm * t.tn > 16 || (instruction != nullptr && !is_small(product));
  const auto run = [&](const Factor& x, int64_t width) {
    return is_wide && x.is_in_fours && width * t.bk >= 4 * stage.threads() ? 4 : 1;
  };
  const bool in_fours = is_wide && n % 4 == 0 && (is_split || epilogue.extents.back() % 4 == 0);
  // Whether a long unrolling would spill.
  const bool is_crowded =
      t.tm * t.tn > 64 ||
      (dtype == DType::Float64 && 2 * t.tm * t.tn >= stage.properties().totals_per_thread);
  // A large tile's registers would hold back any part beside it.
  KernelSource& k = t.tm * t.tn > 16 || instruction ? stage.own_kernel(pass, stage.threads())
                                                    : stage.shared_kernel(pass);
  k.begin_part(std::max({a.reach, b.reach, epilogue.reach, t.splits * node.size()}));
  const int64_t shared_bytes = instruction
                                   ? matrix_core_shared_bytes(*instruction, t.bm, t.bn, t.bk)
                                   : ir::Type{dtype, {t.shared_elements(k.threads())}}.bytes();
  k.end_part(product.label, blocks, shared_bytes,
             fill_in(tiled_product_cuh::kText,
                     {{"T", type_name(dtype)},
                      {"E", type_name(staged)},
                      {"on_matrix_cores", int{instruction != nullptr}},
                      {"matrix_cores", instruction ? matrix_core_library(*instruction) : ""},
                      {"threads", k.threads()},
                      {"BM", t.bm},
                      {"BN", t.bn},
                      {"BK", t.bk},
                      {"TM", t.tm},
                      {"TN", t.tn},
                      {"passes", t.passes()},
                      {"stages", t.stages},
                      {"unroll", is_crowded && t.bk > 8 ? 4 : 8},
                      {"a_run", run(a, t.bm)},
                      {"b_run", run(b, t.bn)},
                      {"finished", in_fours ? 4 : 1},
                      {"finishing_unroll", in_fours ? 2 : 4},
                      {"m", k.index(m)},
                      {"n", k.index(n)},
                      {"k", k.index(depth)},
                      {"split_depth", k.index(round_up(ceil_div(depth, t.splits), t.bk))},
                      {"live", product.live_code(k)},
                      {"skips_rows", int{product.skips_rows}},
                      {"skips_depth", int{product.skips_depth}},
                      {"splits", product.skips_depth ? k.index(t.splits) : ""},
                      {"across", k.index(across)},
                      {"by_across", k.quotient("index", across)},
                      {"down", k.index(down)},
                      {"by_down", k.quotient("strip", down)},
                      {"batch", k.index(batch)},
                      {"by_batch", k.quotient("matrix", batch)},
                      {"a", a.code(k, "a", "row0", staged == dtype)},
                      {"a_deep", int(a.along_depth)},
                      {"b", b.code(k, "b", "column0", staged == dtype)},
                      {"b_deep", int(b.along_depth)},
                      {"line", product.is_side_by_side
                                   ? cat("((split * m + row) * ", k.index(batch), " + batch)")
                                   : "(matrix * m + row)"},
                      {"epilogue", totals.code(k, epilogue, in_fours)}}));
  k.describe_part(
      cat(t.bm, 'x', t.bn, " tiles", instruction ? cat(" of ", instruction->builtin) : "",
          t.splits > 1 ? cat(", depth cut in ", t.splits) : ""),
      !is_split);
  if (is_split)
    add_reduction(stage, pass + 1, ir::Op::Add, totals.shape(), totals.loading(), epilogue);
}

}  // namespace

void add_tiled_product(StageSource& stage, const backend::Task& task, const TiledProduct& product) {
  add_tiles(stage, task, product, choose_tiling(stage, product, working_type(task.node->dtype())),
            nullptr);
}

void add_matrix_core_product(StageSource& stage, const backend::Task& task,
                             const TiledProduct& product) {
  const MatrixInstruction* instruction =
      matrix_instruction(stage.properties(), task.node->inputs[0]->dtype());
  add_tiles(stage, task, product, choose_matrix_core_tiling(stage, product, instruction->operands),
            instruction);
}

bool suits_matrix_cores(const backend::DeviceProperties& properties, DType dtype, int64_t m,
                        int64_t n, int64_t k, int64_t batch) {
  // The self-check's products must be above these limits.
  return matrix_instruction(properties, dtype) && std::min({m, n, k}) >= 32 &&
         static_cast<double>(batch * m * n) * static_cast<double>(k) >= 1 << 26;
}

}  // namespace tindra::gpu
