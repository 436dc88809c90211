// Very many short rows times one small matrix, such as the projection of all steps of all rows.
//
// Its time goes to writing the result. So a block keeps the matrix in shared memory, goes through
// band after band of rows, and writes whole rows straight from its registers.
#include "backends/gpu/kernels/kernels.h"
#include "device/precedents.h"

namespace tindra::gpu {
namespace {

constexpr std::string_view kTall = R"(
enum { K = ${k}, N = ${n}, XS = ${xs}, YS = ${ys}, THREADS = ${threads}, BM = 8 * YS, AS = K + 4, BS = 8 * XS };
enum { EACH = (BM * K / 4 + THREADS - 1) / THREADS };
LOCAL f32* matrix = (LOCAL f32*)shared;
LOCAL f32* bands = matrix + K * BS;
const u64 m = ${m};
const u32 x = THREAD % XS, y = min(THREAD / XS, (u32)YS - 1);
for (u32 i = THREAD; i < K * BS; i += THREADS) matrix[i] = i % BS < N ? ${b}[i / BS * N + i % BS] : 0;
// Each round fetches a band while it multiplies the one before.
for (u32 round = 0; round <= ${rounds}; ++round) {
  const u64 first = ((u64)round * ${blocks} + block) * BM, before = first - (u64)${blocks} * BM;
  f32 next[4 * EACH];
  #pragma unroll
  for (int e = 0; e < EACH; ++e) {
    const u32 at = (e * THREADS + THREAD) * 4;
    next[4 * e] = next[4 * e + 1] = next[4 * e + 2] = next[4 * e + 3] = 0;
    if (at < BM * K && first + at / K < m) READ4(f32, next + 4 * e, ${a} + (first * K + at))
  }
  if (round > 0 && before < m) {
    LOCAL const f32* band = bands + ((round + 1) % 2 * BM + y) * AS;
    f32 sums[64];
    #pragma unroll
    for (int i = 0; i < 64; ++i) sums[i] = 0;
    #pragma unroll 1
    for (int deep = 0; deep < K; deep += 4) {
      f32 left[4], right[32];
      #pragma unroll
      for (int j = 0; j < 8; ++j) UNPACK4(f32, right + 4 * j, matrix + (deep + j / 2) * BS + j % 2 * 4 * XS + 4 * x)
      #pragma unroll
      for (int i = 0; i < 8; ++i) {
        UNPACK4(f32, left, band + i * YS * AS + deep)
        #pragma unroll
        for (int j = 0; j < 32; ++j) sums[8 * i + j % 8] = fma(left[j / 8], right[j], sums[8 * i + j % 8]);
      }
    }
    GLOBAL f32* c = ${c} + ((before + y) * N + 4 * x);
    const u32 rows = THREAD < XS * YS ? (u32)min(m - before, (u64)BM) : 0;
    #pragma unroll
    for (int i = 0; i < 16; ++i) {
      if (i / 2 * YS + y < rows && i % 2 * 4 * XS + 4 * x < N) WRITE4(f32, c + (i / 2 * YS * N + i % 2 * 4 * XS), sums + 4 * i)
    }
  }
  #pragma unroll
  for (int e = 0; e < EACH; ++e) {
    const u32 at = (e * THREADS + THREAD) * 4;
    if (at < BM * K) PACK4(f32, bands + (round % 2 * BM + at / K) * AS + at % K, next + 4 * e)
  }
  BARRIER();
}
)";

constexpr int64_t kTallThreads = 256;

// A thread has eight rows of eight columns.
struct TallTile {
  explicit TallTile(const ir::Node& node)
      : k(node.inputs[0]->shape()[2]),
        n(node.shape()[2]),
        xs(ceil_div(n, 8)),
        ys(kTallThreads / xs) {}

  [[nodiscard]] int64_t shared_bytes() const { return (k * 8 * xs + 2 * 8 * ys * (k + 4)) * 4; }

  int64_t k, n, xs, ys;
};

std::string tall_refusal(const ir::Node& node, const backend::Facts& facts) {
  const TallTile t(node);
  // With a deeper product the arithmetic takes longer than the writing.
  if (node.dtype() != DType::Float32 || facts.max_block_threads < kTallThreads ||
      node.shape()[0] != 1 || is_transposed(*node.inputs[0]) || t.k > 32 || t.n < 4 * t.k ||
      t.k % 4 != 0 || t.n % 4 != 0 || 4 * t.xs * t.ys < 3 * kTallThreads ||
      t.shared_bytes() > facts.shared_bytes + facts.more_shared_bytes) {
    return backend::kNotItsKind;
  }
  const int64_t bands = node.shape()[1] / (8 * t.ys * facts.multiprocessors);
  const int is_tall = backend::follow_precedent("tall", bands >= 4,
                                                [&](int was) { return was == 1 || bands < 128; });
  return is_tall == 1 ? "" : backend::kNotItsKind;
}

void write_tall(WaveSource& wave, const backend::Task& task) {
  const TallTile t(*task.node);
  const int64_t m = task.node->shape()[1], bands = ceil_div(m, 8 * t.ys);
  // With two on each multiprocessor, one writes while the other multiplies.
  const int64_t blocks = std::min(bands, int64_t{2} * wave.facts().multiprocessors);
  KernelSource& k = wave.own_kernel(0, kTallThreads);
  k.share_registers_among(2);
  k.begin_part(0);
  k.end_part("tall_matmul", blocks, t.shared_bytes(),
             fill_in(kTall, {{"k", t.k},
                             {"n", t.n},
                             {"xs", t.xs},
                             {"ys", t.ys},
                             {"threads", kTallThreads},
                             {"m", k.word(m, true)},
                             {"blocks", k.word(blocks)},
                             {"rounds", k.word(ceil_div(bands, blocks))},
                             {"a", k.input(task.operands[0].buffer, DType::Float32)},
                             {"b", k.input(task.operands[1].buffer, DType::Float32)},
                             {"c", k.output(task.results[0], DType::Float32)}}));
  k.describe_part(cat("bands of ", 8 * t.ys, " rows"));
}

}  // namespace

Template tall_matmul(const backend::Facts& facts) {
  return {{.name = "tall matmul",
           .op = ir::Op::Matmul,
           .refusal = [facts](const ir::Node& node) { return tall_refusal(node, facts); }},
          write_tall};
}

}  // namespace tindra::gpu
