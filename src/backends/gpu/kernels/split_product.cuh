// A float32 product on tensor cores, at float32's accuracy.
//
// Each operand is split into three bfloat16 parts, which hold all of its 24 bits, and the six largest
// of their nine products are taken. Tensor cores truncate as they add, so after each step of BK their
// sum joins a float32 total outside them (Ootomo and Yokota, 2022). Both operands are first scaled by
// 2^24, which gives even a subnormal one three exact parts. A result that is then not finite is
// computed again by plain arithmetic, so infinities, NaN and the top of the range are float32's own.
//
// A block stays on its multiprocessor and takes one tile after another, with its loads a step ahead
// of its products even across tiles. A warp has 16 rows of the tile, whose parts stay in its
// registers. The parts of the other factor go through a ring of stages in shared memory.
//
// So that a thread can load four adjacent floats, each 16 of the depth and of the columns are
// permuted: the number 4 * quad + 2 * half + i is at position 2 * quad + i of core matrix `half`.

enum { BM = 128, BN = $BN, BK = 32, WARPS = 8, EACH = BN / 32, STAGES = 3, PITCH = BN + 4 };
enum { PART_BYTES = 2 * BN * BK, STAGE_BYTES = 3 * PART_BYTES };
// Whether a factor is contiguous along the depth, and how many floats one load of it takes.
enum { A_DEEP = $a_deep, AV = $a_vector, B_DEEP = $b_deep, BV = $b_vector };
const f32 scale = 0x1p24f, unscale = 0x1p-48f;

// What one index of a factor adds to an element's address, and to its place in an image.
struct Place {
  idx at, corner[3];
};
$tiles;
$a;
$b;

const idx m = $m, n = $n, k = $k, split_depth = $split_depth;
const u32 ring = (u32)__cvta_generic_to_shared(shared);
f32* const staged = (f32*)shared + STAGES * STAGE_BYTES / 4 + warp * 16 * PITCH;
const u32 barriers = ring + STAGES * STAGE_BYTES + WARPS * 16 * PITCH * 4;
if (THREAD < STAGES) start_barrier(barriers + 8 * THREAD, WARPS);
BARRIER();

// Tiles go in bands of eight strips, so that those in progress share their operands in the cache.
struct Tile {
  idx row, column, batch, split;
};
const auto tile_at = [&](idx index) {
  const idx matrix = $by_tiles, within = index - matrix * $tile_count, split = $by_batch;
  const idx band = $by_band, rest = within - band * $band_tiles;
  const idx strips = min((idx)8, $down - 8 * band), column = rest / strips;
  return Tile{(8 * band + rest - column * strips) * BM + 16 * warp, column * BN,
              matrix - split * $batch, split};
};
const auto own_row = [=](int lower) { return A_DEEP ? line + 8 * lower : 2 * line + lower; };
const auto permuted = [=](u32 half) { return half / 2 * 16 + line / 2 * 4 + half % 2 * 2 + line % 2; };

// The step that is being loaded. Past a factor's edge it reads the last row or column again.
idx loading = block, loaded = 0, deep = 0;
Place a_places[2], b_places[EACH][4];
f32 a_floats[16] = {}, b_floats[EACH][4] = {};
const auto begin_loading_tile = [&] {
  const Tile tile = tile_at(min(loading, $items - 1));
  deep = loading < $items ? tile.split * split_depth : k;
  UNROLLED(r, 2) a_places[r] = wide_a(tile.batch, min(tile.row + own_row(r), m - (A_DEEP ? 1 : AV)));
  UNROLLED(e, EACH)
    UNROLLED(j, 4) {
      const u32 column = 32 * e + (B_DEEP ? permuted(warp / 2) : warp / 4 * 16 + 4 * quad + j);
      b_places[e][j] = wide_b(tile.batch, min(tile.column + column, n - (B_DEEP ? 1 : BV)));
    }
};
// Float j of the thread's four in each 16 of the depth, for one of its two rows.
const auto a_float = [&](int lower, int sixteen, int j) {
  return a_floats + (A_DEEP ? 8 * lower + 4 * sixteen + j : 8 * sixteen + 2 * j + lower);
};
const auto fetch_a = [&] {
  UNROLLED(i, 8) {
    const idx at = deep + i / 4 * 16 + 4 * quad + i % 4;
    const Place place = deep_a(at);
    UNROLLED(r, 2)
      if ((A_DEEP ? i : r) % AV == 0) {
        fetch(a_float(r, i / 4, i % 4), AV, a + (a_places[r].at + place.at),
              at < k && holds_a(a_places[r], place));
      }
  }
};
const auto fetch_b = [&] {
  UNROLLED(j, 4) {
    const idx at = deep + (B_DEEP ? warp % 2 * 16 + 4 * quad + j : permuted(warp % 4));
    const Place place = deep_b(at);
    UNROLLED(e, EACH)
      if (j % BV == 0) {
        fetch(b_floats[e] + j, BV, b + (b_places[e][j].at + place.at),
              at < k && holds_b(b_places[e][j], place));
      }
  }
};
// A part has a row of core matrices for each 8 of the depth.
const auto store_b = [&](u32 stage) {
  const u32 own = B_DEEP ? warp % 2 * 32 * BN + warp / 2 * 128 : warp % 4 * 16 * BN + warp / 4 * 256;
  UNROLLED(e, EACH) {
    u32 parts[2][3];
    UNROLLED(h, 2) split(parts[h], b_floats[e][2 * h] * scale, b_floats[e][2 * h + 1] * scale);
    UNROLLED(p, 3)
      store_matrices(ring + stage * STAGE_BYTES + own + p * PART_BYTES + 512 * e,
                     B_DEEP ? 16 * BN : 128, parts[0][p], parts[1][p], !B_DEEP);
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
        const Place x = deep_a(at), y = deep_b(at);
        run = fma(holds_a(row, x) ? a[row.at + x.at] : 0, holds_b(column, y) ? b[column.at + y.at] : 0, run);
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

// While step s is multiplied, s + 1 is stored and s + 2 is fetched. A warp that has seen all store s
// knows that all have multiplied s - 2, whose stage it may then fill.
u32 a_parts[2][3][4];
idx multiplying = block, multiplied = 0;
const auto split_a = [&] {
  UNROLLED(sixteen, 2)
    UNROLLED(i, 4) {
      u32 parts[3];
      split(parts, *a_float(i % 2, sixteen, i / 2 * 2) * scale,
            *a_float(i % 2, sixteen, i / 2 * 2 + 1) * scale);
      UNROLLED(p, 3) a_parts[sixteen][p][i] = parts[p];
    }
};
const auto move_on = [&] {
  deep += BK;
  if ((loaded += BK) == split_depth) {
    loading += gridDim.x, loaded = 0;
    begin_loading_tile();
  }
};
begin_loading_tile();
fetch_a();
fetch_b();
move_on();
split_a();
store_b(0);
arrive(barriers);
fetch_a();
fetch_b();
#pragma unroll 1
for (u32 stage = 0, phase = 0; multiplying < $items;) {
  await(barriers + 8 * stage, phase);
  const u32 parts = ring + stage * STAGE_BYTES;
  f32 sums[BN / 2];
  begin_products();
  UNROLLED(i, 6)
    UNROLLED(s, 2) {
      multiply(sums, a_parts[s][a_part(3, i)], parts + b_part(3, i) * PART_BYTES + s * 32 * BN, BN,
               i + s > 0);
    }
  commit_products();
  if (++stage == STAGES) stage = 0, ++phase;
  store_b(stage);
  arrive(barriers + 8 * stage);
  move_on();
  fetch_b();
  await_products(sums);
  split_a();
  fetch_a();
  UNROLLED(i, BN / 2) totals[i] += sums[i];
  if ((multiplied += BK) == split_depth) {
    finish_tile(tile_at(multiplying));
    multiplying += gridDim.x, multiplied = 0;
  }
}
