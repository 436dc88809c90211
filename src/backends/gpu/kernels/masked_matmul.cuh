// The chunks of steps that are not all masked, for a product that takes them one after another.

//: kList
// After their numbers comes how many steps they hold.
const u32 steps = $chunks, row = 0;
GLOBAL u32* order = $list;
#define STEP(nth) (nth)
$list_steps;
#undef STEP
if (THREAD == 0) order[2 * steps] = live * $chunk - (mask[steps - 1] ? $padding : 0);

//: kLive
const idx live_steps = $list[2 * $chunks];
// The place of step i of those.
#undef LIVE_AT
#define LIVE_AT(i) ($list[min((idx)(i) / $chunk, $chunks - 1)] * (idx)$chunk + (i) % $chunk)
