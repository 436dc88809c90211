// The grid template, for matrices that one multiprocessor cannot hold.
//
// All blocks go through a step together, in ticks. In a product's tick each block multiplies the
// vectors of the whole batch by its own tile of the matrix, which stays in its shared memory as far
// as it fits. In a cell's tick each thread takes some units of some rows. Vectors, partial sums and
// states pass between them through the device's cache. Turn i is the i-th unmasked step of each
// row.
//
// Between ticks the blocks wait for each other, but only where the driver promises to run them all
// at once. Elsewhere each tick is a launch of the same kernel, so no wait can ever deadlock.
#include <cmath>

#include "backends/gpu/sweep/grid_tiling.h"
#include "backends/gpu/sweep/templates.h"
#include "core/vectors.h"

namespace tindra::gpu {
namespace {

constexpr std::string_view kPrepareRow = R"(
const u64 row = block;
${list_steps}
if (THREAD == 0) ${lives}[row] = live;
// The route has the step of each turn, with `steps` before the first and after the last.
for (u32 i = THREAD; i < steps + 3; i += ${threads}) {
  ${routes}[row * (steps + 3) + i] = i - 1 < live ? order[${backward} ? live - i : i - 1] : steps;
}
for (u32 i = THREAD; i < ${vector_width}; i += ${threads}) ${vectors}[row * ${vector_width} + i] = 0;
for (u32 unit = THREAD; unit < H; unit += ${threads}) { ${start} }
)";

// `control` has the blocks' ticks or arrivals, the most turns, and the most for each band of rows.
constexpr std::string_view kPrepareControl = R"(
GLOBAL u32* control = ${control};
const u32 batch = ${batch}, bands = (batch + ${band} - 1) / ${band};
for (u32 i = THREAD; i < ${blocks}; i += ${threads}) control[i] = 0;
for (u32 band = THREAD; band < bands; band += ${threads}) {
  u32 most = 0;
  for (u32 row = band * ${band}; row < min(batch, (band + 1) * ${band}); ++row) most = max(most, ${lives}[row]);
  control[${blocks} + 1 + band] = most;
}
BARRIER();
if (THREAD == 0) {
  u32 most = 0;
  for (u32 band = 0; band < bands; ++band) most = max(most, control[${blocks} + 1 + band]);
  control[${blocks}] = most;
}
)";

constexpr std::string_view kTicks = R"(
enum { THREADS = ${threads}, BLOCKS = ${blocks}, TICKS = ${ticks}, BM = ${band}, BK = ${chunk}, AS = BK + 4 };
const u32 batch = ${batch}, bands = (batch + BM - 1) / BM;
GLOBAL u32* control = ${control};
LOCAL ${T}* memory = (LOCAL ${T}*)shared;
u32 tick = 0, end = control[BLOCKS] * TICKS + 1;
#if ${one_launch}
${load_weights}
#else
tick = control[block];
BARRIER();
if (THREAD == 0) control[block] = tick + 1;
#endif
for (; tick < end; ++tick) {
  const u32 turn = tick / TICKS;
  ${work}
  ${wait}
}
)";

constexpr std::string_view kCell = R"(
for (u32 element = block * THREADS + THREAD; element < (tick % TICKS == ${tick} ? batch * H : 0); element += BLOCKS * THREADS) {
  const u64 row = element / H;
  const u32 unit = element % H;
  GLOBAL const u32* route = ${routes} + (row * (steps + 3) + turn);
  const u32 finished = route[0], current = route[1], following = route[2];
  ${work}
}
)";

// It loads whether or not the row has such a step, so that all loads are on their way at once.
constexpr std::string_view kLoadInputs = R"(
{
  const u32 nth = min(${step}, steps - 1), later = ${step} < steps ? ${later} : 0;
  ${load}
}
)";

// Both of the next two start with kTile.
constexpr std::string_view kTile = R"(
enum { BN = ${columns}, BS = BN + 8, ACROSS = ${across}, CUTS = ${cuts}, CHUNKS = ${chunks}, RESIDENT = ${resident} };
enum { DEPTH = ${depth}, WIDTH = ${width}, TILES = ${products} * ACROSS * CUTS, TEAMS = BLOCKS > TILES ? BLOCKS / TILES : 1 };
enum { B_EACH = BK * BN / THREADS };
LOCAL ${T}* b_tiles = memory + ${b_tiles};
#define LOCATE(job) const u32 column0 = (job) % ACROSS * BN, cut = (job) / ACROSS % CUTS, product = (job) % TILES / (ACROSS * CUTS); \
  const u32 column = THREAD % BN, deep = cut * CHUNKS * BK + THREAD / BN; \
  GLOBAL const ${T}* b = ${matrix} + (${offset} + (u64)product * ${product_stride} + (u64)deep * ${row_stride} + column0 + column);
#define WEIGHT(r) (deep + (r) < DEPTH && column0 + column < WIDTH ? ${rounded}(b[(u64)(r) * ${row_stride}]) : 0)
#define PLACE(r) b_tiles[((r) + THREAD / BN) * BS + column]
)";

constexpr std::string_view kEndTile = "#undef LOCATE\n#undef WEIGHT\n#undef PLACE\n";

constexpr std::string_view kLoadWeights = R"(
if (block < TILES * TEAMS) {
  LOCATE(block)
  #pragma unroll 8
  for (u32 r = 0; r < RESIDENT * BK; r += THREADS / BN) PLACE(r) = WEIGHT(r);
}
)";

constexpr std::string_view kProduct = R"(
enum { XS = BN / 4, TM = BM * XS / THREADS, A_EACH = BM * BK / THREADS, A_ROWS = 4 * THREADS / BK };
// Pairs of near threads ask shared memory for the same, which it serves twice as fast.
const u32 top = (THREAD / (2 * XS) * 2 + THREAD % 2) * TM, across = THREAD / 2 % XS * 4;
// Teams of blocks have the same tiles, and take different bands of rows.
for (u32 job = block; job < (tick % TICKS == ${tick} ? TILES * TEAMS : 0); job += BLOCKS) {
  LOCATE(job)
  for (u32 band = job / TILES; band < bands; band += TEAMS) {
    const u32 rows = bands == 1 || turn < control[BLOCKS + 1 + band] ? min(batch - band * BM, (u32)BM) : 0;
    const u32 a_row = THREAD / (BK / 4), a_deep = THREAD % (BK / 4) * 4;
    GLOBAL const ${T}* a = ${vectors} + (((u64)band * BM + a_row) * ${vector_width} + ${first_vector} + (product * CUTS + cut) * CHUNKS * BK + a_deep);
    ${T} sums[4 * TM], a_next[A_EACH], b_next[B_EACH];
    #pragma unroll
    for (int i = 0; i < 4 * TM; ++i) sums[i] = 0;
    #pragma unroll
    for (int i = 0; i < A_EACH; ++i) a_next[i] = 0;
    // Each round fetches a chunk while it multiplies the one before.
    #pragma unroll 1
    for (int chunk = -1; chunk < (rows > 0 ? CHUNKS : -1); ++chunk) {
      if (chunk + 1 < CHUNKS) {
        #pragma unroll
        for (int i = 0; i < A_EACH; i += 4) {
          if (a_row + i / 4 * A_ROWS < rows) READ4(${T}, a_next + i, a + (i / 4 * A_ROWS * ${vector_width} + (chunk + 1) * BK))
        }
        if (RESIDENT < CHUNKS && chunk + 1 >= RESIDENT) {
          #pragma unroll
          for (int i = 0; i < B_EACH; ++i) b_next[i] = WEIGHT((chunk + 1) * BK + i * (THREADS / BN));
        }
      }
      if (chunk >= 0) {
        LOCAL const ${T}* b_tile = b_tiles + min(chunk, (int)RESIDENT) * BK * BS;
        ${multiply}
      }
      BARRIER();
      if (chunk + 1 < CHUNKS) {
        #pragma unroll
        for (int i = 0; i < A_EACH; ++i) a_next[i] = ${rounded}(a_next[i]);
        #pragma unroll
        for (int i = 0; i < A_EACH; i += 4) PACK4(${T}, memory + (a_row + i / 4 * A_ROWS) * AS + a_deep, a_next + i)
        if (RESIDENT < CHUNKS && chunk + 1 >= RESIDENT) {
          #pragma unroll
          for (int i = 0; i < B_EACH; ++i) PLACE(RESIDENT * BK + i * (THREADS / BN)) = b_next[i];
        }
      }
      BARRIER();
    }
    GLOBAL ${T}* c = ${partials} + ((u64)band * BM * ${partial_width} + ${first_partial} + (product * CUTS + cut) * ACROSS * BN + column0);
    ${store}
  }
}
)";

// A thread has TM rows of four columns, and a warp few rows, so a small batch leaves warps idle.
constexpr std::string_view kMultiply = R"(
if (top < rows) {
  #pragma unroll 4
  for (int k = 0; k < BK; k += 4) {
    ${T} left[4], right[16];
    #pragma unroll
    for (int j = 0; j < 4; ++j) UNPACK4(${T}, right + 4 * j, b_tile + (k + j) * BS + across)
    #pragma unroll
    for (int i = 0; i < TM; ++i) {
      UNPACK4(${T}, left, memory + (top + i) * AS + k)
      #pragma unroll
      for (int j = 0; j < 16; ++j) sums[4 * i + j % 4] = fma(left[j / 4], right[j], sums[4 * i + j % 4]);
    }
  }
}
)";

constexpr std::string_view kStore = R"(
#pragma unroll
for (int i = 0; i < TM; ++i) {
  if (top + i < rows) WRITE4(${T}, c + ((top + i) * ${partial_width} + across), sums + 4 * i)
}
)";

// A warp has 32 rows and a quarter of the columns, in the fragments of PTX's mma.m16n8k8.
constexpr std::string_view kMultiplyTf32 = R"(
if (THREAD / 128 * 32 < rows) {
  LOCAL const f32* left = memory + (THREAD / 128 * 32 + THREAD % 32 / 4) * AS + THREAD % 4;
  LOCAL const f32* right = b_tile + THREAD % 4 * BS + THREAD / 32 % 4 * (BN / 4) + THREAD % 32 / 4;
  #pragma unroll
  for (int k = 0; k < BK; k += 8) {
    #pragma unroll
    for (int i = 0; i < TM; ++i) {
      LOCAL const f32 *x = left + i % 2 * 16 * AS + k, *y = right + k * BS + i / 2 * 8;
      multiply_tf32(sums + 4 * i, x[0], x[8 * AS], x[4], x[8 * AS + 4], y[0], y[4 * BS]);
    }
  }
}
)";

constexpr std::string_view kStoreTf32 = R"(
#pragma unroll
for (int i = 0; i < 4 * TM; i += 2) {
  const u32 y = THREAD / 128 * 32 + THREAD % 32 / 4 + i / 4 % 2 * 16 + i % 4 * 4;
  const u32 x = THREAD / 32 % 4 * (BN / 4) + THREAD % 4 * 2 + i / 8 * 8;
  if (y < rows) *(float2*)(c + (y * ${partial_width} + x)) = make_float2(sums[i], sums[i + 1]);
}
)";

constexpr std::string_view kFinishRow = R"(
const u64 row = block;
const u32 live = ${lives}[row];
${find_list}
for (u32 unit = THREAD; unit < H; unit += ${threads}) { ${finish} }
${fill}
)";

// The wave's stages that the kernels go in.
constexpr int kRowsPrepared = 0, kControlPrepared = 1, kSwept = 2, kFinished = 3;

class GridWriter {
 public:
  GridWriter(WaveSource& wave, const backend::Task& task, int64_t blocks)
      : wave_(wave),
        task_(task),
        s_(*task.node),
        g_(tile_grid(s_, blocks, wave.facts())),
        last_(static_cast<int>(s_.stages.size())) {
    if (g_.cycles == HUGE_VAL || wave.facts().max_block_threads < kGridThreads)
      fail<UnsupportedError>("the blocks of ", wave.facts().name,
                             " are too small for a recurrence of ", s_.units, " units");
    shared_ = g_.vector_elements();
    for (int i = 0; i < last_; ++i) {
      const GridTile& t = g_.tiles[i];
      offsets_.push_back({vector_width_, partial_width_, shared_});
      vector_width_ += s_.stages[i].products * t.cuts * t.chunks * g_.chunk;
      partial_width_ += s_.stages[i].products * t.cuts * t.across * t.columns;
      shared_ += g_.matrix_elements(t);
    }
    lists_ = wave.scratch(8 * s_.batch * s_.steps);
    routes_ = wave.scratch(4 * s_.batch * (s_.steps + 3));
    lives_ = wave.scratch(4 * s_.batch);
    control_ = wave.scratch(4 * (blocks + 1 + s_.batch));
    states_ = wave.scratch(s_.batch * s_.state_count * s_.units * s_.size);
    vectors_ = wave.scratch(s_.batch * std::max<int64_t>(vector_width_, 1) * s_.size);
    partials_ = wave.scratch(s_.batch * partial_width_ * s_.size);
  }

  void write(KernelSource& k) {
    wave_.begin_tasks({&task_});
    prepare();
    const std::string begin = s_.begin(k);
    SweepPlaces places(s_, task_, k);
    std::string load_weights, work;
    for (int i = 0; i < std::max(last_, 1); ++i) {
      work += fill_in(kCell, {{"tick", 2 * i},
                              {"routes", k.input(routes_, DType::UInt32)},
                              {"work", cell(places, k, i)}});
      if (i == last_) break;
      const std::string tile = tile_code(places, i);
      load_weights += cat("{", tile, kLoadWeights, kEndTile, "}\n");
      work += cat("{", tile, product(k, i), kEndTile, "}\n");
    }
    k.share_registers_among(1);
    const int64_t ticks = std::max(2 * last_, 1);
    const bool waits = g_.one_launch && last_ > 0;
    if (waits && g_.blocks > 1) k.run_blocks_together();
    if (!g_.one_launch) k.repeat(ticks * s_.steps + 1);
    const std::string text = fill_in(
        kTicks, {{"T", type_name(s_.dtype)},
                 {"threads", kGridThreads},
                 {"blocks", g_.blocks},
                 {"ticks", ticks},
                 {"band", kGridRows},
                 {"chunk", g_.chunk},
                 {"batch", k.word(s_.batch)},
                 {"control", k.output(control_, DType::UInt32)},
                 {"one_launch", int(g_.one_launch)},
                 {"load_weights", load_weights},
                 {"work", work},
                 {"wait", !waits           ? (g_.one_launch ? "" : "break;")
                          : g_.blocks == 1 ? "BARRIER();"
                                           : "wait_for_blocks(control, (tick + 1) * BLOCKS);"}});
    k.end_part(s_.backward ? "backward_grid_sweep" : "forward_grid_sweep", g_.blocks,
               shared_ * s_.size, cat(begin, text, Sweep::kEnd));
    const bool streams =
        std::ranges::any_of(g_.tiles, [](const GridTile& t) { return t.resident < t.chunks; });
    k.describe_part(cat(s_.describe(), ", over ", g_.blocks, " blocks",
                        last_ == 0 ? ""
                        : streams  ? ", weights streamed"
                                   : ", weights in shared memory",
                        g_.tf32 ? ", on tensor cores" : ""));
    finish();
  }

 private:
  // In a row's vectors, in its partial sums, and in shared memory.
  struct Offsets {
    int64_t vector, partial, b_tiles;
  };

  Names states(KernelSource& k) const {
    Names names;
    for (int64_t i = 0; i < s_.state_count; ++i)
      names.push_back(
          cat(k.output(states_, s_.dtype), "[(row * ", s_.state_count, " + ", i, ") * H + unit]"));
    return names;
  }

  void prepare() {
    KernelSource& k = wave_.own_kernel(kRowsPrepared, kGridThreads);
    const std::string begin = s_.begin(k);
    SweepPlaces places(s_, task_, k);
    const std::string text =
        fill_in(kPrepareRow, {{"threads", kGridThreads},
                              {"list_steps", places.list_steps(lists_)},
                              {"lives", k.output(lives_, DType::UInt32)},
                              {"vectors", k.output(vectors_, s_.dtype)},
                              {"vector_width", vector_width_},
                              {"routes", k.output(routes_, DType::UInt32)},
                              {"backward", int(s_.backward)},
                              {"start", assign(states(k), places.initial_states())}});
    k.end_part("list_steps", s_.batch, int64_t{5} * kGridThreads, cat(begin, text, Sweep::kEnd));

    k.describe_part("list its steps");

    KernelSource& one = wave_.own_kernel(kControlPrepared, kGridThreads);
    one.begin_part(0);
    one.allow_aliasing();
    one.end_part("count_turns", 1, 0,
                 fill_in(kPrepareControl, {{"threads", kGridThreads},
                                           {"control", one.output(control_, DType::UInt32)},
                                           {"lives", one.input(lives_, DType::UInt32)},
                                           {"batch", one.word(s_.batch)},
                                           {"band", kGridRows},
                                           {"blocks", g_.blocks}}));
    one.describe_part("count its turns");
  }

  void finish() {
    KernelSource& k = wave_.own_kernel(kFinished, kGridThreads);
    const std::string begin = s_.begin(k);
    SweepPlaces places(s_, task_, k);
    const std::string text =
        fill_in(kFinishRow, {{"threads", kGridThreads},
                             {"lives", k.input(lives_, DType::UInt32)},
                             {"find_list", places.find_list(lists_)},
                             {"finish", assign(places.final_states(), states(k))},
                             {"fill", places.fill_masked_steps()}});
    k.end_part("finish_sweep", s_.batch, 0, cat(begin, text, Sweep::kEnd));
    k.describe_part("write its states and masked steps");
  }

  // What the products of the stages before `phase` gave.
  Names given(KernelSource& k, int phase) const {
    Names sums;
    for (int stage = 0; stage < phase; ++stage) {
      const GridTile& t = g_.tiles[stage];
      const SweepStage& at = s_.stages[stage];
      for (int64_t i = 0; i < at.products * at.gives; ++i) {
        Names cuts;
        for (int64_t cut = i / at.gives * t.cuts; std::ssize(cuts) < t.cuts; ++cut)
          cuts.push_back(cat(
              "(", k.output(partials_, s_.dtype), " + (row * ", partial_width_, " + unit))[",
              offsets_[stage].partial + cut * t.across * t.columns + i % at.gives * s_.units, "]"));
        sums.push_back(sum_of(cuts));
      }
    }
    sums.resize(s_.given_count);
    return sums;
  }

  // A phase's results among the body's. The last phase has the states and the outputs, and each
  // other one its stage's vectors.
  Names results(SweepPlaces& places, KernelSource& k, int phase) const {
    if (phase == last_) {
      Names outputs = places.outputs();
      for (int64_t i = 0; i < s_.output_count; ++i)
        outputs[i] = outputs[i].empty() ? "" : cat("out[", i, "]");
      return joined(elements_of("next", s_.state_count), outputs);
    }
    Names names(s_.first_read(phase));
    const GridTile& t = g_.tiles[phase];
    const int64_t reads = s_.stages[phase].reads;
    for (int64_t i = 0; i < s_.stages[phase].products * reads; ++i) {
      names.push_back(cat(
          "(", k.output(vectors_, s_.dtype), " + (row * ", vector_width_, " + unit))[",
          offsets_[phase].vector + i / reads * t.cuts * t.chunks * g_.chunk + i % reads * s_.units,
          "]"));
    }
    return names;
  }

  // Nothing stays in registers between ticks, so each loads all that it needs, and the compiler
  // drops the rest. The first of a turn also finishes the turn before.
  std::string cell(SweepPlaces& places, KernelSource& k, int phase) const {
    const auto load = [&](std::string_view array, const Names& results, std::string_view step,
                          std::string_view later) {
      const std::string text = assign(elements_of(array, s_.input_count), places.inputs()) +
                               places.add_held_inputs(array, s_.needs(results));
      return fill_in(kLoadInputs, {{"step", step}, {"later", later}, {"load", text}});
    };
    const Names state = elements_of("state", s_.state_count),
                next = elements_of("next", s_.state_count);
    std::string loads =
        assign(part(s_.arguments(), s_.input_count),
               joined(given(k, phase == 0 ? last_ : phase), places.constants(), states(k)));
    std::string work;
    if (phase == 0) {
      const Names finals = results(places, k, last_);
      loads += load("in", finals, "finished", "route[-1]");
      work += cat(s_.compute(finals), "if (finished < steps) {\nconst u32 nth = finished;\n",
                  assign(states(k), next), assign(state, next),
                  assign(places.outputs(), elements_of("out", s_.output_count)), "}\n");
    }
    if (phase < last_) {
      const Names vectors = results(places, k, phase);
      loads += load("upcoming", vectors, "current", "finished");
      work +=
          cat(assign(elements_of("in", s_.input_count), elements_of("upcoming", s_.input_count)),
              "if (current < steps) ", s_.compute(vectors));
    }
    for (const std::string& input :
         phase == 0 ? places.inputs("min(following, steps - 1)") : Names{})
      work += cat("PREFETCH(&", input, ");\n");
    return loads + work;
  }

  std::string tile_code(SweepPlaces& places, int stage) const {
    const SweepStage& at = s_.stages[stage];
    const GridTile& t = g_.tiles[stage];
    return fill_in(kTile, {{"T", type_name(s_.dtype)},
                           {"columns", t.columns},
                           {"across", t.across},
                           {"cuts", t.cuts},
                           {"chunks", t.chunks},
                           {"resident", t.resident},
                           {"depth", at.reads * s_.units},
                           {"width", at.gives * s_.units},
                           {"products", at.products},
                           {"b_tiles", offsets_[stage].b_tiles},
                           {"matrix", places.matrix()},
                           {"offset", at.offset},
                           {"product_stride", at.product_stride},
                           {"row_stride", at.row_stride},
                           {"rounded", g_.tf32 ? "round_to_tf32" : ""}});
  }

  std::string product(KernelSource& k, int stage) const {
    const std::string type = type_name(s_.dtype);
    return fill_in(kProduct,
                   {{"T", type},
                    {"tick", 2 * stage + 1},
                    {"vectors", k.output(vectors_, s_.dtype)},
                    {"vector_width", vector_width_},
                    {"first_vector", offsets_[stage].vector},
                    {"partials", k.output(partials_, s_.dtype)},
                    {"partial_width", partial_width_},
                    {"first_partial", offsets_[stage].partial},
                    {"rounded", g_.tf32 ? "round_to_tf32" : ""},
                    {"multiply", fill_in(g_.tf32 ? kMultiplyTf32 : kMultiply, {{"T", type}})},
                    {"store", fill_in(g_.tf32 ? kStoreTf32 : kStore,
                                      {{"T", type}, {"partial_width", partial_width_}})}});
  }

  WaveSource& wave_;
  const backend::Task& task_;
  Sweep s_;
  GridTiling g_;
  int last_;  // Phase.
  std::vector<Offsets> offsets_;
  int64_t vector_width_ = 0, partial_width_ = 0, shared_ = 0;
  int lists_, routes_, lives_, control_, states_, vectors_, partials_;  // In the scratch.
};

}  // namespace

void add_grid_sweeps(WaveSource& wave, const Tasks& tasks) {
  const int64_t all = wave.facts().multiprocessors;
  const auto cycles = [&](std::size_t task, int64_t blocks) {
    const Sweep sweep(*tasks[task]->node);
    return tile_grid(sweep, blocks, wave.facts()).cycles * static_cast<double>(sweep.steps);
  };
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    KernelSource& kernel = wave.own_kernel(kSwept, kGridThreads);
    // With at least two blocks each, both are launched in the same way.
    const bool pairs =
        i + 1 < tasks.size() && all >= 4 && !Sweep(*tasks[i]->node).stages.empty() &&
        !Sweep(*tasks[i + 1]->node).stages.empty() &&
        std::max(cycles(i, all / 2), cycles(i + 1, all / 2)) < cycles(i, all) + cycles(i + 1, all);
    GridWriter(wave, *tasks[i], pairs ? all / 2 : all).write(kernel);
    if (pairs) GridWriter(wave, *tasks[++i], all / 2).write(kernel);
  }
}

}  // namespace tindra::gpu
