// The kernels around a sweep that several blocks share. routes.h describes their buffers.

//: kPrepareRow
const u64 row = block;
$list_steps;
if (THREAD == 0) $lives[row] = live;
for (u32 i = THREAD; i < steps + 3; i += $threads) {
  $routes[row * (steps + 3) + i] = i - 1 < live ? order[$backward ? live - i : i - 1] : steps;
}
for (u32 i = THREAD; i < $vector_width; i += $threads) $vectors[row * $vector_width + i] = 0;
for (u32 unit = THREAD; unit < H; unit += $threads) {
  $start;
}

//: kPrepareControl
GLOBAL u32* control = $control;
const u32 batch = $batch, bands = (batch + $band - 1) / $band;
for (u32 i = THREAD; i < $counters; i += $threads) control[i] = 0;
for (u32 band = THREAD; band < bands; band += $threads) {
  u32 most = 0;
  for (u32 row = band * $band; row < min(batch, (band + 1) * $band); ++row)
    most = max(most, $lives[row]);
  control[$counters + 1 + band] = most;
}
BARRIER();
if (THREAD == 0) {
  u32 most = 0;
  for (u32 band = 0; band < bands; ++band) most = max(most, control[$counters + 1 + band]);
  control[$counters] = most;
}

//: kFinishRow
const u64 row = block;
const u32 live = $lives[row];
$find_list;
for (u32 unit = THREAD; unit < H; unit += $threads) {
  $finish;
}
$fill;
