// A small product over a very long depth, such as a weight's gradient over all steps of all rows.
//
// Square tiles would be largely padding, and read each operand several times. Here a block holds
// the whole result in its registers, in tiles cut to fit, and takes one stretch of the depth.
#include <cmath>

#include "backends/gpu/kernels/kernels.h"
#include "device/precedents.h"

namespace tindra::gpu {
namespace {

constexpr std::string_view kLong = R"(
enum { M = ${m}, N = ${n}, TM = ${tm}, TN = ${tn}, YS = ${ys}, XS = ${xs}, BK = ${bk}, THREADS = ${threads} };
// A row of shared memory has one of a and then one of b. A thread fetches four columns of EACH rows.
enum { ROW = TM * YS + TN * XS, PIECES = (M + N) / 4, APART = THREADS / PIECES, EACH = (BK + APART - 1) / APART };
LOCAL f32* tiles = (LOCAL f32*)shared;
const u64 first = min((u64)block * ${stretch}, ${k});
const u32 depth = (u32)min(${k} - first, (u64)${stretch}), x = THREAD % XS, y = min(THREAD / XS, (u32)YS - 1);
const u32 wide = THREAD % PIECES * 4, top = THREAD < APART * PIECES ? THREAD / PIECES : BK;
const u32 stride = wide < M ? ${a_stride} : ${b_stride}, place = top * ROW + (wide < M ? wide : wide - M + TM * YS);
GLOBAL const f32* from = (wide < M ? ${a} + ${a_offset} : ${b} + ${b_offset} - M) + ((first + top) * stride + wide);
f32 sums[TM * TN], next[4 * EACH];
#pragma unroll
for (int i = 0; i < TM * TN; ++i) sums[i] = 0;
for (u32 i = THREAD; i < 2 * BK * ROW; i += THREADS) tiles[i] = 0;
BARRIER();
// Each round fetches the rows from `start` on while it multiplies those before.
for (u32 start = 0; start < depth + BK; start += BK) {
  #pragma unroll
  for (int e = 0; e < EACH; ++e) {
    next[4 * e] = next[4 * e + 1] = next[4 * e + 2] = next[4 * e + 3] = 0;
    if (top + e * APART < BK && start + top + e * APART < depth) READ4(f32, next + 4 * e, from + (start + e * APART) * stride)
  }
  LOCAL const f32* tile = tiles + (start / BK + 1) % 2 * BK * ROW;
  #pragma unroll 2
  for (int deep = 0; deep < BK; ++deep) {
    f32 left[4], right[TN];
    #pragma unroll
    for (int j = 0; j < TN; j += 4) UNPACK4(f32, right + j, tile + deep * ROW + TM * YS + j * XS + 4 * x)
    #pragma unroll
    for (int i = 0; i < TM; i += 4) {
      UNPACK4(f32, left, tile + deep * ROW + i * YS + 4 * y)
      #pragma unroll
      for (int j = 0; j < 4 * TN; ++j) sums[i * TN + j] = fma(left[j / TN], right[j % TN], sums[i * TN + j]);
    }
  }
  #pragma unroll
  for (int e = 0; e < EACH; ++e) {
    if (top + e * APART < BK) PACK4(f32, tiles + (start / BK % 2 * BK + e * APART) * ROW + place, next + 4 * e)
  }
  BARRIER();
}
#pragma unroll
for (int i = 0; i < TM * TN; i += 4) {
  const u32 row = i / TN / 4 * 4 * YS + 4 * y + i / TN % 4, column = i % TN * XS + 4 * x;
  if (THREAD < XS * YS && row < M && column < N) WRITE4(f32, ${partials} + (((u64)block * M + row) * N + column), sums + i)
}
)";

constexpr int64_t kLongThreads = 256, kDepth = 8;

struct LongTile {
  int64_t tm = 0, tn = 0, ys = 0, xs = 0;

  [[nodiscard]] int64_t shared_bytes() const { return 2 * kDepth * (tm * ys + tn * xs) * 4; }
};

// The smallest tile for each thread that covers the result, if one keeps most of them busy.
std::optional<LongTile> fit(int64_t m, int64_t n, const backend::Facts& facts) {
  const int64_t registers = facts.registers_per_thread ? facts.registers_per_thread : 128;
  std::optional<LongTile> best;
  const auto cost = [](const LongTile& t) { return t.tm * t.tn + t.tm + 2 * t.tn; };
  for (int64_t tm = 4; tm <= 20; tm += 4) {
    for (int64_t tn = 4; tn <= 12; tn += 4) {
      const LongTile t{tm, tn, ceil_div(m, tm), ceil_div(n, tn)};
      const bool fits = m + n <= 4 * kLongThreads && t.ys * t.xs <= kLongThreads &&
                        tm * tn + 80 <= registers && t.shared_bytes() <= facts.shared_bytes;
      if (fits && 3 * m * n >= 2 * kLongThreads * tm * tn && (!best || cost(t) < cost(*best)))
        best = t;
    }
  }
  return best;
}

std::string long_refusal(const ir::Node& node, const backend::Facts& facts) {
  const Shape& shape = node.shape();
  if (node.dtype() != DType::Float32 || facts.uses_tf32 ||
      (facts.has_tf32 && !node.attributes.empty()) || facts.max_block_threads < kLongThreads ||
      shape[0] != 1 || !is_transposed(*node.inputs[0]) || is_transposed(*node.inputs[1]) ||
      shape[1] % 4 != 0 || shape[2] % 4 != 0 || !fit(shape[1], shape[2], facts)) {
    return backend::kNotItsKind;
  }
  // Each block writes a whole result, which must be little beside its arithmetic.
  const int64_t stretch = node.inputs[0]->shape()[2] / facts.multiprocessors;
  const int is_long = backend::follow_precedent(
      "long", stretch >= 256, [&](int was) { return was == 0 ? stretch < 8192 : stretch >= 8; });
  return is_long == 1 ? "" : backend::kNotItsKind;
}

void write_long(WaveSource& wave, const backend::Task& task) {
  const backend::Operand &a = task.operands[0], &b = task.operands[1];
  const int64_t m = task.node->shape()[1], n = task.node->shape()[2],
                depth = task.node->inputs[0]->shape()[2];
  const LongTile t = fit(m, n, wave.facts()).value();
  // A float32 sum of more than this in a row would lose accuracy.
  constexpr int64_t kLongestStretch = 16384;
  const int side_by_side = t.tm * t.tn <= 64 ? 2 : 1;
  const int64_t blocks = round_up(ceil_div(depth, kLongestStretch),
                                  int64_t{wave.facts().multiprocessors} * side_by_side);
  const int64_t stretch = round_up(ceil_div(depth, blocks), kDepth);
  const bool aligned = a.strides[1] == 1 && b.strides[2] == 1 &&
                       (a.offset | b.offset | a.strides[2] | b.strides[1]) % 4 == 0;
  if (!aligned || std::max(a.strides[2], b.strides[1]) * stretch > INT32_MAX)
    return add_matmul(wave, task);

  const ir::Type partial{DType::Float32, {1, blocks, m * n}};
  const int partials = wave.scratch(partial.bytes());
  KernelSource& k = wave.own_kernel(0, kLongThreads);
  k.share_registers_among(side_by_side);
  k.begin_part(0);
  k.end_part("long_matmul", blocks, t.shared_bytes(),
             fill_in(kLong, {{"m", m},
                             {"n", n},
                             {"tm", t.tm},
                             {"tn", t.tn},
                             {"ys", t.ys},
                             {"xs", t.xs},
                             {"bk", kDepth},
                             {"threads", kLongThreads},
                             {"k", cat("(u64)", k.word(depth, true))},
                             {"stretch", k.word(stretch)},
                             {"a", k.input(a.buffer, DType::Float32)},
                             {"a_offset", k.word(a.offset, true)},
                             {"a_stride", k.word(a.strides[2])},
                             {"b", k.input(b.buffer, DType::Float32)},
                             {"b_offset", k.word(b.offset, true)},
                             {"b_stride", k.word(b.strides[1])},
                             {"partials", k.output(partials, DType::Float32)}}));
  k.describe_part(cat("depth cut in ", blocks), false);
  add_reduction(wave, 1, ir::Op::Add, partial.shape,
                loading_loop(partials, DType::Float32, partial.size()), task.epilogue.value());
}

}  // namespace

Template long_matmul(const backend::Facts& facts) {
  return {{.name = "long matmul",
           .op = ir::Op::Matmul,
           .refusal = [facts](const ir::Node& node) { return long_refusal(node, facts); },
           .takes_strides = true,
           .takes_epilogue = true},
          write_long};
}

}  // namespace tindra::gpu
