// A block computes a BM by BN tile, BK of the depth at a time, and each thread TM by TN of it. A
// small tile leaves threads over, so its depth is shared among several layers of threads. A long
// depth under few tiles is also cut among blocks, whose partial products are then summed.
#include "backends/gpu/kernels/tiled_product.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/gpu/kernels/sizes.h"
#include "core/halves.h"
#include "device/precedents.h"

namespace tindra::gpu {
namespace {

constexpr std::string_view kTiledProduct = R"(
enum { BM = ${BM}, BN = ${BN}, BK = ${BK}, TM = ${TM}, TN = ${TN}, THREADS = ${threads} };
enum { XS = BN / TN, YS = BM / TM, LAYERS = THREADS / (XS * YS), AS = BM + 4, BS = BN + 4 };
enum { A_EACH = BM * BK / THREADS, B_EACH = BN * BK / THREADS, PASSES = ${passes} };
LOCAL ${T}* a_tile = (LOCAL ${T}*)shared;
LOCAL ${T}* b_tile = a_tile + BK * AS;
const idx m = ${m}, n = ${n}, index = block;
const idx strip = ${by_across}, matrix = ${by_down}, cut = ${by_batch};
const idx row0 = (strip - matrix * ${down}) * BM, column0 = (index - strip * ${across}) * BN;
const idx batch = matrix - cut * ${batch};
const idx first = cut * ${cut_depth}, depth = min(${k} - first, ${cut_depth});
// Shared memory serves a wide load twice as fast when pairs of near threads ask for the same.
const u32 x = THREAD / 2 % XS, y = (THREAD / (2 * XS) * 2 + THREAD % 2) % YS, layer = THREAD / (XS * YS);

// Where a thread's e-th load falls in a tile of WIDTH. Along the depth, eight threads share a sector.
#define DEEP(WIDTH, along_depth, e) (along_depth ? THREAD % 8 + (e) * THREADS / (8 * WIDTH) * 8 + THREAD / (8 * WIDTH) * 8 : (e) * THREADS / WIDTH + THREAD / WIDTH)
#define WIDE(WIDTH, along_depth, e) (along_depth ? (e) * THREADS / 8 % WIDTH + THREAD / 8 % WIDTH : (e) * THREADS % WIDTH + THREAD % WIDTH)
#define FETCH(into, NAME, WIDTH, EACH, along_depth, width_left) \
  _Pragma("unroll") for (int e = 0; e < EACH; ++e) { \
    const u32 deep = DEEP(WIDTH, along_depth, e), wide = WIDE(WIDTH, along_depth, e); \
    NAME##_LOAD(into[e], deep < depth - start && wide < width_left, wide, deep) \
  } \
  NAME##_NEXT
${a}
${b}

${T} sums[TM * TN], a_next[A_EACH], b_next[B_EACH];
#pragma unroll
for (int i = 0; i < TM * TN; ++i) sums[i] = 0;
idx start = 0;
FETCH(a_next, a, BM, A_EACH, ${a_deep}, m - row0)
FETCH(b_next, b, BN, B_EACH, ${b_deep}, n - column0)
do {
  #pragma unroll
  for (int e = 0; e < A_EACH; ++e) a_tile[DEEP(BM, ${a_deep}, e) * AS + WIDE(BM, ${a_deep}, e)] = a_next[e];
  #pragma unroll
  for (int e = 0; e < B_EACH; ++e) b_tile[DEEP(BN, ${b_deep}, e) * BS + WIDE(BN, ${b_deep}, e)] = b_next[e];
  BARRIER();
  start += BK;
  if (start < depth) {
    FETCH(a_next, a, BM, A_EACH, ${a_deep}, m - row0)
    FETCH(b_next, b, BN, B_EACH, ${b_deep}, n - column0)
  }
  #pragma unroll 8
  for (int step = 0; step < BK / LAYERS; ++step) {
    const u32 deep = step * LAYERS + layer;
    ${T} left[TM], right[TN];
    #pragma unroll
    for (int i = 0; i < TM; i += 4) UNPACK4(${T}, left + i, a_tile + deep * AS + i * YS + 4 * y)
    #pragma unroll
    for (int j = 0; j < TN; j += 4) UNPACK4(${T}, right + j, b_tile + deep * BS + j * XS + 4 * x)
    #pragma unroll
    for (int i = 0; i < TM * TN; ++i) sums[i] = fma(left[i / TN], right[i % TN], sums[i]);
  }
  BARRIER();
} while (start < depth);
#undef DEEP
#undef WIDE
#undef FETCH
#undef a_LOAD
#undef a_NEXT
#undef b_LOAD
#undef b_NEXT

// The sums go through shared memory, which adds up the layers and lines threads up with columns.
enum { ROWS = BM / PASSES, EACH = TM / PASSES };
#pragma unroll
for (int pass = 0; pass < PASSES; ++pass) {
  if (pass > 0) BARRIER();
  #pragma unroll
  for (int i = 0; i < EACH * TN; i += 4) {
    PACK4(${T}, a_tile + (layer * ROWS + i / TN / 4 * 4 * YS + 4 * y + i / TN % 4) * BN + i % TN * XS + 4 * x, sums + pass * EACH * TN + i)
  }
  BARRIER();
  #pragma unroll 4
  for (u32 e = THREAD; e < ROWS * BN; e += THREADS) {
    const idx row = row0 + pass * ROWS + e / BN, column = column0 + e % BN;
    ${T} total = a_tile[e];
    #pragma unroll
    for (int other = 1; other < LAYERS; ++other) total += a_tile[other * ROWS * BN + e];
    const idx at = ${line} * n + column;
    if (row < m && column < n) ${epilogue}
  }
}
)";

struct Tiling {
  int64_t bm, bn, bk, tm, tn;
  // The share of a multiprocessor's multiply-adds that it keeps busy, roughly.
  double efficiency;
  int64_t cuts = 1;
  // Whether a second kernel sums the cuts and runs the epilogue.
  bool is_split = false;
  double time = HUGE_VAL;

  [[nodiscard]] int64_t layers(int64_t threads) const { return threads * tm * tn / (bm * bn); }
  [[nodiscard]] int64_t passes() const { return tm / 4; }
  [[nodiscard]] int64_t shared_elements(int64_t threads) const {
    return std::max(bk * (bm + bn + 8), threads * 4 * tn);
  }
};

constexpr std::array<Tiling, 7> kTilings{{{128, 128, 16, 8, 8, 0.65},
                                          {128, 32, 32, 8, 4, 0.5},
                                          {32, 128, 32, 4, 8, 0.5},
                                          {64, 64, 32, 4, 4, 0.45},
                                          {32, 32, 64, 4, 4, 0.35},
                                          {32, 16, 128, 4, 4, 0.3},
                                          {16, 16, 128, 4, 4, 0.2}}};

// Each tile gives two kernel texts: whole, and split.
constexpr int kWays = 2 * kTilings.size();

// The quickest tiling with the text `way`. Its time is infinite if there is none. `cuts_finely`
// also tries short cuts, which spread a tile that is too large for the product over the device.
Tiling fit_tiling(const WaveSource& wave, const TiledProduct& product, DType dtype, int way,
                  bool cuts_finely) {
  const int64_t k = product.k;
  const int64_t multiprocessors = wave.facts().multiprocessors;
  Tiling t = kTilings[way / 2];
  t.is_split = way % 2 == 1;
  const auto fits = [&] {
    return ir::Type{dtype, {t.shared_elements(wave.threads())}}.bytes() <=
           wave.facts().shared_bytes;
  };
  while (t.bk > 32 && !fits()) t.bk /= 2;
  Tiling best = t;
  if (t.layers(wave.threads()) == 0 || !fits()) return best;
  const int64_t tiles = product.batch * ceil_div(product.m, t.bm) * ceil_div(product.n, t.bn);
  // A float32 sum of more than this in a row would lose accuracy, too.
  constexpr int64_t kLongestCut = 16384;
  const int64_t fewest = tiles >= 2 * multiprocessors ? 1 : ceil_div(k, kLongestCut);
  for (const int64_t cuts : {fewest, std::min(2 * multiprocessors / tiles, k / 256),
                             cuts_finely ? std::min(multiprocessors / tiles, k / 64) : 0}) {
    const int64_t depth = round_up(ceil_div(k, std::max(cuts, fewest)), t.bk);
    t.cuts = ceil_div(k, depth);
    if (t.cuts > 1 && !t.is_split) continue;
    const auto rounds = static_cast<double>(ceil_div(tiles * t.cuts, multiprocessors));
    // In multiply-adds of one multiprocessor. Writing a tile costs about as much as 32 of depth.
    t.time = rounds * static_cast<double>(t.bm * t.bn * (depth + 32)) / t.efficiency +
             (t.is_split ? static_cast<double>(wave.facts().launch_cost) / 2 : 0);
    if (t.time < best.time) best = t;
  }
  return best;
}

Tiling choose_tiling(const WaveSource& wave, const backend::Task& task,
                     const TiledProduct& product) {
  Tiling best = kTilings.back();
  int best_way = kWays - 2;
  for (int way = 0; way < kWays; ++way) {
    const Tiling t = fit_tiling(wave, product, working_type(task.node->dtype()), way, false);
    if (t.time < best.time) std::tie(best, best_way) = std::pair(t, way);
  }
  const double bearable = 1.25 * best.time + 2 * static_cast<double>(wave.facts().launch_cost);
  const int way = backend::follow_precedent(
      backend::question_about("tile", task.epilogue.value()), best_way, [&](int earlier) {
        return fit_tiling(wave, product, working_type(task.node->dtype()), earlier, true).time <=
               bearable;
      });
  return way == best_way ? best
                         : fit_tiling(wave, product, working_type(task.node->dtype()), way, true);
}

}  // namespace

void add_tiled_product(WaveSource& wave, const backend::Task& task, const TiledProduct& product) {
  const ir::Node& node = *task.node;
  const DType dtype = working_type(node.dtype());
  const auto& [label, batch, m, n, depth, a, b, is_side_by_side] = product;
  const Tiling t = choose_tiling(wave, task, product);
  const int64_t down = ceil_div(m, t.bm);
  const int64_t across = ceil_div(n, t.bn);
  const int64_t blocks = t.cuts * batch * down * across;

  const ir::Type partial{dtype, {1, t.cuts, node.size()}};
  const int partials = t.is_split ? wave.scratch(partial.bytes()) : backend::kNone;
  const backend::Loop epilogue =
      t.is_split ? storing_loop(partials, dtype, partial.size()) : task.epilogue.value();
  // A large tile's registers would hold back any part beside it.
  KernelSource& k = t.tm * t.tn > 16 ? wave.own_kernel(0, wave.threads()) : wave.shared_kernel(0);
  k.begin_part(std::max({a.reach, b.reach, epilogue.reach}));
  k.end_part(
      label, blocks, ir::Type{dtype, {t.shared_elements(k.threads())}}.bytes(),
      fill_in(kTiledProduct,
              {{"T", type_name(dtype)},
               {"threads", k.threads()},
               {"BM", t.bm},
               {"BN", t.bn},
               {"BK", t.bk},
               {"TM", t.tm},
               {"TN", t.tn},
               {"passes", t.passes()},
               {"m", k.index(m)},
               {"n", k.index(n)},
               {"k", k.index(depth)},
               {"cut_depth", k.index(round_up(ceil_div(depth, t.cuts), t.bk))},
               {"across", k.index(across)},
               {"by_across", k.quotient("index", across)},
               {"down", k.index(down)},
               {"by_down", k.quotient("strip", down)},
               {"batch", k.index(batch)},
               {"by_batch", k.quotient("matrix", batch)},
               {"a", a.code(k, "a", "row0")},
               {"a_deep", int(a.along_depth)},
               {"b", b.code(k, "b", "column0")},
               {"b_deep", int(b.along_depth)},
               {"line", is_side_by_side ? cat("((cut * m + row) * ", k.index(batch), " + batch)")
                                        : "(matrix * m + row)"},
               {"epilogue", loop_code(k, epilogue)}}));
  k.describe_part(cat(t.bm, 'x', t.bn, " tiles", t.cuts > 1 ? cat(", depth cut in ", t.cuts) : ""),
                  !t.is_split);
  if (t.is_split) {
    add_reduction(wave, 1, ir::Op::Add, partial.shape,
                  loading_loop(partials, dtype, partial.size()), task.epilogue.value());
  }
}

}  // namespace tindra::gpu
