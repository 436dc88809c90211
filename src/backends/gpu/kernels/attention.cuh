// FlashAttention of 16-bit floats on NVIDIA's tensor cores, whose scores never leave the registers.
//
// A block owns 64 rows, 16 for each warp, and takes the other side's rows past them a tile at a
// time. For the output, which uses the online softmax, and for the queries' cotangent it owns
// queries; for the keys' and the values' it owns keys. So each result has one writer and a fixed
// order, where the usual atomic sums would have none. Arrays named x have the queries' width, and
// those named y the values'.

// Of a warp's 16 by 8 tile, a thread has columns `pair`, `pair + 1` of rows `line`, `line + 8`.
enum { OUTPUT, QUERIES, KEYS, PASS = $pass, W = $width, V = $value_width, ROWS = 64 };
enum { WS = (W + 15) / 16, VS = (V + 15) / 16, XP = 16 * WS + 8, YP = 16 * VS + 8 };
enum { CHUNK = PASS == OUTPUT ? 64 : W + V > 128 ? 16 : 32, TILES = CHUNK / 8 };

u16* x_tile = (u16*)shared;
u16* y_tile = x_tile + ROWS * XP;
f32* by_query = (f32*)(y_tile + ROWS * YP);
const idx heads = $heads, queries = $queries, keys = $keys, index = block;
const idx owned = PASS == KEYS ? keys : queries, others = PASS == KEYS ? queries : keys;
const idx matrix = $by_tiles, batch = $by_heads, head = matrix - batch * heads;
const u32 lane = THREAD % 32, line = lane / 4, pair = lane % 4 * 2;
const idx block0 = (index - matrix * $tiles) * ROWS, own0 = block0 + THREAD / 32 * 16;
const f32 scale = f32_from_bits($scale), masked = -0x1p127f, absent = f32_from_bits(0xFF800000u);

typedef f32 Tile[4];
typedef u32 Fragment[4];  // Of a left operand.
const auto mma = [](f32* c, const u32* a, u32 b0, u32 b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.$H.$H.f32 "
      "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
};
const auto pack = [](f32 high, f32 low) {
  u32 two;
  asm("cvt.rn.$H2.f32 %0, %1, %2;" : "=r"(two) : "f"(high), "f"(low));
  return two;
};
const auto across = [](f32 x, int lanes) { return __shfl_xor_sync(~0u, x, lanes); };
const auto row_sum = [=](f32 x) {
  x += across(x, 1);
  return x + across(x, 2);
};
const auto row_max = [=](f32 x) {
  x = fmax(x, across(x, 1));
  return fmax(x, across(x, 2));
};
const auto place = [=](idx row, idx count, u32 width) {
  return ((batch * count + row) * heads + head) * width;
};
// The owned rows, as the left operands of products.
const auto load_own = [=](Fragment* to, const u16* from, int width) {
  UNROLLED(d, (width + 15) / 16)
    UNROLLED(i, 4) {
      const idx row = own0 + line + i % 2 * 8;
      const u32 column = 16 * d + i / 2 * 8 + pair;
      to[d][i] = row < owned && column < width
                     ? *(const u32*)(from + place(row, owned, width) + column)
                     : 0;
    }
};
const auto fetch = [=](u16* tile, int pitch, const u16* from, u32 width, idx start) {
  UNROLLED(i, (pitch - 8) / 16) {
    const u32 e = i * 128 + THREAD, row = e / ((pitch - 8) / 8), column = e % ((pitch - 8) / 8) * 8;
    u32x4 eight = {0, 0, 0, 0};
    if (start + row < others && column < width)
      eight = *(const u32x4*)(from + place(start + row, others, width) + column);
    *(u32x4*)(tile + row * pitch + column) = eight;
  }
};
// The products of the owned rows with those of a chunk.
const auto products = [=](Tile* to, Fragment* own, const u16* tile, int pitch, u32 chunk) {
  UNROLLED(j, TILES)
    UNROLLED(i, 4) to[j][i] = 0;
  UNROLLED(d, pitch / 16)
    UNROLLED(j, TILES / 2) {
      const u16* from =
          tile + (chunk + 16 * j + lane % 8 + lane / 16 * 8) * pitch + 16 * d + lane / 8 % 2 * 8;
      u32 b[4];
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                   : "r"((u32)__cvta_generic_to_shared(from))
                   : "memory");
      mma(to[2 * j], own[d], b[0], b[1]);
      mma(to[2 * j + 1], own[d], b[2], b[3]);
    }
};
const auto load_transposed = [](u32* b, const u16* from) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
               : "r"((u32)__cvta_generic_to_shared(from))
               : "memory");
};
// Adds the rows of a chunk, weighted. As a lambda, it would be scheduled differently.
#define WEIGH(sums, weights, tile, pitch)                                                       \
  UNROLLED(j, TILES / 2) {                                                                      \
    u32 a[4], b[4];                                                                             \
    UNROLLED(i, 4)                                                                              \
      a[i] = pack(weights[2 * j + i / 2][i % 2 * 2 + 1], weights[2 * j + i / 2][i % 2 * 2]);    \
    UNROLLED(d, pitch / 16) {                                                                   \
      load_transposed(b, tile + (chunk + 16 * j + lane % 16) * pitch + 16 * d + lane / 16 * 8); \
      mma(sums[2 * d], a, b[0], b[1]);                                                          \
      mma(sums[2 * d + 1], a, b[2], b[3]);                                                      \
    }                                                                                           \
  }
const auto store = [=](u16* to, int width, Tile* sums, f32 factor0, f32 factor1) {
  UNROLLED(j, width / 8)
    UNROLLED(r, 2)
      if (own0 + line + 8 * r < owned) {
        const f32 factor = r ? factor1 : factor0;
        *(u32*)(to + place(own0 + line + 8 * r, owned, width) + 8 * j + pair) =
            pack(sums[j][2 * r + 1] * factor, sums[j][2 * r] * factor);
      }
};

u32 own_x[WS][4], own_y[VS][4];
f32 x_sums[2 * WS][4] = {}, y_sums[2 * VS][4] = {};
// Of the two owned queries: the top score, the total or its inverse, the weights' mean cotangent.
f32 top[2] = {-0x1.fffffep127f, -0x1.fffffep127f}, total[2] = {}, mean[2] = {};
load_own(own_x, $own_x, W);
if (PASS != OUTPUT) load_own(own_y, $own_y, V);
if (PASS == QUERIES) {
  u32 output[VS][4];
  load_own(output, $output, V);
  UNROLLED(d, VS)
    UNROLLED(i, 8)
      mean[i % 2] += $widen((u16)(own_y[d][i % 4] >> i / 4 * 16)) *
                     $widen((u16)(output[d][i % 4] >> i / 4 * 16));
  UNROLLED(r, 2) {
    mean[r] = row_sum(mean[r]);
    const idx query = own0 + line + 8 * r, at = matrix * queries + min(query, queries - 1);
    top[r] = $tops[at];
    total[r] = 1 / $totals[at];
    if (query < queries && pair == 0) $means[at] = mean[r];
  }
}

const idx last = $skips && PASS != KEYS ? min(others, block0 + ROWS) : others;
for (idx start = $skips && PASS == KEYS ? block0 : 0; start < last; start += ROWS) {
  BARRIER();
  fetch(x_tile, XP, $other_x, W, start);
  fetch(y_tile, YP, $other_y, V, start);
  if (PASS == KEYS && THREAD < ROWS) {
    const idx at = matrix * queries + min(start + THREAD, queries - 1);
    by_query[THREAD] = $tops[at];
    by_query[ROWS + THREAD] = 1 / $totals[at];
    by_query[2 * ROWS + THREAD] = $means[at];
  }
  BARRIER();
#pragma unroll 1
  for (u32 chunk = 0; chunk < ROWS; chunk += CHUNK) {
    f32 scores[TILES][4], pulled[TILES][4];
    products(scores, own_x, x_tile, XP, chunk);
    if (PASS != OUTPUT) products(pulled, own_y, y_tile, YP, chunk);
    UNROLLED(j, TILES)
      UNROLLED(i, 4) {
        const u32 column = chunk + 8 * j + pair + i % 2;
        const idx own = own0 + line + i / 2 * 8, query = PASS == KEYS ? start + column : own,
                  key = PASS == KEYS ? own : start + column;
        const bool exists = query < queries && key < keys,
                   is_seen = exists && (!$is_causal || key <= query) && $is_seen;
        const f32 score = is_seen ? fma(scores[j][i], scale, $bias) : exists ? masked : absent;
        scores[j][i] = score;
        if (PASS == OUTPUT) continue;
        scores[j][i] = PASS == KEYS ? __expf(score - by_query[column]) * by_query[ROWS + column]
                                    : __expf(score - top[i / 2]) * total[i / 2];
        pulled[j][i] =
            is_seen ? scores[j][i] * (pulled[j][i] -
                                      (PASS == KEYS ? by_query[2 * ROWS + column] : mean[i / 2]))
                    : 0;
      }
    if (PASS == OUTPUT)
      UNROLLED(r, 2) {
        f32 most = top[r];
        UNROLLED(j, TILES) most = fmax(most, fmax(scores[j][2 * r], scores[j][2 * r + 1]));
        most = row_max(most);
        const f32 shrink = __expf(top[r] - most);
        top[r] = most;
        total[r] *= shrink;
        UNROLLED(j, 2 * VS)
          UNROLLED(i, 2) y_sums[j][2 * r + i] *= shrink;
        UNROLLED(j, TILES)
          UNROLLED(i, 2) total[r] += scores[j][2 * r + i] = __expf(scores[j][2 * r + i] - most);
      }
    if (PASS != QUERIES) WEIGH(y_sums, scores, y_tile, YP);
    if (PASS != OUTPUT) WEIGH(x_sums, pulled, x_tile, XP);
  }
}

if (PASS == OUTPUT)
  UNROLLED(r, 2) {
    total[r] = row_sum(total[r]);
    const idx query = own0 + line + 8 * r;
    if (query < queries && pair == 0) {
      $tops[matrix * queries + query] = top[r];
      $totals[matrix * queries + query] = total[r];
    }
    total[r] = 1 / total[r];
  }
if (PASS != QUERIES)
  store($y_result, V, y_sums, PASS == OUTPUT ? total[0] : 1, PASS == OUTPUT ? total[1] : 1);
if (PASS != OUTPUT) store($x_result, W, x_sums, scale, scale);
#undef WEIGH
