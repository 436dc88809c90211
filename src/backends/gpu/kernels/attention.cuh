// FlashAttention on NVIDIA's tensor cores, whose scores never leave the registers.
//
// A group of four warps owns 64 rows, 16 for each warp, and takes the other side's rows past them,
// 64 at a time. For the output, which uses the online softmax, and for the queries' cotangent it
// owns queries; for the keys' and the values' it owns keys. So each result has one writer and a
// fixed order, where the usual atomic sums would have none. Arrays named x have the queries' width,
// and those named y the values'.
//
// A float32 operand has been split into PARTS planes of bfloat16, and each step's products are
// added up outside the tensor cores.

//: kSplit
$tiles;
const idx at = 4 * ((idx)block * $threads + THREAD);
if (at < $size) {
  f32 floats[4];
  u32 low[3], high[3];
  READ4(f32, floats, $from + at);
  split_any(low, $parts, floats[0], floats[1]);
  split_any(high, $parts, floats[2], floats[3]);
  UNROLLED(p, $parts) *(uint2*)($to + (p * $size + at)) = {low[p], high[p]};
}

//: kPass
enum { OUTPUT, QUERIES, KEYS, PASS = $pass, W = $width, V = $value_width, ROWS = 64 };
enum { PARTS = $parts, PRODUCTS = PARTS * (PARTS + 1) / 2, GROUPS = $groups, STAGES = $stages };
enum { A_DEEP = 1, B_DEEP = 1 };
$tiles;
typedef $T Element;
// In panels, and then in runs.
enum { XP = (W + 63) / 64, YP = (V + 63) / 64, X_SIZE = PARTS * XP * PANEL };
enum { STAGE = X_SIZE + PARTS * YP * PANEL, OWNED = PASS == OUTPUT ? X_SIZE : STAGE };
// What is known of a query. Of a key there is only the draw.
struct __align__(16) Note {
  f32 top, log_total, mean;
  u32 draw;
};
const u32 group = __shfl_sync(~0u, warp / 4, 0), pair = 2 * quad;
const u32 ring = (u32)__cvta_generic_to_shared(shared) / 16,
          owned_x = ring + STAGES * STAGE + group * OWNED, owned_y = owned_x + X_SIZE;
enum { NOTES = STAGES * STAGE + GROUPS * OWNED };
Element* unused = (Element*)shared;

const idx queries = $queries, keys = $keys, heads = $heads, key_heads = $key_heads, index = block;
const idx owned = PASS == KEYS ? keys : queries, others = PASS == KEYS ? queries : keys;
const idx own_heads = PASS == KEYS ? key_heads : heads,
          other_heads = PASS == KEYS ? heads : key_heads;
const idx matrix = $by_blocks, batch = $by_heads, own_head = matrix - batch * own_heads;
const idx key_head = PASS == KEYS ? own_head : $by_sharers;
// Under a causal mask the last queries have the most work, so they start first.
const idx turn = index - matrix * $blocks;
const idx block0 = (PASS == KEYS ? turn : $blocks - 1 - turn) * (GROUPS * ROWS),
          group0 = block0 + group * ROWS, own0 = block0 + warp * 16;
const f32 scale = f32_from_bits($scale), gain = $has_dropout ? f32_from_bits($gain) : 1;
const f32 masked = -0x1p127f, absent = f32_from_bits(0xFF800000u);

// e^x over 2^shift. Subnormal weights are zero, as they are nothing beside the top score's.
const auto exponential = [](f32 x, f32 shift) {
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(fma(x, 1.44269504f, -shift)));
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
const auto own_place = [=](idx row, u32 width) {
  return ((batch * owned + row) * own_heads + own_head) * width;
};

// So many threads copy 64 rows, `left` of which exist, with eight threads to a row.
const auto load = [=](u32 to, const u16* from, idx pitch, idx plane, int width, idx left,
                      int threads) {
  const u32 first = THREAD % threads / 8, run = THREAD % 8;
  from += first * pitch + 8 * run;
  to += in_panel(first, run);
  UNROLLED(i, 8 * ROWS / threads)
    UNROLLED(d, (width + 63) / 64)
      UNROLLED(p, PARTS) {
        copy_run(to + (p * ((width + 63) / 64) + d) * PANEL + i * threads,
                 from + (i * (threads / 8) * pitch + p * plane) + 64 * d,
                 first + i * (threads / 8) < left && 64 * d + 8 * run < width);
      }
};
const auto load_own = [=](u32 to, const u16* from, int width) {
  load(to, from + own_place(group0, width), own_heads * width, $own_rows * width, width,
       owned - min(group0, owned), 128);
};
// `head` is the queries'.
const auto load_others = [=](u32 stage, idx head, idx start) {
  const idx row = (batch * others + start) * other_heads + (PASS == KEYS ? head : key_head);
  load(ring + stage * STAGE, $other_x + row * W, other_heads * W, $other_rows * W, W,
       others - start, 128 * GROUPS);
  load(ring + stage * STAGE + X_SIZE, $other_y + row * V, other_heads * V, $other_rows * V, V,
       others - start, 128 * GROUPS);
  const u32 note = ring + NOTES + stage * ROWS + THREAD;
  if (PASS == KEYS && THREAD < ROWS) {
    copy_run(note, (const Note*)$notes + ((batch * heads + head) * queries + start + THREAD),
             start + THREAD < queries);
  } else if ($has_dropout && THREAD < ROWS) {
    const idx key = min(start + THREAD, keys - 1);
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;"
                 :
                 : "r"(16 * note + 12), "l"(&$key_draw)
                 : "memory");
  }
};

// Tensor cores truncate as they add, so the products of parts leave them after each 32 of the
// depth.
enum { RUN = PARTS > 1 ? 2 : 8 };
// Starts the products of the owned rows with the others. Every pass adds the same parts in the same
// order.
const auto compare = [=](f32* to, u32 own, u32 other, int width) {
  const int part = (width + 63) / 64 * PANEL, quarters = (width + 15) / 16;
  UNROLLED(run, (quarters + RUN - 1) / RUN) {
    f32 later[32];
    begin_products();
    UNROLLED(i, PRODUCTS)
      UNROLLED(j, min((int)RUN, quarters - run * RUN)) {
        const int q = run * RUN + j, p = PASS == KEYS ? b_part(PARTS, i) : a_part(PARTS, i),
                  r = PASS == KEYS ? a_part(PARTS, i) : b_part(PARTS, i);
        multiply_panels(run ? later : to, own + p * part + q / 4 * PANEL,
                        other + r * part + q / 4 * PANEL, q % 4, i + j > 0);
      }
    if (run > 0) {
      commit_products();
      await_products(to);
      await_products(later);
      UNROLLED(i, 32) to[i] += later[i];
    }
  }
};
typedef u32 Weights[PARTS][16];
const auto as_weights = [=](Weights& to, const f32* from) {
  UNROLLED(i, 16) {
    f32 x = from[2 * i], y = from[2 * i + 1];
    UNROLLED(p, PARTS) to[p][i] = take_part(x, y, x, y);
  }
};
// Adds the other rows, weighted. With one part, the caller awaits the products.
const auto weigh = [=](f32 (*sums)[32], const Weights& weights, u32 other, int width) {
  const int panels = (width + 63) / 64;
  UNROLLED(d, panels)
    UNROLLED(half, (PARTS > 1 ? 2 : 1)) {
      f32 run[32];
      begin_products();
      UNROLLED(i, PRODUCTS)
        UNROLLED(j, (PARTS > 1 ? RUN : 4)) {
          const int q = half * RUN + j;
          weigh_panel(PARTS > 1 ? run : sums[d], weights[a_part(PARTS, i)] + 4 * q,
                      other + (b_part(PARTS, i) * panels + d) * PANEL, q, width - 64 * d,
                      PARTS == 1 || i + j > 0);
        }
      commit_products();
      if (PARTS > 1) {
        await_products(run);
        UNROLLED(i, 32) sums[d][i] += run[i];
      }
    }
};
// The mask of a thread's scores against the rows from `start`: bit 8 * i + j is that of element i
// of tile j. The warp reads adjacent keys together, and shares them by votes.
const auto seen_of = [=](idx head, idx start) {
  const auto vote = [=](idx any_query, idx any_key) {
    const idx query = min(any_query, queries - 1), key = min(any_key, keys - 1);
    return __ballot_sync(~0u, $is_seen);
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
const auto store = [=](Element* to, int width, f32 (*sums)[32], f32 factor0, f32 factor1) {
  UNROLLED(j, width / 8)
    UNROLLED(r, 2)
      if (own0 + line + 8 * r < owned) {
        const f32 factor = r ? factor1 : factor0, *two = sums[j / 8] + j % 8 * 4 + 2 * r;
        Element* place = to + own_place(own0 + line + 8 * r, width) + 8 * j + pair;
        if (PARTS > 1) *(float2*)place = {two[0] * factor, two[1] * factor};
        if (PARTS == 1) *(u32*)place = pack(two[0] * factor, two[1] * factor);
      }
};

// A head of the keys goes past each head of the queries that shares it.
const idx first = $skips && PASS == KEYS ? block0 : 0;
const idx last = $skips && PASS != KEYS ? min(others, block0 + GROUPS * ROWS) : others;
idx head = PASS == KEYS ? own_head * $sharers : own_head, start = first;
const idx head_end = first < last ? head + (PASS == KEYS ? $sharers : 1) : head;
if (head < head_end) {
  load_own(owned_x, $own_x, W);
  if (PASS != OUTPUT) load_own(owned_y, $own_y, V);
  load_others(0, head, start);
}

f32 x_sums[XP][32] = {}, y_sums[YP][32] = {}, total[2] = {};
// Of the thread's two rows.
Note own[2];
UNROLLED(r, 2) {
  const idx row = own0 + line + 8 * r, query = min(row, queries - 1), at = matrix * queries + query;
  own[r] = {-0x1.fffffep127f, 0, 0, PASS == KEYS ? 0 : $query_draw};
  if (PASS == QUERIES) {
    UNROLLED(j, (V + 15) / 16)
      if (16 * j + 4 * quad < V) {
        Element g[4], y[4];
        READ4($T, g, $cotangent + own_place(query, V) + 16 * j + 4 * quad);
        READ4($T, y, $output + own_place(query, V) + 16 * j + 4 * quad);
        UNROLLED(e, 4) own[r].mean = fma($widen(g[e]), $widen(y[e]), own[r].mean);
      }
    own[r] = {$tops[at], log2($totals[at]), row_sum(own[r].mean), own[r].draw};
    if (row < queries && pair == 0) ((Note*)$notes)[at] = own[r];
  }
}

#pragma unroll 1
for (u32 stage = 0; head < head_end; stage = (stage + 1) % STAGES) {
  const bool is_last = start + ROWS >= last;
  const idx next_head = head + is_last, next_start = is_last ? first : start + ROWS;
  const u32 seen = $has_mask ? seen_of(head, start) : 0;
  if (PASS == KEYS && $has_dropout && start == first)
    UNROLLED(r, 2) {
      const idx key = min(own0 + line + 8 * r, keys - 1);
      own[r].draw = $key_draw;
    }
  await_copies();
  publish_to_tensor_cores();
  BARRIER();
  const u32 other_x = ring + stage * STAGE, other_y = other_x + X_SIZE;
  const Note* notes = (const Note*)shared + NOTES + stage * ROWS + pair;
  const bool has_work =
      GROUPS == 1 ||
      (group0 < owned && (!$skips || (PASS == KEYS ? start >= group0 : start <= group0)));
  if (STAGES > 1 && next_head < head_end) load_others(1 - stage, next_head, next_start);
  if (has_work) {
    // Element 4 * j + i is of row `line` + i / 2 * 8 and column 8 * j + `pair` + i % 2.
    f32 scores[32], pulled[32];
    compare(scores, owned_x, other_x, W);
    if (PASS != OUTPUT) compare(pulled, owned_y, other_y, V);
    commit_products();
    await_products(scores);
    if (PASS != OUTPUT) await_products(pulled);

    // In most steps every query sees every key.
    const idx query0 = PASS == KEYS ? start : own0, key0 = PASS == KEYS ? own0 : start;
    const bool is_whole = !$has_bias && (!$has_mask || __all_sync(~0u, seen == ~0u)) &&
                          start + ROWS <= others &&
                          (!$is_causal || key0 + (PASS == KEYS ? 16 : ROWS) <= query0 + 1);
    u32 hidden = 0;
    if (is_whole) {
      UNROLLED(e, 32) scores[e] *= scale;
    } else {
      UNROLLED(j, 8)
        UNROLLED(i, 4) {
          const u32 row = line + i / 2 * 8, column = 8 * j + pair + i % 2;
          const idx query = query0 + (PASS == KEYS ? column : row),
                    key = key0 + (PASS == KEYS ? row : column);
          const bool exists = start + column < others,
                     is_seen = exists && (!$has_bias || own0 + row < owned) &&
                               (!$is_causal || key <= query) &&
                               (!$has_mask || seen >> (8 * i + j) & 1);
          f32& score = scores[4 * j + i];
          score = is_seen ? fma(score, scale, $bias) : exists ? masked : absent;
          hidden |= (u32)!is_seen << (4 * j + i);
        }
    }
    if (PASS == OUTPUT)
      UNROLLED(r, 2) {
        f32 most = own[r].top;
        UNROLLED(j, 8) most = fmax(most, fmax(scores[4 * j + 2 * r], scores[4 * j + 2 * r + 1]));
        most = row_max(most);
        const f32 shrink = exponential(own[r].top - most, 0);
        own[r].top = most;
        total[r] *= shrink;
        UNROLLED(j, V / 8)
          UNROLLED(i, 2) y_sums[j / 8][j % 8 * 4 + 2 * r + i] *= shrink;
      }
    UNROLLED(e, 32) {
      const Note &mine = own[e / 2 % 2], theirs = notes[e / 4 * 8 + e % 2];
      const Note& query = PASS == KEYS ? theirs : mine;
      const bool is_kept = !$has_dropout || mine.draw * theirs.draw > $threshold;
      const f32 weight = exponential(scores[e] - query.top, query.log_total);
      if (PASS == OUTPUT) total[e / 2 % 2] += weight;
      if (PASS != OUTPUT) pulled[e] = weight * fma(is_kept ? pulled[e] : 0, gain, -query.mean);
      scores[e] = is_kept ? weight : 0;
    }
    // A query that sees no key has weights, which do not depend on its scores.
    if (PASS != OUTPUT && ($has_mask || $has_bias) && !is_whole)
      UNROLLED(e, 32) pulled[e] = hidden >> e & 1 ? 0 : pulled[e];

    Weights weights, slopes;
    if (PASS != QUERIES) as_weights(weights, scores);
    if (PASS != QUERIES && PARTS > 1) weigh(y_sums, weights, other_y, V);
    if (PASS != OUTPUT) as_weights(slopes, pulled);
    if (PASS != QUERIES && PARTS == 1) weigh(y_sums, weights, other_y, V);
    if (PASS != OUTPUT) weigh(x_sums, slopes, other_x, W);
    if (PASS != QUERIES && PARTS == 1)
      UNROLLED(d, YP) await_products(y_sums[d]);
    if (PASS != OUTPUT && PARTS == 1)
      UNROLLED(d, XP) await_products(x_sums[d]);
  }
  if (STAGES == 1 && next_head < head_end) {
    BARRIER();
    load_others(0, next_head, next_start);
  }
  head = next_head, start = next_start;
}

if (PASS == OUTPUT)
  UNROLLED(r, 2) {
    total[r] = row_sum(total[r]);
    const idx query = own0 + line + 8 * r;
    if (query < queries && pair == 0) {
      $tops[matrix * queries + query] = own[r].top;
      $totals[matrix * queries + query] = total[r];
    }
    total[r] = gain / total[r];
  }
if (PASS != QUERIES)
  store($y_result, V, y_sums, PASS == OUTPUT ? total[0] : gain, PASS == OUTPUT ? total[1] : gain);
if (PASS != OUTPUT) store($x_result, W, x_sums, scale, scale);
