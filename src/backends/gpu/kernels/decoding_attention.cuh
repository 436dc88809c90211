// Attention of one query to a cache, whose time is that of reading the keys and values. A block
// takes HEADS heads that share theirs, and a part of the keys that are seen (Flash-Decoding).

//: kPart
// A key has LANES threads, each with a run of its width. Each of the LINES such lines takes KEYS
// keys of a tile, and keeps an online softmax of its own.
enum { THREADS = $threads, RUN = $run, LANES = $lanes, HEADS = $heads_at_once, KEYS = $keys_each };
enum { LINES = THREADS / LANES, TILE = LINES * KEYS };
const u32 lane = THREAD % LANES, line = THREAD / LANES, keys = $keys, splits = $splits;
const idx index = block, bundle = $by_splits, split = index - bundle * splits;
const idx first_row = bundle * HEADS, both = $by_heads, first_head = first_row - both * $heads;
const idx batch = $by_queries, query = both - batch * $queries, key_head = $by_group;
const bool has_key = lane * RUN < $width, has_value = lane * RUN < $value_width;
// A step may be negative, so an offset is summed, and wraps, before it is added to an address.
const idx key_start = $key_start + (has_key ? lane * RUN : 0), key_step = $key_step;
const idx value_start = $value_start + (has_value ? lane * RUN : 0), value_step = $value_step;
UNROLLED(j, KEYS) {
  const u32 key = j * LINES + line;
  if (splits == 1 && key < keys) {
    PREFETCH($key_buffer + (key_start + key * key_step));
    PREFETCH($value_buffer + (value_start + key * value_step));
  }
}
$await;

LOCAL u32* ends = (LOCAL u32*)shared;
LOCAL f32* scores = (LOCAL f32*)shared + 4;
LOCAL f32* room = scores + HEADS * TILE;
if (THREAD < HEADS) ends[THREAD] = 0;
BARRIER();
const u32 most = $is_causal ? min(keys, (u32)query + 1) : keys;
f32 q[HEADS * RUN], sums[HEADS * RUN], tops[HEADS], totals[HEADS];
UNROLLED(h, HEADS) {
  const idx head = first_head + h;
  const $Run run = *(GLOBAL const $Run*)($query_start + (has_key ? lane * RUN : 0));
  UNROLLED(c, RUN) q[h * RUN + c] = $element * $scale, sums[h * RUN + c] = 0;
  tops[h] = -0x1.fffffep127f, totals[h] = 0;
  u32 end = 0;
#pragma unroll 4
  for (u32 key = THREAD; key < most; key += THREADS) end = $is_seen ? key + 1 : end;
  if (end > 0) atomic_max(ends + h, end);
}
BARRIER();
// A hidden key has weight only if no score is higher, which takes a bias or a query that sees none.
bool skips = !$has_bias;
u32 end = 0;
UNROLLED(h, HEADS) skips = skips && ends[h] > 0, end = max(end, ends[h]);
if (!skips) end = keys;
const u32 span = (end + splits * TILE - 1) / (splits * TILE) * TILE;
const u32 last = min(end, ((u32)split + 1) * span);

for (u32 first = split * span; first < last; first += TILE) {
  $Run these[KEYS], values[KEYS];
  UNROLLED(j, KEYS) {
    const u32 key = min(first + j * LINES + line, last - 1);
    these[j] = *(GLOBAL const $Run*)($key_buffer + (key_start + key * key_step));
    values[j] = *(GLOBAL const $Run*)($value_buffer + (value_start + key * value_step));
  }
  UNROLLED(j, KEYS) {
    const $Run run = these[j];
    UNROLLED(h, HEADS) {
      f32 product = 0;
      UNROLLED(c, RUN) product = fma(q[h * RUN + c], $element, product);
      room[(h * KEYS + j) * THREADS + THREAD] = has_key ? product : 0;
    }
  }
  BARRIER();
  for (u32 e = THREAD; e < HEADS * TILE; e += THREADS) {
    const idx head = first_head + e / TILE;
    const u32 key = min(first + e % TILE, last - 1);
    f32 score = 0;
    // Each thread starts at another lane, and so in another bank.
    UNROLLED(i, LANES) score += room[e * LANES + (i + e * LANES / 32) % LANES];
    scores[e] = key < most && $is_seen ? score + $bias : $masked;
  }
  BARRIER();
  UNROLLED(h, HEADS) {
    f32 own[KEYS], top = tops[h];
    UNROLLED(j, KEYS) own[j] = scores[h * TILE + j * LINES + line], top = fmax(top, own[j]);
    const f32 decay = exp(tops[h] - top);
    tops[h] = top, totals[h] *= decay;
    UNROLLED(c, RUN) sums[h * RUN + c] *= decay;
    UNROLLED(j, KEYS) {
      const $Run run = values[j];
      const f32 weight = exp(own[j] - top);
      if (first + j * LINES + line >= last) continue;
      totals[h] += weight;
      UNROLLED(c, RUN) sums[h * RUN + c] = fma(weight, $element, sums[h * RUN + c]);
    }
  }
}

// The lines' softmaxes are merged. A part's share is its top, its total, and its weighted values.
BARRIER();
UNROLLED(h, HEADS)
  if (lane == 0) scores[h * TILE + line] = tops[h];
BARRIER();
UNROLLED(h, HEADS) {
  f32 top = tops[h];
#pragma unroll 8
  for (u32 i = 0; i < LINES; ++i) top = fmax(top, scores[h * TILE + i]);
  const f32 decay = exp(tops[h] - top);
  UNROLLED(c, RUN) room[THREAD * RUN + c] = sums[h * RUN + c] * decay;
  if (lane == 0) scores[h * TILE + LINES + line] = totals[h] * decay;
  BARRIER();
  const idx column = THREAD, row = first_row + h, head = first_head + h;
  if (column < $value_width) {
    f32 sum = 0, total = 0;
#pragma unroll 8
    for (u32 i = 0; i < LINES; ++i)
      sum += room[i * LANES * RUN + column], total += scores[h * TILE + LINES + i];
    GLOBAL f32* share = $shares + (row * splits + split) * ($value_width + 2);
    if (splits > 1) {
      share[2 + column] = sum;
      if (column == 0) share[0] = top, share[1] = total;
    } else {
      $store;
    }
  }
  BARRIER();
}

//: kMerge
// A thread for each element of the output.
const idx at = (idx)block * $threads + THREAD, row = $by_width, column = at - row * $value_width;
const idx both = $by_heads, head = row - both * $heads;
const idx batch = $by_queries, query = both - batch * $queries, pitch = $value_width + 2;
if (at < $size) {
  GLOBAL const f32* shares = $shares + row * $splits * pitch;
  f32 top = shares[0], total = 0, sum = 0;
#pragma unroll 8
  for (u32 i = 1; i < $splits; ++i) top = fmax(top, shares[i * pitch]);
#pragma unroll 8
  for (u32 i = 0; i < $splits; ++i) {
    const f32 weight = exp(shares[i * pitch] - top);
    total = fma(weight, shares[i * pitch + 1], total);
    sum = fma(weight, shares[i * pitch + 2 + column], sum);
  }
  $store;
}

//: kStore
{
  $output[row * $value_width + column] = $narrow(sum / total);
  const idx place = (batch * $heads + head) * $queries + query;
  if (column == 0) $tops[place] = top, $totals[place] = total;
}
