#include "mcmc/progress.h"

#include <unistd.h>

#include <cstdio>

#include "core/format.h"

namespace tindra::mcmc {

std::string Progress::text() const {
  constexpr int64_t kWidth = 24;
  const int64_t filled = total > 0 ? done * kWidth / total : kWidth;
  return cat(warming_up ? "warm-up  [" : "sampling [", std::string(filled, '#'),
             std::string(kWidth - filled, '.'), "] ", done, '/', total,
             formatted(", {:.1f} s", seconds),
             divergences > 0 ? cat(", ", divergences, " diverged") : "");
}

Reporter::Reporter(const Reporting& reporting)
    : reporting_(reporting), draws_bar_(reporting.progress.value_or(isatty(STDERR_FILENO) == 1)) {}

Reporter::~Reporter() {
  if (has_drawn_) std::fputc('\n', stderr);
}

bool Reporter::report(const Chains& chains, double seconds) {
  if (seconds < last_ + 0.08 && !chains.are_over()) return true;
  last_ = seconds;
  const chain::Settings& settings = chains.settings;
  Progress progress{
      .total = chains.size() * (settings.warmup + int64_t{settings.draws} * settings.thin),
      .seconds = seconds};
  for (const chain::Counts& counts : chains.counts) {
    progress.done += counts.iteration;
    progress.divergences += counts.divergences;
    progress.warming_up |= counts.iteration < settings.warmup;
  }
  if (draws_bar_) std::fputs(cat('\r', progress.text()).c_str(), stderr);
  has_drawn_ = draws_bar_;
  return !reporting_.monitor || reporting_.monitor(progress);
}

}  // namespace tindra::mcmc
