// A product of 16-bit floats, or one rounded to TF32, on Hopper, with its epilogue.
//
// A block stays on its multiprocessor and takes one tile of 128 by BN after another, with three
// kinds of warp. One thread has the copy engine fill a ring of stages with panels. Eight warps
// multiply them, and leave a finished tile in shared memory. Seven more run the epilogue on it
// while the next tile is multiplied, so an activation costs the tensor cores no time.

enum { BN = $BN, STAGES = $stages, A_DEEP = $a_deep, B_DEEP = $b_deep, WARPS = 8 };
// The compiler refuses an instruction that needs more registers than a thread starts with.
enum { WIDE = $instruction_columns, PIECES = BN / WIDE, FINISHERS = 7 * 32 };
$tiles;
typedef $T Element;
enum { BK = 128 / sizeof(Element), PANELS = 2 + BN / 64, STAGE = PANELS * PANEL };
enum { PITCH = BN + 16 / sizeof(Element) };
const u32 ring = (u32)__cvta_generic_to_shared(shared) / 16;
Element* const staged = (Element*)(shared + STAGES * STAGE);
// Barriers that say that a stage, or the finished tile, is full or empty.
const u32 full = 16 * (ring + STAGES * STAGE) + 128 * PITCH * sizeof(Element),
          empty = full + 8 * STAGES;
const u32 tile_full = empty + 8 * STAGES, tile_empty = tile_full + 8;
if (THREAD < 2 * STAGES + 2)
  start_barrier(full + 8 * THREAD, THREAD < STAGES        ? 1
                                   : THREAD <= 2 * STAGES ? WARPS
                                                          : FINISHERS / 32);
publish_to_tensor_cores();
BARRIER();

// Tiles go in bands of 16 strips, so that those in progress share their operands in the cache.
struct Tile {
  idx row, column, batch;
};
const auto tile_at = [&](idx index) {
  const idx batch = $by_tiles, within = index - batch * $matrix_tiles;
  const idx band = $by_band, rest = within - band * 16 * $across;
  const idx strips = min((idx)16, $down - 16 * band), column = rest / strips;
  return Tile{(16 * band + rest - column * strips) * 128, column * BN, batch};
};
const idx tiles = $all_tiles;
const u32 steps = $steps, group = __shfl_sync(~0u, warp / 4, 0);
u32 stage = 0, phase = 0, finished = 0;
const auto next_stage = [&] {
  if (++stage == STAGES) stage = 0, ++phase;
};

if (group < 2) {
  if (PIECES > 1) asm volatile("setmaxnreg.inc.sync.aligned.u32 168;");
  for (idx index = block; index < tiles; index += gridDim.x, ++finished) {
    f32 sums[BN / 2];
    u32 last = 0;
#pragma unroll 1
    for (u32 step = 0; step < steps; ++step, last = stage, next_stage()) {
      await(full + 8 * stage, phase);
      const u32 panels = ring + stage * STAGE;
      begin_products();
      UNROLLED(q, 4)
        UNROLLED(i, PIECES) {
          multiply_panels(sums + i * WIDE / 2, panels + group * PANEL,
                          panels + (2 + i * WIDE / 64) * PANEL, q, step + q > 0);
        }
      commit_products();
      asm volatile("wgmma.wait_group.sync.aligned 1;" : : : "memory");
      if (step > 0) arrive(empty + 8 * last);
    }
    UNROLLED(i, PIECES) await_products(sums + i * WIDE / 2);
    arrive(empty + 8 * last);
    await(tile_empty, finished + 1);
    Element* const rows = staged + warp * 16 * PITCH;
    if (sizeof(Element) == 2) {
      const u32 own = (u32)__cvta_generic_to_shared(rows + lane % 16 * PITCH + lane / 16 * 8);
      UNROLLED(j, BN / 16) {
        const f32* c = sums + 8 * j;
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1,%2,%3,%4};"
                     :
                     : "r"(own + 32 * j), "r"(pack(c[0], c[1])), "r"(pack(c[2], c[3])),
                       "r"(pack(c[4], c[5])), "r"(pack(c[6], c[7]))
                     : "memory");
      }
    } else {
      UNROLLED(i, BN / 4)
        *(float2*)(rows + (line + i % 2 * 8) * PITCH + i / 2 * 8 + 2 * quad) = {sums[2 * i],
                                                                                sums[2 * i + 1]};
    }
    arrive(tile_full);
  }
  return;
}
if (PIECES > 1) asm volatile("setmaxnreg.dec.sync.aligned.u32 88;");
if (warp == WARPS) {
  const auto copy_panel = [&](int panel, const TensorMap* map, bool is_deep, u32 wide, u32 deep,
                              u32 batch) {
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
        "[%0], [%1, {%2, %3, %4}], [%5];"
        :
        : "r"(16 * (ring + stage * STAGE + panel * PANEL)), "l"(map), "r"(is_deep ? deep : wide),
          "r"(is_deep ? wide : deep), "r"(batch), "r"(full + 8 * stage)
        : "memory");
  };
  for (idx index = block; lane == 0 && index < tiles; index += gridDim.x) {
    const Tile tile = tile_at(index);
#pragma unroll 1
    for (u32 step = 0; step < steps; ++step, next_stage()) {
      await(empty + 8 * stage, phase + 1);
      asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                   :
                   : "r"(full + 8 * stage), "n"(16 * STAGE)
                   : "memory");
      UNROLLED(i, 2) copy_panel(i, $a, A_DEEP, tile.row + 64 * i, step * BK, tile.batch * $a_moves);
      UNROLLED(i, BN / 64)
        copy_panel(2 + i, $b, B_DEEP, tile.column + 64 * i, step * BK, tile.batch * $b_moves);
    }
  }
} else {
  for (idx index = block; index < tiles; index += gridDim.x, ++finished) {
    const Tile tile = tile_at(index);
    const idx m = $m, n = $n;
    // The loop has no branch, so that several turns' loads are in flight at once.
    const u32 width = min(n - tile.column, (idx)BN) / $quarters, inverse = (1u << 31) / width + 1;
    const u32 count = min(m - tile.row, (idx)128) * width;
    for (u32 e = THREAD - 32 * (WARPS + 1); e < 128 * BN / BK; e += FINISHERS) {
      const idx row = tile.row + e / (BN / BK), column = tile.column + e % (BN / BK) * BK;
      if (const idx at = (tile.batch * m + row) * n + column; row < m && column < n) {
        $prefetch;
      }
    }
    await(tile_full, finished);
#pragma unroll $unrolled
    for (u32 e = THREAD - 32 * (WARPS + 1); e < count; e += FINISHERS) {
      const u32 down = mul_hi(2 * e, inverse), across = (e - down * width) * $quarters;
      const idx row = tile.batch * m + tile.row + down, column = tile.column + across,
                at = row * n + column;
#if $quarters == 4
      Element elements[4];
      UNPACK4($T, elements, staged + down * PITCH + across);
      f32 four_totals[4];
      UNROLLED(i, 4) four_totals[i] = $widen(elements[i]);
#else
      const f32 total = $widen(staged[down * PITCH + across]);
#endif
      $epilogue;
    }
    arrive(tile_empty);
  }
}
