// FlashAttention on NVIDIA's tensor cores, whose scores never leave the registers. A float32 is
// split into PARTS bfloat16s, and each step's products are added up outside the tensor cores.
//
// A block owns 64 rows, 16 for each warp, and takes the other side's rows past them a tile at a
// time. For the output, which uses the online softmax, and for the queries' cotangent it owns
// queries; for the keys' and the values' it owns keys. So each result has one writer and a fixed
// order, where the usual atomic sums would have none. Arrays named x have the queries' width, and
// those named y the values'.

$tiles;

// Of a warp's 16 by 8 tile, a thread has columns `pair`, `pair + 1` of rows `line`, `line + 8`.
enum { OUTPUT, QUERIES, KEYS, PASS = $pass, W = $width, V = $value_width, ROWS = 64 };
enum { WS = (W + 15) / 16, VS = (V + 15) / 16, XP = 16 * WS + 8, YP = 16 * VS + 8 };
enum { PARTS = $parts, IS_WIDE = W + V > 128 || PARTS > 1 };
enum { CHUNK = PASS == OUTPUT ? (PARTS > 1 ? 32 : 64) : IS_WIDE ? 16 : 32, TILES = CHUNK / 8 };

typedef $T Element;
u16* x_tile = (u16*)shared;  // Each has its parts one after another.
u16* y_tile = x_tile + PARTS * ROWS * XP;
f32* by_query = (f32*)(y_tile + PARTS * ROWS * YP);
Element* unused = (Element*)shared;
const idx heads = $heads, queries = $queries, keys = $keys, index = block;
const idx owned = PASS == KEYS ? keys : queries, others = PASS == KEYS ? queries : keys;
const idx matrix = $by_blocks, batch = $by_heads, head = matrix - batch * heads;
const u32 pair = 2 * quad;
// Under a causal mask the last queries have the most work, so they start first.
const idx turn = index - matrix * $blocks;
const idx block0 = (PASS == KEYS ? turn : $blocks - 1 - turn) * ROWS, own0 = block0 + warp * 16;
const f32 scale = f32_from_bits($scale), gain = $has_dropout ? f32_from_bits($gain) : 1;
const f32 masked = -0x1p127f, absent = f32_from_bits(0xFF800000u);

typedef f32 Tile[4];
typedef u32 Fragment[4][PARTS];  // Of a 16 by 16 operand.
// Adds a times b to two tiles side by side.
const auto multiply_add = [=](Tile* to, Fragment& a, Fragment& b) {
  UNROLLED(n, 2) {
    Tile step = {};
    f32* c = PARTS > 1 ? step : to[n];
    UNROLLED(i, PARTS * (PARTS + 1) / 2) {
      const int p = PARTS > 1 ? a_part(PARTS, i) : 0, q = PARTS > 1 ? b_part(PARTS, i) : 0;
      asm("mma.sync.aligned.m16n8k16.row.col.f32.$H.$H.f32 "
          "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
          : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
          : "r"(a[0][p]), "r"(a[1][p]), "r"(a[2][p]), "r"(a[3][p]), "r"(b[2 * n][q]),
            "r"(b[2 * n + 1][q]));
    }
    if (PARTS > 1)
      UNROLLED(i, 4) to[n][i] += step[i];
  }
};
const auto pack = [](f32 high, f32 low) {
  u32 two;
  asm("cvt.rn.$H2.f32 %0, %1, %2;" : "=r"(two) : "f"(high), "f"(low));
  return two;
};
// Subnormal weights are zero, as they are nothing beside the top score's.
const auto exponential = [](f32 x) {
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504f));
  return x;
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
// Where two adjacent elements of an owned row are for word i of fragment d, or null.
const auto own_pair = [=](const Element* from, int width, int d, int i) {
  const idx row = own0 + line + i % 2 * 8;
  const u32 column = 16 * d + i / 2 * 8 + pair;
  return row < owned && column < width ? from + place(row, owned, width) + column : nullptr;
};
// The owned rows, as the left operands of products.
const auto load_own = [=](Fragment* to, const Element* from, int width) {
  UNROLLED(d, (width + 15) / 16)
    UNROLLED(i, 4) {
      const Element* two = own_pair(from, width, d, i);
#if $parts > 1
      split_any(to[d][i], PARTS, two ? two[0] : 0, two ? two[1] : 0);
#else
      to[d][i][0] = two ? *(const u32*)two : 0;
#endif
    }
};
const auto load_others = [=](u16* tile, int pitch, const Element* from, u32 width, idx start) {
  enum { RUN = 16 / sizeof(Element) };
  const u32 runs = (pitch - 8) / RUN;
  UNROLLED(i, runs / 2) {
    const u32 e = i * 128 + THREAD, row = e / runs, column = e % runs * RUN;
    u32x4 run = {0, 0, 0, 0};
    if (start + row < others && column < width)
      run = *(const u32x4*)(from + place(start + row, others, width) + column);
#if $parts > 1
    u32 low[PARTS], high[PARTS];
    split_any(low, PARTS, f32_from_bits(run.x), f32_from_bits(run.y));
    split_any(high, PARTS, f32_from_bits(run.z), f32_from_bits(run.w));
    UNROLLED(p, PARTS)
      *(u64*)(tile + (p * ROWS + row) * pitch + column) = low[p] | (u64)high[p] << 32;
#else
    *(u32x4*)(tile + row * pitch + column) = run;
#endif
  }
};
const auto load_fragment = [](Fragment& b, const u16* from, int pitch, bool transposes) {
  UNROLLED(p, PARTS) {
    const u32 at = __cvta_generic_to_shared(from + p * ROWS * pitch);
    if (transposes) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(b[0][p]), "=r"(b[1][p]), "=r"(b[2][p]), "=r"(b[3][p])
                   : "r"(at)
                   : "memory");
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(b[0][p]), "=r"(b[1][p]), "=r"(b[2][p]), "=r"(b[3][p])
                   : "r"(at)
                   : "memory");
    }
  }
};
// The products of the owned rows with those of a chunk.
const auto products = [=](Tile* to, Fragment* own, const u16* tile, int pitch, u32 chunk) {
  UNROLLED(j, TILES)
    UNROLLED(i, 4) to[j][i] = 0;
  UNROLLED(d, pitch / 16)
    UNROLLED(j, TILES / 2) {
      Fragment b;
      load_fragment(
          b, tile + (chunk + 16 * j + lane % 8 + lane / 16 * 8) * pitch + 16 * d + lane / 8 % 2 * 8,
          pitch, false);
      multiply_add(to + 2 * j, own[d], b);
    }
};
const auto as_parts = [=](u32* parts, const f32* two) {
  if (PARTS == 1) parts[0] = pack(two[1], two[0]);
  if (PARTS > 1) {
    f32 x = two[0], y = two[1];
    UNROLLED(p, PARTS) parts[p] = take_part(x, y, x, y);
  }
};
// Adds the rows of a chunk, weighted. As a lambda, it would be scheduled differently.
#define WEIGH(sums, weights, tile, pitch)                                                    \
  UNROLLED(j, TILES / 2) {                                                                   \
    Fragment a, b;                                                                           \
    UNROLLED(i, 4) as_parts(a[i], weights[2 * j + i / 2] + i % 2 * 2);                       \
    UNROLLED(d, pitch / 16) {                                                                \
      load_fragment(b, tile + (chunk + 16 * j + lane % 16) * pitch + 16 * d + lane / 16 * 8, \
                    pitch, true);                                                            \
      multiply_add(sums + 2 * d, a, b);                                                      \
    }                                                                                        \
  }
// The flags of a thread's scores against the rows from `start`: bit 8 * i + j is that of element i
// of tile j. The warp reads adjacent keys together, and shares them by votes.
const auto flags_of = [=](bool is_mask, idx start) {
  const auto vote = [=](idx any_query, idx any_key) {
    const idx query = min(any_query, queries - 1), key = min(any_key, keys - 1);
    return __ballot_sync(~0u, is_mask ? $is_seen : $is_kept);
  };
  u32 bits = 0;
  if (PASS == KEYS) {
    UNROLLED(i, 32) {
      const u32 votes = vote(start + 2 * i + lane / 16, own0 + lane % 16);
      if (quad == i % 4) bits |= (votes >> line & 0x01010101u) << i / 4;
    }
    return __byte_perm(bits, 0, 0x3120);
  }
  u32 votes[2][2] = {};
  UNROLLED(i, 32) {
    const u32 row = vote(own0 + i / 2, start + i % 2 * 32 + lane);
    if (line == i / 2 % 8) votes[i / 16][i % 2] = row;
  }
  // The product gathers every eighth bit in the top byte.
  UNROLLED(i, 4)
    UNROLLED(h, 2)
      bits |=
          (votes[i / 2][h] >> (pair + i % 2) & 0x01010101u) * 0x01020408u >> 24 << (8 * i + 4 * h);
  return bits;
};
const auto store = [=](Element* to, int width, Tile* sums, f32 factor0, f32 factor1) {
  UNROLLED(j, width / 8)
    UNROLLED(r, 2)
      if (own0 + line + 8 * r < owned) {
        const f32 factor = r ? factor1 : factor0;
        const f32 x = sums[j][2 * r] * factor, y = sums[j][2 * r + 1] * factor;
        Element* two = to + place(own0 + line + 8 * r, owned, width) + 8 * j + pair;
#if $parts > 1
        *(float2*)two = {x, y};
#else
        *(u32*)two = pack(y, x);
#endif
      }
};

Fragment own_x[WS], own_y[VS];
f32 x_sums[2 * WS][4] = {}, y_sums[2 * VS][4] = {};
// Of the two owned queries: the top score, the total or its inverse, the weights' mean cotangent.
f32 top[2] = {-0x1.fffffep127f, -0x1.fffffep127f}, total[2] = {}, mean[2] = {};
load_own(own_x, $own_x, W);
if (PASS != OUTPUT) load_own(own_y, $own_y, V);
if (PASS == QUERIES) {
  UNROLLED(d, VS)
    UNROLLED(i, 4) {
      const Element *g = own_pair($own_y, V, d, i), *y = own_pair($output, V, d, i);
      if (g)
        UNROLLED(e, 2) mean[i % 2] = fma($widen(g[e]), $widen(y[e]), mean[i % 2]);
    }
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
  const u32 seen = $has_mask ? flags_of(true, start) : 0;
  const u32 kept = $has_dropout ? flags_of(false, start) : 0;
  BARRIER();
  load_others(x_tile, XP, $other_x, W, start);
  load_others(y_tile, YP, $other_y, V, start);
  if (PASS == KEYS && THREAD < ROWS) {
    const idx at = matrix * queries + min(start + THREAD, queries - 1);
    by_query[THREAD] = $tops[at];
    by_query[ROWS + THREAD] = 1 / $totals[at];
    by_query[2 * ROWS + THREAD] = $means[at];
  }
  BARRIER();
#pragma unroll 1
  for (u32 chunk = 0; chunk < ROWS && start + chunk < others && own0 < owned; chunk += CHUNK) {
    // Of element i of tile j.
    const auto is_set = [=](u32 flags, int j, int i) {
      return flags >> chunk / 8 >> (8 * i + j) & 1;
    };
    const auto if_kept = [=](f32 x, int j, int i) {
      return !$has_dropout || is_set(kept, j, i) ? x : 0;
    };
    f32 scores[TILES][4], pulled[TILES][4];
    products(scores, own_x, x_tile, XP, chunk);
    if (PASS != OUTPUT) products(pulled, own_y, y_tile, YP, chunk);
    // In most chunks every query sees every key.
    const idx query0 = PASS == KEYS ? start + chunk : own0,
              key0 = PASS == KEYS ? own0 : start + chunk;
    const idx query_end = query0 + (PASS == KEYS ? CHUNK : 16),
              key_end = key0 + (PASS == KEYS ? 16 : CHUNK);
    const bool is_whole = !$has_mask && !$has_bias && (PASS != KEYS || query_end <= queries) &&
                          (PASS == KEYS || key_end <= keys) &&
                          (!$is_causal || key_end <= query0 + 1);
    u32 hidden = 0;
    if (is_whole) {
      UNROLLED(j, TILES)
        UNROLLED(i, 4) scores[j][i] *= scale;
    } else {
      UNROLLED(j, TILES)
        UNROLLED(i, 4) {
          const u32 row = line + i / 2 * 8, column = 8 * j + pair + i % 2;
          const idx query = query0 + (PASS == KEYS ? column : row),
                    key = key0 + (PASS == KEYS ? row : column);
          const bool exists = query < queries && key < keys,
                     is_seen = exists && (!$is_causal || key <= query) &&
                               (!$has_mask || is_set(seen, j, i));
          scores[j][i] = is_seen ? fma(scores[j][i], scale, $bias) : exists ? masked : absent;
          hidden |= (u32)!is_seen << (8 * i + j);
        }
    }
    if (PASS != OUTPUT)
      UNROLLED(j, TILES)
        UNROLLED(i, 4) {
          const f32* of_query = by_query + chunk + 8 * j + pair + i % 2;
          const f32 weight = PASS == KEYS ? exponential(scores[j][i] - of_query[0]) * of_query[ROWS]
                                          : exponential(scores[j][i] - top[i / 2]) * total[i / 2];
          const f32 average = PASS == KEYS ? of_query[2 * ROWS] : mean[i / 2];
          const f32 slope = weight * (if_kept(pulled[j][i], j, i) * gain - average);
          pulled[j][i] = hidden >> (8 * i + j) & 1 ? 0 : slope;
          scores[j][i] = if_kept(weight, j, i);
        }
    if (PASS == OUTPUT)
      UNROLLED(r, 2) {
        f32 most = top[r];
        UNROLLED(j, TILES) most = fmax(most, fmax(scores[j][2 * r], scores[j][2 * r + 1]));
        most = row_max(most);
        const f32 shrink = exponential(top[r] - most);
        top[r] = most;
        total[r] *= shrink;
        UNROLLED(j, 2 * VS)
          UNROLLED(i, 2) y_sums[j][2 * r + i] *= shrink;
        UNROLLED(j, TILES)
          UNROLLED(i, 2) {
            const f32 weight = exponential(scores[j][2 * r + i] - most);
            total[r] += weight;
            scores[j][2 * r + i] = if_kept(weight, j, 2 * r + i);
          }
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
    total[r] = gain / total[r];
  }
if (PASS != QUERIES)
  store($y_result, V, y_sums, PASS == OUTPUT ? total[0] : gain, PASS == OUTPUT ? total[1] : gain);
if (PASS != OUTPUT) store($x_result, W, x_sums, scale, scale);
#undef WEIGH
