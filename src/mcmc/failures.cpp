// Why a chain gave up, in the modeller's terms.
#include "mcmc/fit.h"

#include <random>

#include "core/format.h"
#include "core/vectors.h"
#include "mcmc/probe.h"

namespace tindra::mcmc {
namespace {

// Where a parameter lies in a position and in a draw.
struct Span {
  const std::string* name;
  int64_t first, count, first_value, values;
};

std::vector<Span> spans_of(const Model& model) {
  std::vector<Span> spans;
  int64_t first = 0, first_value = 0;
  for (const auto& [name, constraint] : model.parameters) {
    spans.push_back(
        {&name, first, constraint.free_size(), first_value, element_count(constraint.shape())});
    first += spans.back().count;
    first_value += spans.back().values;
  }
  return spans;
}

// Such as "'x' = -1".
std::string describe(const Span& span, const Probe& probe) {
  constexpr int64_t kMostShown = 4;
  std::string text;
  for (int64_t i = 0; i < std::min(span.values, kMostShown); ++i)
    text += cat(i > 0 ? ", " : "", probe.value(span.first_value + i));
  if (span.values != 1) text = cat('[', text, span.values > kMostShown ? ", ...]" : "]");
  return cat('\'', *span.name, "' = ", text);
}

// Whether the density becomes finite when this parameter alone is moved, near or far.
bool is_to_blame(const Span& span, Probe& probe, std::vector<double> position) {
  std::mt19937_64 random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the message must not vary.
  std::uniform_real_distribution<double> unit;
  for (int attempt = 0; attempt < 32; ++attempt) {
    const double reach = std::pow(10, attempt / 4 % 4) * (attempt % 2 == 0 ? 1 : -1);
    const double centre = attempt % 4 < 2 ? 0 : 0.5;
    for (int64_t i = 0; i < span.count; ++i)
      position[span.first + i] = reach * (unit(random) - centre);
    if (std::isfinite(probe.move_to(position))) return true;
  }
  return false;
}

std::string why_no_start(const Model& model, const std::vector<double>& position, int tries,
                         const NamedArrays& initial) {
  Probe probe(model);
  const double lp = probe.move_to(position);
  const std::vector<Span> all = spans_of(model);
  std::vector<Span> suspects;
  for (const Span& span : all) {
    bool is_suspect = !std::isfinite(lp) && is_to_blame(span, probe, position);
    for (int64_t i = 0; std::isfinite(lp) && i < span.count; ++i)
      is_suspect |= !std::isfinite(probe.gradient(span.first + i));
    if (is_suspect) suspects.push_back(span);
  }
  if (suspects.empty()) suspects = all;
  probe.move_to(position);
  constexpr std::size_t kMostNamed = 8;
  const std::string where = join(part(suspects, 0, kMostNamed), " and ",
                                 [&](const Span& span) { return describe(span, probe); });
  const bool were_given =
      std::ranges::all_of(suspects, [&](const Span& span) { return initial.contains(*span.name); });
  return cat(
      tries > 1 ? cat("found no start in ", tries, " tries. At the last,") : "cannot start:",
      std::isfinite(lp) ? " the gradient is not finite for "
                        : cat(" the log density is ", lp, " with "),
      where, ". ",
      were_given ? "Give other initial values" : "Look for NaN in the data, give initial values",
      ", or declare a constraint that keeps the parameter where the density is defined");
}

}  // namespace

void refuse_failed_chains(const Model& model, const Chains& chains, const NamedArrays& initial) {
  for (int64_t i = 0; i < chains.size(); ++i) {
    const chain::Counts& counts = chains.counts[i];
    if (counts.phase < chain::kNoStart) continue;
    if (counts.phase == chain::kEndlessLoop) throw cpu::EndlessLoop();
    const std::vector<double> position = chains.tuning(i).position;
    if (counts.phase == chain::kNoStart)
      fail("sample: chain ", i, ' ', why_no_start(model, position, counts.tries, initial));
    if (counts.phase == chain::kNoStep) {
      fail("sample: chain ", i,
           " found no step small enough to be accepted. The log density may jump, or be defined "
           "only at its start");
    }
    const int64_t farthest =
        std::ranges::max_element(position, {}, [](double x) { return std::abs(x); }) -
        position.begin();
    for (const Span& span : spans_of(model)) {
      if (farthest >= span.first + span.count) continue;
      fail("sample: the posterior looks improper: in chain ", i, " nothing holds '", *span.name,
           "' back from infinity. Give it a proper prior");
    }
  }
}

}  // namespace tindra::mcmc
