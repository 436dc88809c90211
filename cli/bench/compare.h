// What got slower between two reports, beyond the noise. docs/reference/bench.md gives the rules.
#pragma once

#include "bench/report.h"

namespace tindra::cli::bench {

enum class Verdict : std::uint8_t {
  Same,
  Faster,
  Slower,
  Unclear,    // It may be slower, but the noise is too great to tell.
  Moved,      // A phase is slower, but others make up for it.
  ColdCache,  // Not judged, as only the later run had to compile.
  New,
  Gone,
};

struct Timing {
  std::string name;
  double before = 0, after = 0;  // The fastest samples.
  double limit = 0;              // The least difference that counts, in seconds.
  Verdict verdict = Verdict::Same;
};

struct Difference {
  std::string name;
  Json before, after;
};

struct Comparison {
  std::vector<Timing> phases;   // Those of start-up, then "start_up" for their sum, then "step".
  std::vector<Timing> kernels;  // Those that may explain a slower step, the likeliest first.
  std::vector<Difference> environment, other;
  std::vector<std::string> notes;

  [[nodiscard]] bool is_regression() const;
  // Whether none was found, but the noise may hide one.
  [[nodiscard]] bool is_inconclusive() const;
};

// `tolerance` is the share by which a step may slow. Throws ValueError if the reports are not of
// the same work.
Comparison compare(const Report& before, const Report& after, double tolerance);

Json to_json(const Comparison& comparison);
std::string to_text(const Comparison& comparison);

}  // namespace tindra::cli::bench
