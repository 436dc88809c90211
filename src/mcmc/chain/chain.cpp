#include "mcmc/chain/chain.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "backends/cpu/isa/scalar_math.h"
#include "core/text.h"
#include "mcmc/chain/correlations.inc.h"
#include "mcmc/chain/factors.inc.h"
#include "mcmc/chain/memory.inc.h"
#include "mcmc/chain/scale.inc.h"
#include "mcmc/chain/start.inc.h"
#include "mcmc/chain/state.inc.h"
#include "mcmc/chain/trajectory.inc.h"
#include "mcmc/chain/warmup.inc.h"

namespace tindra::mcmc::chain {
namespace {

using std::exp, std::fabs, std::log, std::sqrt;

// The dialect, for a block of one thread.
#define DEVICE static inline
#define CALLED static
#define ROLLED
#define UNHOISTED(x) (x)
constexpr bool kLacksRegisters = false;
#define GLOBAL
#define LOCAL
#define THREAD 0
#define THREADS 1
#define BARRIER() static_cast<void>(0)

template <class real>
struct OnHost {
  static real cospi(real x) { return std::cos(std::numbers::pi_v<real> * x); }
  // Those of the library are calls, for the sake of NaN, which never gets here.
  static real fmin(real a, real b) { return std::min(a, b); }
  static real fmax(real a, real b) { return std::max(a, b); }
  static u64 philox(u64 key, u64 counter) { return cpu::philox(key, counter); }
  static void sum_across(real* /*shared*/, real* /*values*/, int /*count*/) {}

  // NOLINTBEGIN(modernize-*,readability-implicit-bool-conversion,bugprone-macro-parentheses)
  // clang-format off
#include "mcmc/chain/memory.inc"
#include "mcmc/chain/factors.inc"
#include "mcmc/chain/scale.inc"
#include "mcmc/chain/correlations.inc"
#include "mcmc/chain/start.inc"
#include "mcmc/chain/warmup.inc"
#include "mcmc/chain/trajectory.inc"
  // clang-format on
  // NOLINTEND(modernize-*,readability-implicit-bool-conversion,bugprone-macro-parentheses)

  static Chain open(const Place& place) {
    return {*place.form,
            *place.settings,
            *place.counts,
            *static_cast<const Numbers*>(place.memory),
            place.schedule,
            static_cast<real*>(place.memory),
            static_cast<real*>(place.rows),
            static_cast<real*>(place.position)};
  }

  static void close(const Chain& c, const Place& place) {
    *place.counts = c.counts;
    *static_cast<Numbers*>(place.memory) = c.numbers;
  }

  static i64 memory_size(const Form& form) {
    const Chain c{.form = form};
    return records_offset(&c) + i64{2} * form.span * most_records(form.span);
  }

  static void start(const Place& place, u64 seed, i64 number, const Tuning& tuning) {
    Chain c = open(place);
    c.counts = {.key = philox(seed, number)};
    c.numbers.step_size = static_cast<real>(tuning.step_size);
    std::ranges::copy(tuning.position, vector_at(&c, kGiven));
    std::ranges::copy(tuning.scale, c.form.is_dense ? matrix_of(&c) : diagonal_of(&c));
    const i64 n = c.form.dimension;
    for (i64 i = 0; c.form.is_dense && i < n * n; ++i)
      matrix_of(&c)[n * n + i] = matrix_of(&c)[i % n * n + i / n];
    choose_start(&c);
    close(c, place);
  }

  static bool step(const Place& place, const Evaluation& evaluation) {
    Chain c = open(place);
    if (is_idle(&c.counts, &c.settings)) return false;
    c.lp = *static_cast<const real*>(evaluation.lp);
    c.gradient = static_cast<const real*>(evaluation.gradient);
    c.values = static_cast<const real*>(evaluation.values);
    advance(&c);
    close(c, place);
    return !is_idle(&c.counts, &c.settings);
  }

  static bool is_diagonal(const Chain* c) { return IS_DIAGONAL; }

  static std::vector<double> scale(const Chain& c) {
    const i64 n = c.form.dimension;
    if (is_diagonal(&c)) return {diagonal_of(&c), diagonal_of(&c) + n};
    if (has_matrix(&c)) return {matrix_of(&c), matrix_of(&c) + n * n};
    std::vector<real> columns(n * n), unit(n);
    for (i64 j = 0; j < n; unit[j++] = 0) {
      unit[j] = 1;
      apply_scale(&c, false, unit.data(), &columns[j * n]);
    }
    return {columns.begin(), columns.end()};
  }

  static Tuning tuning(const Place& place, bool with_scale) {
    const Chain c = open(place);
    const bool has_started = c.counts.phase >= kSearching && c.counts.phase != kNoStart;
    const real* position = has_started ? point_at(&c, c.counts.current) : c.position;
    return {{position, position + c.form.dimension},
            with_scale ? scale(c) : std::vector<double>(),
            c.numbers.step_size};
  }

  static constexpr Machine kMachine{memory_size, start, step, tuning};
};

}  // namespace

const Machine& machine(DType dtype) {
  return dtype == DType::Float32 ? OnHost<float>::kMachine : OnHost<double>::kMachine;
}

std::string source() {
  return cat(state_inc::kText, memory_inc::kText, factors_inc::kText, scale_inc::kText,
             correlations_inc::kText, start_inc::kText, warmup_inc::kText, trajectory_inc::kText);
}

}  // namespace tindra::mcmc::chain
