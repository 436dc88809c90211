// A float32 product on tensor cores, at float32's accuracy.
//
// Each operand is split into three bfloat16 parts, which hold all of its 24 bits, and the six
// largest of their nine products are taken. Tensor cores truncate as they add, so after each step
// of BK their sum joins a float32 total outside them (Ootomo and Yokota, 2022). Both operands are
// first scaled by 2^24, which gives even a subnormal one three exact parts. A result that is then
// not finite is computed again by plain arithmetic, so infinities, NaN and the top of the range are
// float32's own.
//
// A block stays on its multiprocessor and takes one tile after another, with its loads a step ahead
// of its products even across tiles. A warp has 16 rows of the tile, whose parts stay in its
// registers. The parts of the other factor go through a ring of stages in shared memory. Either the
// block splits them, or an earlier kernel has left an image of each stage, which a bulk copy
// brings.
//
// So that a thread can load four adjacent floats, each 16 of the depth and of the columns are
// permuted: the number 4 * quad + 2 * half + i is at position 2 * quad + i of core matrix `half`.

//: kColumns
enum {
  BN = $BN,
  BK = 32,
  WARPS = 8,
  EACH = BN / 32,
  PART_BYTES = 2 * BN * BK,
  STAGE_BYTES = 3 * PART_BYTES
};
// Whether the factor is contiguous along the depth, and how many floats one load of it takes.
enum { B_DEEP = $b_deep, BV = $b_vector };
const f32 scale = 0x1p24f;

// What one index of a factor adds to an element's address, and to its place in an image.
struct Place {
  idx at, corner[3];
};
$tiles;
$b;
$live;
const idx n = $n, k = $k;
const u32 ring = (u32)__cvta_generic_to_shared(shared);
const auto permuted = [=](u32 half) {
  return half / 2 * 16 + line / 2 * 4 + half % 2 * 2 + line % 2;
};

idx deep, skipped = 0;  // Of the step that is being loaded, and the masked depth before it.
Place b_places[EACH][4];
f32 b_floats[EACH][4];
// Past a factor's edge, its last column or row is read again.
const auto find_columns = [&](idx batch, idx first) {
  UNROLLED(e, EACH)
    UNROLLED(j, 4) {
      const u32 column = 32 * e + (B_DEEP ? permuted(warp / 2) : warp / 4 * 16 + 4 * quad + j);
      b_places[e][j] = wide_b(batch, min(first + column, n - (B_DEEP ? 1 : BV)));
    }
};
const auto fetch_b = [&] {
  UNROLLED(j, 4) {
    const idx at = deep + (B_DEEP ? warp % 2 * 16 + 4 * quad + j : permuted(warp % 4));
    const Place place = deep_b(at + skipped);
    UNROLLED(e, EACH)
      if (j % BV == 0) {
        fetch(b_floats[e] + j, BV, b + (b_places[e][j].at + place.at),
              at < k && holds_b(b_places[e][j], place));
      }
  }
};
// A part has a row of core matrices for each 8 of the depth.
const auto store_b = [&](u32 stage) {
  const u32 own =
      B_DEEP ? warp % 2 * 32 * BN + warp / 2 * 128 : warp % 4 * 16 * BN + warp / 4 * 256;
  UNROLLED(e, EACH) {
    u32 parts[2][3];
    UNROLLED(h, 2) split(parts[h], b_floats[e][2 * h] * scale, b_floats[e][2 * h + 1] * scale);
    UNROLLED(p, 3)
      store_matrices(ring + stage * STAGE_BYTES + own + p * PART_BYTES + 512 * e,
                     B_DEEP ? 16 * BN : 128, parts[0][p], parts[1][p], !B_DEEP);
  }
};

//: kSplitAhead
const idx index = block, panel = $by_steps, batch = $by_across;
deep = (index - panel * $steps) * BK;
find_columns(batch, (panel - batch * $across) * BN);
fetch_b();
store_b(0);
BARRIER();
for (u32 i = THREAD; i < STAGE_BYTES / 16; i += 32 * WARPS)
  ((f32x4*)$ahead)[index * (STAGE_BYTES / 16) + i] = shared[i];
for (u32 i = THREAD; block == 0 && i < $flags; i += 32 * WARPS) $ahead[$first_flag + i] = 0;

//: kProduct
enum { BM = 128, STAGES = $stages, PITCH = BN + 4, A_DEEP = $a_deep, AV = $a_vector };
$a;
const idx m = $m, down = $down, steps = $steps, split_depth = steps * BK, all_steps = $all_steps;
const auto skipped_before = [&](idx at) { return $skipped; };
const f32 unscale = 1 / (scale * scale);
f32* const staged = (f32*)shared + STAGES * STAGE_BYTES / 4 + warp * 16 * PITCH;
// Each stage has a barrier that says that it is full, and for copies, one that it is empty.
const u32 full = ring + STAGES * STAGE_BYTES + WARPS * 16 * PITCH * 4, empty = full + 8 * STAGES;
if (THREAD < 2 * STAGES)
  start_barrier(full + 8 * THREAD, $is_split_ahead&& THREAD < STAGES ? 1 : WARPS);
publish_to_tensor_cores();
BARRIER();

// Tiles go in bands of eight strips, so that those in progress share their operands in the cache.
struct Tile {
  idx row, column, batch, split;
};
const auto tile_at = [&](idx index) {
  const idx matrix = $by_tiles, within = index - matrix * $matrix_tiles, split = $by_batch;
  const idx band = $by_band, rest = within - band * 8 * $across;
  const idx strips = min((idx)8, down - 8 * band), column = rest / strips;
  const idx row = (8 * band + rest - column * strips) * BM;
  return Tile{$row + 16 * warp, column * BN, matrix - split * $batch, split};
};
const auto own_row = [=](int lower) { return A_DEEP ? line + 8 * lower : 2 * line + lower; };

// The steps of all tiles are counted in one row. A block first takes its quota of the streamed
// ones, which may end one tile and begin another, and then whole tiles.
struct Stretch {
  idx tile, first, left;  // It has `left` more steps of that tile, and began at its `first`.
  idx next, stop;
};
const auto go_on = [&](Stretch& s) {
  if (s.next == s.stop) {
    s.next = s.next <= $streamed_steps ? $streamed_steps + block * steps
                                       : s.next + (gridDim.x - 1) * steps;
    s.stop = s.next + steps;
  }
  const idx at = min(s.next, all_steps);
  s.tile = $by_steps;
  s.first = at - s.tile * steps;
  s.left = min(s.stop - s.next, steps - s.first);
  s.next += s.left;
};
const auto is_over = [&](const Stretch& s) { return s.next > all_steps; };
Stretch loading;
loading.next = min(block * $quota, $streamed_steps);
loading.stop = min(loading.next + $quota, $streamed_steps);
go_on(loading);
Stretch multiplying = loading;

Place a_places[2];
f32 a_floats[16] = {};
idx image = 0;
const auto begin_loading = [&] {
  const Tile tile = tile_at(is_over(loading) ? 0 : loading.tile);
  deep = is_over(loading) ? k : tile.split * split_depth + loading.first * BK;
  UNROLLED(r, 2)
    a_places[r] = wide_a(tile.batch, min(tile.row + own_row(r), m - (A_DEEP ? 1 : AV)));
  find_columns(tile.batch, tile.column);
  image = (tile.batch * $across + tile.column / BN) * $splits * steps;
};
const auto move_on = [&] {
  deep += BK;
  if (--loading.left == 0) {
    go_on(loading);
    begin_loading();
  }
  skipped = skipped_before(deep);
};
// Float j of the thread's four in each 16 of the depth, for one of its two rows.
const auto a_float = [&](int lower, int sixteen, int j) {
  return a_floats + (A_DEEP ? 8 * lower + 4 * sixteen + j : 8 * sixteen + 2 * j + lower);
};
const auto fetch_a = [&] {
  // Loads share a few counters, so a wait for the last ones must not come after the next are
  // issued. With many narrow loads the compiler mixes the two, unless the addresses depend on the
  // last floats.
  u32 zero = A_DEEP ? 0 : $zero;
  UNROLLED(i, 16 / AV) zero &= f32_bits(a_floats[AV * i]);
  UNROLLED(i, 8) {
    const idx at = deep + i / 4 * 16 + 4 * quad + i % 4;
    const Place place = deep_a(at + skipped);
    UNROLLED(r, 2)
      if ((A_DEEP ? i : r) % AV == 0) {
        fetch(a_float(r, i / 4, i % 4), AV, a + (a_places[r].at + place.at + zero),
              at < k && holds_a(a_places[r], place));
      }
  }
};
u32 a_parts[2][3][4];
const auto split_a = [&] {
  UNROLLED(sixteen, 2)
    UNROLLED(i, 4) {
      u32 parts[3];
      split(parts, *a_float(i % 2, sixteen, i / 2 * 2) * scale,
            *a_float(i % 2, sixteen, i / 2 * 2 + 1) * scale);
      UNROLLED(p, 3) a_parts[sixteen][p][i] = parts[p];
    }
};

f32 totals[BN / 2] = {};
// The totals go through shared memory, which lines threads up with columns.
const auto finish_tile = [&](const Tile& tile) {
  f32 nan_if_any_overflowed = 0;
  UNROLLED(j, BN / 16)
    UNROLLED(r, 2) {
      f32 row[4];
      UNROLLED(i, 4) {
        f32& total = totals[8 * j + i / 2 * 4 + 2 * r + i % 2];
        row[i] = total * unscale;
        nan_if_any_overflowed = fma(total, 0.0f, nan_if_any_overflowed);
        total = 0;
      }
      PACK4(f32, staged + own_row(r) * PITCH + 16 * j + 4 * quad, row);
    }
  __syncwarp();
  const u32 rows = tile.row < m ? min(m - tile.row, (idx)16) : 0;
  if (__any_sync(~0u, nan_if_any_overflowed != 0)) {
#pragma unroll 1
    for (u32 e = lane; e < rows * BN; e += 32) {
      f32& total = staged[e / BN * PITCH + e % BN];
      if (total - total == 0 || tile.column + e % BN >= n) continue;
      const Place row = wide_a(tile.batch, tile.row + e / BN);
      const Place column = wide_b(tile.batch, tile.column + e % BN);
      const idx end = min(k, (tile.split + 1) * split_depth);
      f32 sum = 0, run = 0;
#pragma unroll 1
      for (idx at = tile.split * split_depth; at < end && run == run; ++at) {
        const Place x = deep_a(at + skipped_before(at)), y = deep_b(at + skipped_before(at));
        run = fma(holds_a(row, x) ? a[row.at + x.at] : 0,
                  holds_b(column, y) ? b[column.at + y.at] : 0, run);
        if (at % BK == BK - 1) sum += run, run = 0;
      }
      total = sum + run;
    }
    __syncwarp();
  }
  const idx origin = tile.split * $split_pitch + tile.batch * $batch_pitch + tile.row * $row_pitch;
#if $in_fours
  enum { LANES = BN / 4 };
  const u32 column = lane % LANES * 4;
  if (lane < 32 / LANES * LANES && tile.column + column < n) {
#pragma unroll $unrolled
    for (u32 row = lane / LANES; row < rows; row += 32 / LANES) {
      f32 four_totals[4];
      UNPACK4(f32, four_totals, staged + row * PITCH + column);
      const idx at = origin + row * $row_pitch + tile.column + column;
      $epilogue;
    }
  }
#else
#pragma unroll $unrolled
  for (u32 e = lane; e < 16 * BN; e += 32) {
    const u32 row = $is_transposed ? e % 16 : e / BN, column = $is_transposed ? e / 16 : e % BN;
    const f32 total = staged[row * PITCH + column];
    const idx at = origin + row * $row_pitch + (tile.column + column) * $column_pitch;
    if (row < rows && tile.column + column < n) $epilogue;
  }
#endif
  __syncwarp();
};

// The epilogue's operands start to come a few steps before it.
const auto prefetch = [&] {
#if $prefetches
  const Tile tile = tile_at(multiplying.tile);
  for (u32 e = lane; e < BN / 2; e += 32) {
    const idx row = tile.row + e % 16, column = tile.column + e / 16 * 32;
    if (const idx at = tile.batch * $batch_pitch + row * $row_pitch + column;
        row < m && column < n) {
      $prefetch;
    }
  }
#endif
};

#if $is_split_ahead
u32 copies = 0;
const auto load_b = [&] {
  if (THREAD == 0 && !is_over(loading)) {
    const u32 stage = copies % STAGES;
    await(empty + 8 * stage, copies / STAGES + 1);
    copy_in_bulk(ring + stage * STAGE_BYTES, $ahead + (image + deep / BK) * (STAGE_BYTES / 4),
                 STAGE_BYTES, full + 8 * stage);
  }
  ++copies;
};
const auto pass_on_b = [](u32) {};

// The block that began a streamed tile adds the totals of those that went on with it, in their
// order. Returns whether this one is to finish the tile.
const auto share_tile = [&] {
  const auto totals_of = [&](idx other) {
    return (float4*)$handed + ((other * WARPS + warp) * (BN / 8) * 32 + lane);
  };
  u32* const flags = $ahead + $first_flag + warp;
  if (multiplying.first > 0) {
    UNROLLED(j, BN / 8) {
      __stcg(totals_of(block) + 32 * j,
             make_float4(totals[4 * j], totals[4 * j + 1], totals[4 * j + 2], totals[4 * j + 3]));
      UNROLLED(i, 4) totals[4 * j + i] = 0;
    }
    signal(flags + block * WARPS);
    return false;
  }
#pragma unroll 1
  for (idx at = multiplying.next, other = block + 1; at < (multiplying.tile + 1) * steps;
       at += $quota, ++other) {
    wait_for(flags + other * WARPS, 1);
    UNROLLED(j, BN / 8) {
      const float4 four = __ldcg(totals_of(other) + 32 * j);
      totals[4 * j] += four.x, totals[4 * j + 1] += four.y, totals[4 * j + 2] += four.z,
          totals[4 * j + 3] += four.w;
    }
  }
  return true;
};
#else
// A warp that has seen all store step s knows that all have multiplied s - 2, whose stage it may
// fill.
const auto load_b = fetch_b;
const auto pass_on_b = [&](u32 stage) {
  store_b(stage);
  publish_to_tensor_cores();
  arrive(full + 8 * stage);
};
const auto share_tile = [] { return true; };
#endif

// While step s is multiplied, s + 1 is stored and s + 2 is loaded.
begin_loading();
skipped = skipped_before(deep);
fetch_a();
load_b();
move_on();
split_a();
pass_on_b(0);
fetch_a();
load_b();
#pragma unroll 1
for (u32 stage = 0, phase = 0; !is_over(multiplying);) {
  await(full + 8 * stage, phase);
  const u32 multiplied = stage, parts = ring + stage * STAGE_BYTES;
  f32 sums[BN / 2];
  begin_products();
  UNROLLED(i, 6)
    UNROLLED(s, 2) {
      multiply(sums, a_parts[s][a_part(3, i)], parts + b_part(3, i) * PART_BYTES + s * 32 * BN, BN,
               i + s > 0);
    }
  commit_products();
  if (++stage == STAGES) stage = 0, ++phase;
  pass_on_b(stage);
  move_on();
  load_b();
  if (multiplying.left == min(steps, (idx)3) && multiplying.first == 0) prefetch();
  await_products(sums);
  if ($is_split_ahead) arrive(empty + 8 * multiplied);
  split_a();
  fetch_a();
  UNROLLED(i, BN / 2) totals[i] += sums[i];
  if (--multiplying.left == 0) {
    if (share_tile()) finish_tile(tile_at(multiplying.tile));
    go_on(multiplying);
  }
}
