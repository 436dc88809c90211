// When, in warm-up, the mass matrix is estimated, and from which draws.
#include "mcmc/chains.h"

#include <algorithm>

namespace tindra::mcmc {
namespace {

using namespace chain;

// Windows that double, from `first` to `last`. One takes in the next if that would not fit.
void doubling_windows(std::vector<u8>& schedule, i64 first, i64 last, i64 length) {
  for (i64 start = first; start < last; length *= 2) {
    const i64 end = start + 3 * length > last ? last : start + length;
    std::fill(schedule.begin() + start, schedule.begin() + end, kCollect);
    schedule[end - 1] |= kSwitch | kUpdate | kRestart;
    start = end;
  }
}

// Gradients make a few draws enough for a diagonal, so it is renewed at every iteration, from
// windows that overlap: short ones while the chain is still finding the posterior, then long ones.
void sliding_windows(std::vector<u8>& schedule) {
  const i64 warmup = std::ssize(schedule), early = warmup * 3 / 10, last = warmup * 85 / 100;
  for (i64 i = 0, filled = 0; i < last; ++i) {
    const i64 length = i < early ? 10 : 80;
    schedule[i] = kCollect | (i >= 2 ? kUpdate : 0) | (i == 2 ? kRestart : 0);
    if (++filled >= length && i + length < last) {
      schedule[i] |= kSwitch;
      filled = 0;
    }
  }
}

constexpr i64 kFirstRecorded = 5;
i64 last_recorded(i64 warmup) { return std::min(warmup * 8 / 10, warmup - 10); }
i64 first_window(i64 span) { return span * 3 / 2 + 8; }

// The first is soon over, since trajectories may be a thousand times too long until then. Each
// window improves a basis, so a matrix of low rank gets more of them.
void choosing_windows(std::vector<u8>& schedule, const Form& form) {
  const i64 last = last_recorded(std::ssize(schedule));
  const i64 tenths = form.span < form.dimension ? 14 : 20;
  for (i64 start = kFirstRecorded, length = first_window(form.span); start + length <= last;) {
    const i64 next = length * tenths / 10;
    const i64 end = start + length + next > last ? last : start + length;
    const i64 count = std::min<i64>(end - start, most_records(form.span));
    for (i64 i = 0; i < count; ++i) schedule[end - 1 - i * (end - start) / count] |= kRecord;
    schedule[end - 1] |= kChoose;
    start = end;
    length = next;
  }
}

void adapt_mass(std::vector<u8>& schedule, const Form& form) {
  const i64 warmup = std::ssize(schedule);
  // The step size needs these after the last window.
  const i64 latest = warmup - 10;
  if (form.uses_gradients && !form.is_dense) {
    sliding_windows(schedule);
  } else if (form.uses_gradients) {
    doubling_windows(schedule, 0, std::min(warmup * 85 / 100, latest), 8);
  } else if (warmup >= 150) {
    doubling_windows(schedule, 75, warmup - 50, 25);  // Stan's.
  } else {
    doubling_windows(schedule, warmup * 15 / 100, std::min(warmup * 9 / 10, latest), warmup);
  }
  if (form.span > 0) choosing_windows(schedule, form);
}

}  // namespace

bool can_choose_mass(i64 warmup, i64 span) {
  return kFirstRecorded + first_window(span) <= last_recorded(warmup);
}

std::vector<u8> warmup_schedule(i64 warmup, const Form& form, bool adapts_mass) {
  std::vector<u8> schedule(warmup);
  if (warmup < kLeastWarmupForMass) return schedule;
  if (adapts_mass) adapt_mass(schedule, form);
  for (i64 i = kInspected - 1; i < warmup / 2; i += kInspected) schedule[i] |= kInspect;
  // A short warm-up needs dual averaging's speed to the end.
  for (i64 i = std::max<i64>(warmup * 3 / 10, 100); warmup >= 150 && i < warmup; ++i)
    schedule[i] |= kSettled;
  return schedule;
}

}  // namespace tindra::mcmc
