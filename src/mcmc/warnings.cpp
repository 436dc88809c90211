// Reasons to distrust a run's draws, each with advice.
#include "mcmc/fit.h"

#include "array/contexts.h"
#include "core/format.h"
#include "core/thread_pool.h"
#include "core/vectors.h"
#include "mcmc/diagnose.h"
#include "mcmc/probe.h"

namespace tindra::mcmc {
namespace {

class Inspector {
 public:
  Inspector(const Model& model, const Chains& chains)
      : model_(model), chains_(chains), kept_(chains.kept()) {}

  std::vector<std::string> run(FunctionRef<bool()> goes_on) {
    if (!chains_.are_over()) {
      add("the run was stopped with ", kept_, " of ", chains_.settings.draws,
          " draws in each chain", kept_ == 0 ? ", during warm-up" : "",
          "; resume() goes on with it");
    }
    if (kept_ == 0) return warnings_;
    measure_ranges();
    look_for_stuck_chains();
    if (model_.dtype == DType::Float32) measure_rounding();
    count_bad_trajectories();
    if (chains_.form.method != chain::kMetropolis) measure_energy_mixing();
    measure_mixing(goes_on);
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

  void measure_ranges() {
    for (int64_t number = 0; number < chains_.size(); ++number) {
      for (int64_t draw = 0; draw < kept_; ++draw) {
        for (int64_t i = 0; i < model_.values; ++i) {
          const double size = std::abs(at(number, draw, i));
          largest_[i] = std::max(largest_[i], size);
          if (size > 0) smallest_[i] = std::min(smallest_[i], size);
        }
      }
    }
  }

  // Such draws have no spread, so every estimate of their error is 0.
  void look_for_stuck_chains() {
    constexpr int64_t kEnoughDraws = 100;
    for (int64_t number = 0; kept_ >= kEnoughDraws && number < chains_.size(); ++number) {
      int64_t first = 0;
      for (const auto& [name, constraint] : model_.parameters) {
        int64_t moving = 0;
        for (const int64_t last = first + element_count(constraint.shape()); first < last;
             ++first) {
          int64_t draw = 1;
          while (draw < kept_ && at(number, draw, first) == at(number, 0, first)) ++draw;
          moving += draw < kept_;
        }
        if (moving >= constraint.free_size()) continue;
        return add("chain ", number, " never moved ",
                   constraint.free_size() > 1 ? "some elements of '" : "'", name,
                   "', so the draws and their errors mean nothing. The step may be too long to be "
                   "accepted, or too short for ",
                   model_.dtype, " to hold: let warm-up adapt it, ",
                   model_.dtype == DType::Float32 ? "sample in float64, " : "",
                   "or rescale the parameter");
      }
    }
  }

  // Over a small fraction of the posterior's width a density is a parabola, so its third
  // differences are all rounding error, of 20 times the variance.
  void measure_rounding() {
    constexpr int kPoints = 24;
    const auto lock = lock_engine();
    Probe probe(model_);
    const chain::Tuning tuning = chains_.tuning(0, true);
    const int64_t n = model_.dimension;
    std::vector<double> position = tuning.position, lps, errors;
    for (int point = 0; point < kPoints; ++point) {
      lps.push_back(probe.move_to(position));
      // A dense scale's first column is as wide as the posterior is that way.
      const double length = 0.01 / (std::ssize(tuning.scale) > n ? 1 : std::sqrt(n));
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
      add("float32 rounds the log density by about ", formatted("{:.1g}", error),
          ", which distorts the posterior. Sample in float64");
    }
  }

  void count_bad_trajectories() {
    int64_t iterations = 0, divergences = 0, undefined = 0, saturations = 0;
    for (const chain::Counts& counts : chains_.counts) {
      iterations += counts.iteration - chains_.settings.warmup;
      divergences += counts.divergences;
      undefined += counts.undefined;
      saturations += counts.saturations;
    }
    if (2 * undefined > divergences) {
      add(divergences, " of ", iterations, " iterations after warm-up diverged, ", undefined,
          " of them where the log density or its gradient is not finite, "
          "and the draws leave that region out. Declare the parameter's constraint, and keep both "
          "branches of every `where` finite");
    } else if (divergences > 0) {
      add(divergences, " of ", iterations,
          " iterations after warm-up diverged, so the draws may miss part of the posterior. ",
          chains_.settings.chooses_target
              ? "Set target_acceptance to 0.99"
              : formatted("Raise target_acceptance from {:.3g}", chains_.settings.target),
          ", or reparameterise, as by non-centring a hierarchy");
    }
    if (saturations * 100 > iterations) {
      add(saturations, " of ", iterations,
          " trees after warm-up reached max_depth=", chains_.form.max_depth,
          " before they turned, which is slow. ",
          !chains_.are_diagonal() ? "Raise it" : "Try a dense mass matrix, raise it",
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
      add("the energy changes slowly (E-BFMI ", formatted("{:.2g}", jumps / spread),
          ", below 0.3), so the tails are poorly explored. Reparameterise, or use lighter-tailed "
          "priors");
    }
  }

  // A proper posterior may lie at any scale, but its chains then agree, and stay clear of overflow.
  void look_for_escapes(const std::vector<Statistics>& all) {
    const double overflowing = model_.dtype == DType::Float32 ? 1e35 : 1e280;
    for (int64_t i = 0; i < std::ssize(all); ++i) {
      const double far = all[i].r_hat > 1.05 || all[i].ess_bulk < 20 ? 1e12 : overflowing;
      const bool collapses = smallest_[i] < (far < overflowing ? largest_[i] : 1) / far;
      if (largest_[i] < far && !collapses) continue;
      return add("the posterior looks improper: ", value_name(model_, i), " reached a size of ",
                 formatted("{:.3g}", largest_[i] < far ? smallest_[i] : largest_[i]),
                 ". Give it a proper prior");
    }
  }

  void measure_mixing(FunctionRef<bool()> goes_on) {
    const int64_t each =
        thread_count() * std::max<int64_t>(2, (1 << 18) / (chains_.size() * kept_));
    std::vector<Statistics> all;
    for (int64_t first = 0; first < model_.values; first += each) {
      if (first > 0 && !goes_on()) {
        add("the check of R-hat and ESS was stopped after ", first, " of ", model_.values,
            " elements; summary() has them all");
        break;
      }
      extend(all,
             summarise(chains_.rows->address().pointer() + first * chains_.float_bytes(),
                       chains_.dtype, chains_.size(), kept_, std::min(each, model_.values - first),
                       chains_.settings.draws * chains_.row_size(), chains_.row_size(), false));
    }
    look_for_escapes(all);
    double r_hat = 0, ess = HUGE_VAL;
    int64_t unmixed = 0, slowest = 0;
    for (int64_t i = 0; i < std::ssize(all); ++i) {
      if (all[i].r_hat > r_hat) std::tie(r_hat, unmixed) = std::pair(all[i].r_hat, i);
      const double own = std::min(all[i].ess_bulk, all[i].ess_tail);
      if (own < ess) std::tie(ess, slowest) = std::pair(own, i);
    }
    // The means of short chains differ by chance.
    const double most = std::max(1.01, 1 + 3 / static_cast<double>(kept_));
    if (r_hat > most) {
      add("the chains disagree: R-hat is ", formatted("{:.4g}", r_hat), " for ",
          value_name(model_, unmixed), ", above ", formatted("{:.3g}", most),
          ". Warm up and draw for longer; if it stays, the posterior may have several "
          "modes");
    }
    const int64_t enough = 100 * std::min<int64_t>(chains_.size(), 4);
    if (ess < static_cast<double>(enough)) {
      add("the chains mix poorly: the effective sample size is ", formatted("{:.3g}", ess), " for ",
          value_name(model_, slowest), ", below ", enough,
          ". Draw more, as with resume(), or reparameterise");
    }
  }

  const Model& model_;
  const Chains& chains_;
  int64_t kept_;
  // Of each element's sizes, zero aside.
  std::vector<double> largest_ = std::vector<double>(model_.values),
                      smallest_ = std::vector<double>(model_.values, HUGE_VAL);
  std::vector<std::string> warnings_;
};

}  // namespace

std::vector<std::string> warnings_of(const Model& model, const Chains& chains,
                                     FunctionRef<bool()> goes_on) {
  return Inspector(model, chains).run(goes_on);
}

}  // namespace tindra::mcmc
