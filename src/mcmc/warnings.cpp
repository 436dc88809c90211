#include "mcmc/warnings.h"

#include <array>
#include <cstdio>

#include "array/contexts.h"
#include "core/text.h"
#include "mcmc/diagnose.h"
#include "mcmc/probe.h"

namespace tindra::mcmc {
namespace {

std::string rounded(double x, int digits = 3) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.*g", digits, x);
  return text.data();
}

class Inspector {
 public:
  Inspector(const Model& model, const Chains& chains)
      : model_(model), chains_(chains), kept_(chains.kept()) {}

  std::vector<std::string> run() {
    if (!chains_.are_over()) {
      add("the run was stopped with ", kept_, " of ", chains_.settings.draws,
          " draws in each chain", kept_ == 0 ? ", during warm-up" : "",
          "; resume() goes on with it");
    }
    if (kept_ == 0) return warnings_;
    look_for_escapes();
    if (model_.dtype == DType::Float32) measure_rounding();
    count_bad_trajectories();
    if (chains_.form.method != chain::kMetropolis) measure_energy_mixing();
    measure_mixing();
    return warnings_;
  }

 private:
  template <class... Parts>
  void add(const Parts&... parts) {
    warnings_.push_back(cat(parts...));
  }

  [[nodiscard]] double at(int64_t number, int64_t draw, int64_t column) const {
    return float_at(chains_.rows->address().pointer(), chains_.dtype,
                    (number * chains_.settings.draws + draw) * chains_.row_size() + column);
  }

  // A constraint's exponential overflows long before the chain is far enough out to fail.
  void look_for_escapes() {
    const double far = model_.dtype == DType::Float32 ? 1e15 : 1e30;
    for (int64_t number = 0; number < chains_.size(); ++number) {
      for (int64_t i = 0; i < kept_ * model_.values; ++i) {
        const double value = at(number, i / model_.values, i % model_.values);
        if (std::abs(value) < far) continue;
        return add("the posterior looks improper: ", value_name(model_, i % model_.values),
                   " reached ", rounded(value), ". Give it a proper prior");
      }
    }
  }

  // Over a small fraction of the posterior's width a density is a parabola, so its third
  // differences are all rounding error, of 20 times the variance.
  void measure_rounding() {
    constexpr int kPoints = 24;
    const auto lock = lock_engine();
    Probe probe(model_);
    const chain::Tuning tuning = chains_.tuning(0);
    const int64_t n = model_.dimension;
    std::vector<double> position = tuning.position, lps, errors;
    for (int point = 0; point < kPoints; ++point) {
      lps.push_back(probe.move_to(position));
      // A dense scale's first column is as wide as the posterior is that way.
      const double length = 0.01 / (chains_.form.is_dense ? 1 : std::sqrt(n));
      for (int64_t i = 0; i < n; ++i) position[i] += length * tuning.scale[i];
      if (point >= 3)
        errors.push_back(
            std::abs(lps[point] - 3 * lps[point - 1] + 3 * lps[point - 2] - lps[point - 3]));
    }
    std::erase_if(errors, [](double x) { return !std::isfinite(x); });
    std::ranges::sort(errors);
    // The median ignores a kink. Steps too small to change a large density do not hide its spacing.
    const double error =
        std::max(errors.empty() ? 0 : errors[errors.size() / 2] / 3, std::abs(lps[0]) * 0x1p-25);
    if (error > 0.02) {
      add("float32 rounds the log density by about ", rounded(error, 1),
          ", which distorts the posterior. Sample in float64");
    }
  }

  void count_bad_trajectories() {
    int64_t iterations = 0, divergences = 0, saturations = 0;
    for (const chain::Counts& counts : chains_.counts) {
      iterations += counts.iteration - chains_.settings.warmup;
      divergences += counts.divergences;
      saturations += counts.saturations;
    }
    if (divergences > 0) {
      add(divergences, " of ", iterations,
          " iterations after warm-up diverged, so the draws may miss part of the posterior. Raise "
          "target_acceptance from ",
          rounded(chains_.settings.target), ", or reparameterise, as by non-centring a hierarchy");
    }
    if (saturations * 100 > iterations) {
      add(saturations, " of ", iterations,
          " trees after warm-up reached max_depth=", chains_.form.max_depth,
          " before they turned, which is slow. ",
          chains_.form.is_dense ? "Raise it" : "Try a dense mass matrix, raise it",
          ", or centre and scale the predictors");
    }
  }

  // Betancourt's (2016) fraction of missing information.
  void measure_energy_mixing() {
    if (kept_ < 100) return;
    const int64_t column = model_.values + chain::kEnergy;
    double jumps = 0, spread = 0;
    for (int64_t number = 0; number < chains_.size(); ++number) {
      double mean = 0;
      for (int64_t i = 0; i < kept_; ++i)
        mean += at(number, i, column) / static_cast<double>(kept_);
      for (int64_t i = 1; i < kept_; ++i) {
        jumps += std::pow(at(number, i, column) - at(number, i - 1, column), 2);
        spread += std::pow(at(number, i, column) - mean, 2);
      }
    }
    if (jumps < 0.3 * spread) {
      add("the energy changes slowly (E-BFMI ", rounded(jumps / spread, 2),
          ", below 0.3), so the tails are poorly explored. Reparameterise, or use lighter-tailed "
          "priors");
    }
  }

  void measure_mixing() {
    const std::vector<Statistics> all = summarise(
        chains_.rows->address().pointer(), chains_.dtype, chains_.size(), kept_, model_.values,
        chains_.settings.draws * chains_.row_size(), chains_.row_size(), false);
    double r_hat = 0, ess = HUGE_VAL;
    int64_t unmixed = 0, slowest = 0;
    for (int64_t i = 0; i < std::ssize(all); ++i) {
      if (all[i].r_hat > r_hat) std::tie(r_hat, unmixed) = std::pair(all[i].r_hat, i);
      const double own = std::min(all[i].ess_bulk, all[i].ess_tail);
      if (own < ess) std::tie(ess, slowest) = std::pair(own, i);
    }
    if (r_hat > 1.01) {
      add("the chains disagree: R-hat is ", rounded(r_hat, 4), " for ", value_name(model_, unmixed),
          ", above 1.01. Warm up and draw for longer; if it stays, the posterior may have several "
          "modes");
    }
    const int64_t enough = 100 * std::min<int64_t>(chains_.size(), 4);
    if (ess < static_cast<double>(enough)) {
      add("the chains mix poorly: the effective sample size is ", rounded(ess), " for ",
          value_name(model_, slowest), ", below ", enough,
          ". Draw more, as with resume(), or reparameterise");
    }
  }

  const Model& model_;
  const Chains& chains_;
  int64_t kept_;
  std::vector<std::string> warnings_;
};

}  // namespace

std::vector<std::string> warnings_of(const Model& model, const Chains& chains) {
  return Inspector(model, chains).run();
}

}  // namespace tindra::mcmc
