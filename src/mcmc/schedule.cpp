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

}  // namespace

std::vector<u8> warmup_schedule(i64 warmup, const Form& form, bool adapts_mass) {
  std::vector<u8> schedule(warmup);
  if (!adapts_mass || warmup < kLeastWarmupForMass) return schedule;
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
  return schedule;
}

}  // namespace tindra::mcmc
