// Attention of 16-bit floats on NVIDIA's tensor cores, whose scores never leave the registers.
//
// A block owns 64 rows, 16 for each warp, and takes the other side's rows past them a tile at a
// time. For the output and the queries' cotangent it owns queries, and for the keys' and the
// values' it owns keys. So each result has one writer and a fixed order, where the usual atomic
// sums would have none.
#include "ir/attention.h"

#include <bit>

#include "backends/gpu/kernels/kernels.h"
#include "core/halves.h"

namespace tindra::gpu {
namespace {

using namespace ir;

constexpr int kThreads = 128, kRows = 64, kWidest = 128;

enum Pass : std::uint8_t { kOutput, kQueries, kKeys };

// A warp's 16 by 8 tile gives each thread columns `pair` and `pair + 1` of rows `line` and `line +
// 8`.
constexpr std::string_view kAttention = R"(
enum { OUTPUT, QUERIES, KEYS, PASS = ${pass}, W = ${width}, V = ${value_width}, ROWS = 64 };
enum { WS = (W + 15) / 16, VS = (V + 15) / 16, XP = 16 * WS + 8, YP = 16 * VS + 8 };
enum { CHUNK = PASS == OUTPUT ? 64 : W + V > 128 ? 16 : 32, TILES = CHUNK / 8 };
#define MMA(c, a, b0, b1) asm("mma.sync.aligned.m16n8k16.row.col.f32.${H}.${H}.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
  : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#define MATRICES(how, from) u32 b[4]; asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0,%1,%2,%3}, [%4];" \
  : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3]) : "r"((u32)__cvta_generic_to_shared(from)) : "memory");
#define PACK(to, low, high) asm("cvt.rn.${H}x2.f32 %0, %1, %2;" : "=r"(to) : "f"(high), "f"(low));
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < count; ++i)
#define ALONG_ROW(x, f) { x = f(x, __shfl_xor_sync(~0u, x, 1)); x = f(x, __shfl_xor_sync(~0u, x, 2)); }
#define PLACE(row, count, width) ((((batch * (count) + (row)) * heads) + head) * (width))
// The owned rows, as the left operands of products.
#define OWN(to, from, width) EACH(d, (width + 15) / 16) EACH(i, 4) { \
  const idx row = own0 + line + i % 2 * 8; const u32 column = 16 * d + i / 2 * 8 + pair; \
  to[d][i] = row < owned && column < width ? *(const u32*)(from + PLACE(row, owned, width) + column) : 0; }
#define FETCH(tile, PITCH, from, width) EACH(i, (PITCH - 8) / 16) { \
  const u32 e = i * 128 + THREAD, row = e / ((PITCH - 8) / 8), column = e % ((PITCH - 8) / 8) * 8; \
  u32x4 eight = {0, 0, 0, 0}; \
  if (start + row < others && column < width) eight = *(const u32x4*)(from + PLACE(start + row, others, width) + column); \
  *(u32x4*)(tile + row * PITCH + column) = eight; }
// The products of the owned rows with those of a chunk.
#define PRODUCTS(to, own, STEPS, tile, PITCH) EACH(j, TILES) EACH(i, 4) to[j][i] = 0; \
  EACH(d, STEPS) EACH(j, TILES / 2) { \
    MATRICES("", tile + (chunk + 16 * j + lane % 8 + lane / 16 * 8) * PITCH + 16 * d + lane / 8 % 2 * 8) \
    MMA(to[2 * j], own[d], b[0], b[1]) MMA(to[2 * j + 1], own[d], b[2], b[3]) }
// Adds the rows of a chunk, weighted.
#define WEIGH(sums, STEPS, weights, tile, PITCH) EACH(j, TILES / 2) { \
    u32 a[4]; \
    EACH(i, 4) PACK(a[i], weights[2 * j + i / 2][i % 2 * 2], weights[2 * j + i / 2][i % 2 * 2 + 1]) \
    EACH(d, STEPS) { \
      MATRICES(".trans", tile + (chunk + 16 * j + lane % 16) * PITCH + 16 * d + lane / 16 * 8) \
      MMA(sums[2 * d], a, b[0], b[1]) MMA(sums[2 * d + 1], a, b[2], b[3]) } }
#define STORE(to, width, sums, factor) EACH(j, width / 8) EACH(r, 2) if (own0 + line + 8 * r < owned) { \
  u32 two; PACK(two, sums[j][2 * r] * (factor), sums[j][2 * r + 1] * (factor)) \
  *(u32*)(to + PLACE(own0 + line + 8 * r, owned, width) + 8 * j + pair) = two; }

u16* x_tile = (u16*)shared;
u16* y_tile = x_tile + ROWS * XP;
f32* by_query = (f32*)(y_tile + ROWS * YP);
const idx heads = ${heads}, queries = ${queries}, keys = ${keys}, index = block;
const idx owned = PASS == KEYS ? keys : queries, others = PASS == KEYS ? queries : keys;
const idx matrix = ${by_tiles}, batch = ${by_heads}, head = matrix - batch * heads;
const u32 lane = THREAD % 32, line = lane / 4, pair = lane % 4 * 2;
const idx block0 = (index - matrix * ${tiles}) * ROWS, own0 = block0 + THREAD / 32 * 16;
const f32 scale = f32_from_bits(${scale}), masked = -0x1p127f, absent = f32_from_bits(0xFF800000u);

u32 own_x[WS][4], own_y[VS][4];
f32 x_sums[2 * WS][4] = {}, y_sums[2 * VS][4] = {};
// Of the two owned queries: the top score, the total or its inverse, and the weights' mean cotangent.
f32 top[2] = {-0x1.fffffep127f, -0x1.fffffep127f}, total[2] = {}, mean[2] = {};
OWN(own_x, ${own_x}, W)
if (PASS != OUTPUT) OWN(own_y, ${own_y}, V)
if (PASS == QUERIES) {
  u32 output[VS][4];
  OWN(output, ${output}, V)
  EACH(d, VS) EACH(i, 8) mean[i % 2] += ${widen}((u16)(own_y[d][i % 4] >> i / 4 * 16)) * ${widen}((u16)(output[d][i % 4] >> i / 4 * 16));
  EACH(r, 2) {
    ALONG_ROW(mean[r], add_f32)
    const idx query = own0 + line + 8 * r, at = matrix * queries + min(query, queries - 1);
    top[r] = ${tops}[at];
    total[r] = 1 / ${totals}[at];
    if (query < queries && pair == 0) ${means}[at] = mean[r];
  }
}

const idx last = ${skips} && PASS != KEYS ? min(others, block0 + ROWS) : others;
for (idx start = ${skips} && PASS == KEYS ? block0 : 0; start < last; start += ROWS) {
  BARRIER();
  FETCH(x_tile, XP, ${other_x}, W)
  FETCH(y_tile, YP, ${other_y}, V)
  if (PASS == KEYS && THREAD < ROWS) {
    const idx at = matrix * queries + min(start + THREAD, queries - 1);
    by_query[THREAD] = ${tops}[at];
    by_query[ROWS + THREAD] = 1 / ${totals}[at];
    by_query[2 * ROWS + THREAD] = ${means}[at];
  }
  BARRIER();
  #pragma unroll 1
  for (u32 chunk = 0; chunk < ROWS; chunk += CHUNK) {
    f32 scores[TILES][4], pulled[TILES][4];
    PRODUCTS(scores, own_x, WS, x_tile, XP)
    if (PASS != OUTPUT) { PRODUCTS(pulled, own_y, VS, y_tile, YP) }
    EACH(j, TILES) EACH(i, 4) {
      const u32 column = chunk + 8 * j + pair + i % 2;
      const idx own = own0 + line + i / 2 * 8, query = PASS == KEYS ? start + column : own, key = PASS == KEYS ? own : start + column;
      const bool exists = query < queries && key < keys, is_seen = exists && (!${is_causal} || key <= query) && ${is_seen};
      const f32 score = is_seen ? fma(scores[j][i], scale, ${bias}) : exists ? masked : absent;
      scores[j][i] = score;
      if (PASS == OUTPUT) continue;
      scores[j][i] = PASS == KEYS ? __expf(score - by_query[column]) * by_query[ROWS + column] : __expf(score - top[i / 2]) * total[i / 2];
      pulled[j][i] = is_seen ? scores[j][i] * (pulled[j][i] - (PASS == KEYS ? by_query[2 * ROWS + column] : mean[i / 2])) : 0;
    }
    if (PASS == OUTPUT) EACH(r, 2) {
      f32 most = top[r];
      EACH(j, TILES) most = fmax(most, fmax(scores[j][2 * r], scores[j][2 * r + 1]));
      ALONG_ROW(most, fmax)
      const f32 shrink = __expf(top[r] - most);
      top[r] = most;
      total[r] *= shrink;
      EACH(j, 2 * VS) EACH(i, 2) y_sums[j][2 * r + i] *= shrink;
      EACH(j, TILES) EACH(i, 2) total[r] += scores[j][2 * r + i] = __expf(scores[j][2 * r + i] - most);
    }
    if (PASS != QUERIES) WEIGH(y_sums, VS, scores, y_tile, YP)
    if (PASS != OUTPUT) WEIGH(x_sums, WS, pulled, x_tile, XP)
  }
}

if (PASS == OUTPUT) EACH(r, 2) {
  ALONG_ROW(total[r], add_f32)
  const idx query = own0 + line + 8 * r;
  if (query < queries && pair == 0) {
    ${tops}[matrix * queries + query] = top[r];
    ${totals}[matrix * queries + query] = total[r];
  }
  total[r] = 1 / total[r];
}
if (PASS != QUERIES) STORE(${y_result}, V, y_sums, PASS == OUTPUT ? total[r] : 1)
if (PASS != OUTPUT) STORE(${x_result}, W, x_sums, scale)
#undef MMA
#undef MATRICES
#undef PACK
#undef EACH
#undef ALONG_ROW
#undef PLACE
#undef OWN
#undef FETCH
#undef PRODUCTS
#undef WEIGH
#undef STORE
)";

// The element of the bias or the mask for `query` and `key`.
std::string over_scores(KernelSource& k, const backend::Task& task, int which) {
  const Type& type = task.node->inputs[which]->type;
  const Shape strides = row_major_strides(type.shape);
  std::string at = "0";
  for (int axis = 0; const char* name : {"batch", "head", "query", "key"}) {
    if (type.shape[axis] > 1) at += cat(" + ", name, " * ", k.index(strides[axis]));
    ++axis;
  }
  return cat(k.input(task.operands[which].buffer, type.dtype), "[", at, "]");
}

void add_pass(WaveSource& wave, const backend::Task& task, Pass pass,
              const std::vector<int>& results, int means) {
  const Attention a = attention_of(*task.node);
  KernelSource& k = wave.own_kernel(pass == kKeys, kThreads);
  int64_t reach = 0;
  for (const Value& input : task.node->inputs) reach = std::max(reach, input->size());
  k.begin_part(std::max(reach, a.batch * a.queries * a.heads * a.value_width));
  // What a pass does not use still needs a type.
  const auto in = [&](int which, bool is_used = true) {
    return is_used ? k.input(task.operands[which].buffer, task.node->inputs[which]->dtype())
                   : "x_tile";
  };
  const auto out = [&](int which, bool is_used) {
    return is_used ? k.output(results[which], a.dtype) : "x_tile";
  };
  const auto statistic = [&](int which) {
    if (pass == kOutput) return k.output(results[which - kAttended], DType::Float32);
    return cat("((f32*)", in(which), ")");
  };
  const bool owns_keys = pass == kKeys;
  const int64_t tiles = ceil_div(owns_keys ? a.keys : a.queries, kRows);
  const std::string text = fill_in(
      kAttention, {{"pass", int{pass}},
                   {"H", a.dtype == DType::Float16 ? "f16" : "bf16"},
                   {"widen", widening_code(a.dtype)},
                   {"width", a.width},
                   {"value_width", a.value_width},
                   {"heads", k.index(a.heads)},
                   {"queries", k.index(a.queries)},
                   {"keys", k.index(a.keys)},
                   {"tiles", k.index(tiles)},
                   {"by_tiles", k.quotient("index", tiles)},
                   {"by_heads", k.quotient("matrix", a.heads)},
                   {"scale", k.word(std::bit_cast<std::uint32_t>(static_cast<float>(a.scale)))},
                   {"is_causal", int{a.is_causal}},
                   // Under a mask a query may see nothing, and then weighs even the later keys.
                   {"skips", int{a.is_causal && !a.has_mask && !a.has_bias}},
                   {"is_seen", a.has_mask ? over_scores(k, task, kSeen) : "true"},
                   {"bias", a.has_bias ? over_scores(k, task, kBias) : "0.0f"},
                   {"own_x", in(owns_keys ? kKey : kQuery)},
                   {"own_y", in(owns_keys ? kValue : kAttentionCotangent, pass != kOutput)},
                   {"other_x", in(owns_keys ? kQuery : kKey)},
                   {"other_y", in(owns_keys ? kAttentionCotangent : kValue)},
                   {"output", in(kAttended, pass == kQueries)},
                   {"tops", statistic(kTopScores)},
                   {"totals", statistic(kTotals)},
                   {"means", pass == kOutput ? "by_query" : k.output(means, DType::Float32)},
                   {"x_result", out(owns_keys ? kKey : kQuery, pass != kOutput)},
                   {"y_result", out(owns_keys ? kValue : 0, pass != kQueries)}});
  const int64_t pitches = round_up(a.width, 16) + round_up(a.value_width, 16) + 16;
  k.end_part("attention", a.batch * a.heads * tiles, kRows * (2 * pitches + 12), text);
  k.describe_part(pass == kOutput ? "on tensor cores"
                  : owns_keys     ? "for keys and values"
                                  : "for queries",
                  pass != kQueries);
}

void add_attention(WaveSource& wave, const backend::Task& task) {
  const Node& node = *task.node;
  std::vector<int> results = task.results;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i] == backend::kNone) results[i] = wave.scratch(node.results[i].bytes());
  }
  if (node.op == Op::Attention) return add_pass(wave, task, kOutput, results, backend::kNone);
  const int means = wave.scratch(node.inputs[kTotals]->type.bytes());
  for (const Pass pass : {kQueries, kKeys}) add_pass(wave, task, pass, results, means);
}

std::string attention_refusal(const Node& node, bool has_tensor_cores) {
  const Attention a = attention_of(node);
  if (!has_tensor_cores || !is_half(a.dtype)) return backend::kNotItsKind;
  if (a.wants_bias) return "the bias needs a gradient";
  const bool fits =
      a.width % 8 == 0 && a.value_width % 8 == 0 && std::max(a.width, a.value_width) <= kWidest;
  return fits ? "" : cat("it takes heads whose widths are multiples of 8, up to ", kWidest);
}

}  // namespace

Template fused_attention(Op op, const backend::Facts& facts) {
  return {
      {.name = "fused attention",
       .op = op,
       .refusal = [has = facts.has_tf32](const Node& node) { return attention_refusal(node, has); },
       .takes_halves = true},
      add_attention};
}

}  // namespace tindra::gpu
