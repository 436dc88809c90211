// The team template: a persistent RNN on tensor cores, for many rows.
//
// A team of blocks holds the whole matrix in shared memory, as 16-bit parts, and takes its own
// bands of 64 rows through all their steps. A block has U of the units, and a warp 16 rows of a
// band, whose states stay in its registers. Once a step, it waits for the warps that have the same
// rows in the rest of its team, and for nothing else. What they exchange goes through the device's
// cache, as it lies in their registers, and into one of two buffers in turn.
//
// Where one vector gives several gates, a block has its units' columns of the matrix, and gathers
// the whole vector. Where several give one, as in the backward pass, it has its units' rows
// instead, and scatters partial sums. Either way about one value for each unit passes between the
// blocks.

enum { U = $units, G = U / 8, TEAM = (H + U - 1) / U, PARTS = $parts, N = $columns };
enum { GATES = $gates, STATES = $state_count, GATHERS = $gathers };
// The block's share of the matrix.
enum {
  DEPTH = ((GATHERS ? H : GATES * U) + 15) / 16 * 16,
  WIDTH = GATHERS ? N : (H + N - 1) / N * N
};
enum { PART_BYTES = 2 * DEPTH * WIDTH };
$tiles;
const u32 member = block % TEAM, unit0 = member * U;
const u32 weights = (u32)__cvta_generic_to_shared(shared);

#pragma unroll 4
for (u32 e = THREAD; e < DEPTH / 2 * WIDTH; e += $threads) {
  const u32 n = e % WIDTH, k = e / WIDTH * 2, own = GATHERS ? n : k;
  const u32 gated = own / U * H + unit0 + own % U, other = GATHERS ? k : n;
  const bool exists = own < GATES * U && unit0 + own % U < H && other < H;
  const f32* from = $matrix + ($offset + (u64)(GATHERS ? other : gated) * $row_stride +
                               (GATHERS ? gated : other));
  u32 parts[3];
  split_any(parts, PARTS, exists ? from[0] : 0, exists ? from[$row_stride] : 0);
  UNROLLED(p, PARTS)
    ((u32*)shared)[p * PART_BYTES / 4 + (k / 8 * WIDTH + n) * 4 + k / 2 % 4] = parts[p];
}
publish_to_tensor_cores();
BARRIER();

// The products of `count` sixteens of the depth from `first` on, for N columns, smallest first.
const auto products = [&](f32* sums, const u32* a, int part_words, int first, int count,
                          u32 column) {
  begin_products();
  UNROLLED(i, PARTS * (PARTS + 1) / 2)
    UNROLLED(s, count) {
      const u32 b =
          weights + b_part(PARTS, i) * PART_BYTES + ((first + s) * 2 * WIDTH + column) * 16;
      multiply(sums, a + a_part(PARTS, i) * part_words + 4 * s, b, WIDTH, i + s > 0);
    }
  commit_products();
  await_products(sums);
};

// A thread has two rows, and in each two adjacent units of every eight.
#define EACH_PAIR                                                           \
  UNROLLED(r, 2)                                                            \
    UNROLLED(j, G)                                                          \
      if (const u32 unit = min(unit0 + 8 * j + 2 * quad, (u32)H - 2); true) \
        if (const u64 row = min(row0 + 8 * r, batch - 1); true)
#define IS_OWN (unit0 + 8 * j + 2 * quad < H && row0 + 8 * r < batch)
#define GET2(array, i, place)                             \
  {                                                       \
    const float2 two = *(const float2*)&(place);          \
    array[r][j][0][i] = two.x, array[r][j][1][i] = two.y; \
  }
#define ADD2(array, i, place)                               \
  {                                                         \
    const float2 two = *(const float2*)&(place);            \
    array[r][j][0][i] += two.x, array[r][j][1][i] += two.y; \
  }
#define PUT2(array, i, place) \
  *(float2*)&(place) = make_float2(array[r][j][0][i], array[r][j][1][i]);
#define ARGUMENTS                                         \
  const f32 *in = ins[r][j][e], *fixed = fixeds[r][j][e]; \
  f32 *state = states[r][j][e], *next = nexts[r][j][e], *out = outs[r][j][e];

const u32 batch = $batch, bands = (batch + 63) / 64, teams = $teams;
for (u32 band = block / TEAM + warp / 4 * teams; band < bands; band += $threads / 128 * teams) {
  const u32 strip = 4 * band + warp % 4, row0 = 16 * strip + line;
  const u32 iterations = $control[4 * bands + 1 + band];
  f32 states[2][G][2][STATES], nexts[2][G][2][STATES], outs[2][G][2][$output_count + 1];
  f32 ins[2][G][2][$input_count + 1], upcomings[2][G][2][$input_count + 1],
      fixeds[2][G][2][$constant_count + 1];
  // The steps of each row's iterations: the last one, this one, and the next two.
  u32 finished[2], current[2], following[2], afterwards[2];
  const auto route = [&](int r, u32 iteration) {
    return row0 + 8 * r < batch ? $routes[(u64)(row0 + 8 * r) * (steps + 3) + 1 + iteration]
                                : steps;
  };
  const auto load_inputs = [&](f32(&to)[2][G][2][$input_count + 1], const u32* step,
                               const u32* before) {
    EACH_PAIR {
      const u32 nth = min(step[r], steps - 1);
      $load_inputs;
    }
    UNROLLED(r, 2) {
#pragma unroll 1
      for (u32 held = step[r] + 1; $has_held && held < before[r]; ++held)
        UNROLLED(j, G) {
          const u32 unit = min(unit0 + 8 * j + 2 * quad, (u32)H - 2);
          const u64 row = row0 + 8 * r;
          $add_held_inputs;
        }
    }
  };
  const auto load_constants = [&] {
    EACH_PAIR { $load_constants; }
  };
  EACH_PAIR { $load_states; }
  UNROLLED(r, 2) finished[r] = steps, current[r] = route(r, 0), following[r] = route(r, 1);
  load_inputs(upcomings, current, finished);

#pragma unroll 1
  for (u32 iteration = 0; iteration < iterations; ++iteration) {
    UNROLLED(r, 2) afterwards[r] = route(r, iteration + 2);
    EACH_PAIR UNROLLED(e, 2) UNROLLED(i, $input_count) ins[r][j][e][i] = upcomings[r][j][e][i];
    load_constants();

    // Each eight of the depth is two words of each part.
    enum { WORDS_OF_PART = GATHERS ? 2 * G : DEPTH / 4 };
    u32 a[PARTS][WORDS_OF_PART] = {};
    EACH_PAIR {
      f32 vectors[2][GATES];
      UNROLLED(e, 2) {
        ARGUMENTS;
        f32* vector = vectors[e];
        $before_product;
      }
      UNROLLED(i, (GATHERS ? 1 : GATES)) {
        u32 parts[3];
        split_any(parts, PARTS, IS_OWN ? vectors[0][i] : 0, IS_OWN ? vectors[1][i] : 0);
        UNROLLED(p, PARTS) a[p][2 * (i * G + j) + r] = parts[p];
      }
    }

    f32 totals[(GATHERS ? GATES : 1) * G * 4] = {};
    u32* const arrivals = $control + strip;
#if $gathers
    uint2* const exchange =
        (uint2*)$exchange + ((u64)(2 * strip + iteration % 2) * (TEAM * G * PARTS * 32) + lane);
    UNROLLED(j, G)
      UNROLLED(p, PARTS)
        __stcg(exchange + ((member * G + j) * PARTS + p) * 32,
               make_uint2(a[p][2 * j], a[p][2 * j + 1]));
    signal(arrivals);
    // These wait until now, so that the team does not wait for them.
    EACH_PAIR if (const u32 nth = finished[r]; IS_OWN && nth < steps) { $store_late_outputs; }
    // Runs of so many sixteens of the depth are fetched ahead of their products.
    enum { RUN = $run, RUNS = (DEPTH / 16 + RUN - 1) / RUN, AHEAD = $ahead };
    u32 runs[AHEAD][PARTS][4 * RUN];
    const auto fetch_run = [&](int run, int slot, bool is_whole) {
      UNROLLED(q, 2 * RUN)
        UNROLLED(p, PARTS) {
          const int eight = 2 * RUN * run + q;
          const uint2 two = is_whole || 8 * eight < H ? __ldcg(exchange + (eight * PARTS + p) * 32)
                                                      : make_uint2(0, 0);
          runs[slot][p][2 * q] = two.x, runs[slot][p][2 * q + 1] = two.y;
        }
    };
    const auto multiply_run = [&](int run, int slot, int count) {
      f32 sums[N / 2];
      products(sums, runs[slot][0], 4 * RUN, RUN * run, count, 0);
      UNROLLED(i, N / 2) totals[i] += sums[i];
    };
    // The assembler takes seconds over a long straight line of products.
    enum {
      WHOLE_RUNS = H / 16 / RUN,
      LOOPED = WHOLE_RUNS < 2 * AHEAD ? 0 : (WHOLE_RUNS / AHEAD - 1) * AHEAD
    };
    // A loop would have to spill the inputs, so they are loaded after it.
    if (!LOOPED) load_inputs(ins, current, finished);
    wait_for(arrivals, TEAM * (iteration + 1));
    UNROLLED(slot, AHEAD) fetch_run(slot, slot, false);
#pragma unroll 1
    for (int first = 0; first < LOOPED; first += AHEAD)
      UNROLLED(slot, AHEAD) {
        multiply_run(first + slot, slot, RUN);
        fetch_run(first + slot + AHEAD, slot, true);
      }
    UNROLLED(i, RUNS - LOOPED) {
      const int run = LOOPED + i;
      if (LOOPED && run == RUNS - AHEAD) load_inputs(ins, current, finished);
      if (run == RUNS - 1) load_constants();
      multiply_run(run, i % AHEAD, min((int)RUN, DEPTH / 16 - RUN * run));
      fetch_run(run + AHEAD, i % AHEAD, false);
    }
#else
    EACH_PAIR if (const u32 nth = current[r]; IS_OWN && nth < steps) { $store_early_outputs; }
    float4* const exchange =
        (float4*)$exchange + ((u64)(2 * strip + iteration % 2) * (WIDTH / 8 * TEAM * 32) + lane);
#pragma unroll 1
    for (u32 column = 0; column < WIDTH; column += N) {
      f32 sums[N / 2];
      products(sums, a[0], WORDS_OF_PART, 0, DEPTH / 16, column);
      UNROLLED(j, N / 8)
        __stcg(exchange + ((column / 8 + j) * TEAM + member) * 32,
               make_float4(sums[4 * j], sums[4 * j + 1], sums[4 * j + 2], sums[4 * j + 3]));
    }
    signal(arrivals);
    load_inputs(upcomings, following, current);
    wait_for(arrivals, TEAM * (iteration + 1));
#pragma unroll $ahead
    for (u32 other = 0; other < TEAM; ++other)
      UNROLLED(j, G) {
        const float4 four =
            __ldcg(exchange + (min(member * G + j, (u32)WIDTH / 8 - 1) * TEAM + other) * 32);
        totals[4 * j] += four.x, totals[4 * j + 1] += four.y, totals[4 * j + 2] += four.z,
            totals[4 * j + 3] += four.w;
      }
#endif

    EACH_PAIR {
      UNROLLED(e, 2) {
        ARGUMENTS;
        f32 given[GATES];
        UNROLLED(i, (GATHERS ? GATES : 1)) given[i] = totals[4 * (i * G + j) + 2 * r + e];
        $after_product;
        UNROLLED(i, STATES) state[i] = current[r] < steps ? next[i] : state[i];
      }
      if (const u32 nth = current[r];
          (!GATHERS || iteration + 1 == iterations) && IS_OWN && nth < steps) {
        $store_late_outputs;
      }
    }
    if (GATHERS) load_inputs(upcomings, following, current);
    UNROLLED(r, 2)
      finished[r] = current[r], current[r] = following[r], following[r] = afterwards[r];
  }
  EACH_PAIR if (IS_OWN) { $store_states; }
}
#undef EACH_PAIR
#undef IS_OWN
#undef GET2
#undef ADD2
#undef PUT2
#undef ARGUMENTS
