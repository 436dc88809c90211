#include "mcmc/chains.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "array/contexts.h"
#include "core/text.h"
#include "core/vectors.h"
#include "mcmc/costs.h"
#include "mcmc/starts.h"

namespace tindra::mcmc {
namespace {

constexpr int64_t kMostChains = 1 << 20, kMostIterations = INT32_MAX - 1;
// Counts of steps are stored as floats.
constexpr int64_t kMostDepth = 24;
// A dense matrix is estimated by one thread or one block, in cubic time.
constexpr int64_t kMostDense = 2048;
// Where the form is left open. The rank is a multiple of 4.
constexpr int64_t kMostChosenDense = 128, kMostChosenRank = 16;

void require_range(std::string_view name, int64_t value, int64_t least, int64_t most) {
  if (value < least || value > most)
    fail("sample: received ", name, "=", value, ", expected from ", least, " to ", most);
}

void check_length(int64_t warmup, int64_t draws, int64_t thin) {
  require_range("warmup", warmup, 0, kMostIterations);
  require_range("draws", draws, 0, kMostIterations);
  require_range("thin", thin, 1, kMostIterations);
  if (warmup + draws * thin > kMostIterations)
    fail("sample: warmup + draws * thin is ", warmup + draws * thin, ", expected at most ",
         kMostIterations);
}

void require_memory(std::string_view what, double bytes, std::string_view advice) {
  const auto limit = static_cast<double>(host_context().allocator().limit());
  if (bytes > limit)
    fail<MemoryError>("sample: ", what, " need ", format_bytes(bytes), " of the host's ",
                      format_bytes(limit), "; ", advice);
}

chain::Form form_of(const Model& model, const Options& options) {
  const bool is_dense = asks_for_matrix(model, options);
  if (is_dense && model.dimension > kMostDense) {
    fail("sample: a dense mass matrix is for at most ", kMostDense,
         " free elements, and the parameters have ", model.dimension);
  }
  const bool uses_gradients =
      options.method != Method::Metropolis && options.estimator != Estimator::Draws;
  const bool chooses = !options.mass && !options.inverse_mass && uses_gradients &&
                       options.adapt_step_size && options.warmup >= kLeastWarmupForMass &&
                       model.dimension > 1 && model.dimension <= kMostDense;
  const bool is_small =
      model.dimension <= kMostChosenDense && can_choose_mass(options.warmup, model.dimension);
  const int64_t span = is_small ? model.dimension : std::min(model.dimension, kMostChosenRank);
  return {static_cast<int>(model.dimension),
          static_cast<int>(model.values),
          static_cast<int>(options.method),
          is_dense,
          uses_gradients,
          options.method == Method::Nuts ? static_cast<int>(options.max_depth) : 0,
          chooses && can_choose_mass(options.warmup, span) ? static_cast<int>(span) : 0,
          options.method != Method::Metropolis && options.step_size.empty() &&
              options.adapt_step_size && options.warmup >= kLeastWarmupForMass};
}

chain::Settings settings_of(const Model& model, const Options& options, const chain::Form& form) {
  constexpr double kMultiplyAddsInMicrosecond = 3000, kOfEachElement = 20;
  const double model_cost = cpu_costs(model.function.graph, 1, 1).whole;
  return {
      .warmup = static_cast<int>(options.warmup),
      .thin = static_cast<int>(options.thin),
      .draws = static_cast<int>(options.draws),
      .steps = static_cast<int>(options.steps.value_or(1)),
      .searches_first = options.step_size.empty(),
      .adapts_step = options.adapt_step_size,
      .adapts_scale = !options.inverse_mass,
      .guesses_scale = form.uses_gradients && !options.inverse_mass && options.step_size.empty() &&
                       options.warmup >= kLeastWarmupForMass,
      .chooses_target = options.method == Method::Nuts && !options.target_acceptance,
      .shallow = form.span > 0 ? static_cast<int>(std::min<int64_t>(options.warmup / 10, 100)) : 0,
      .target = static_cast<float>(
          options.target_acceptance.value_or(options.method == Method::Metropolis ? 0.234 : 0.8)),
      .jitter =
          static_cast<float>(options.jitter.value_or(options.method == Method::Hmc ? 0.2 : 0)),
      .step_cost = static_cast<float>(kMultiplyAddsInMicrosecond * model_cost +
                                      kOfEachElement * form.dimension)};
}

}  // namespace

void check_options(const Options& o) {
  require_range("chains", o.chains, 1, kMostChains);
  check_length(o.warmup, o.draws, o.thin);
  require_range("max_depth", o.max_depth, 1, kMostDepth);
  if (!is_floating(o.dtype) || is_complex(o.dtype))
    fail<TypeError>("sample: received dtype ", o.dtype, ", expected float32 or float64");
  if (o.method == Method::Hmc && !o.steps)
    fail("sample: HMC needs `steps`, the number of leapfrog steps in an iteration");
  if (o.method != Method::Hmc && o.steps) fail("sample: received `steps`, which only HMC takes");
  require_range("steps", o.steps.value_or(1), 1, 1 << kMostDepth);
  if (o.method == Method::Metropolis && o.estimator == Estimator::Gradients)
    fail("sample: Metropolis computes no gradients, so its estimator must be the draws");
  if (const double target = o.target_acceptance.value_or(0.5); !(target > 0 && target < 1))
    fail("sample: received target_acceptance=", target, ", expected one between 0 and 1");
  if (const double jitter = o.jitter.value_or(0); !(jitter >= 0 && jitter < 1))
    fail("sample: received jitter=", jitter, ", expected at least 0 and less than 1");
  if (o.step_size.size() > 1 && std::ssize(o.step_size) != o.chains)
    fail("sample: received ", o.step_size.size(), " step sizes, expected one, or one for each of ",
         o.chains, " chains");
  for (const double step : o.step_size) {
    if (!(step > 0 && std::isfinite(step)))
      fail("sample: received step_size=", step, ", expected a positive number");
  }
}

Chains::Chains(const Model& model, const Options& options)
    : dtype(model.dtype),
      form(form_of(model, options)),
      settings(settings_of(model, options, form)),
      schedule(warmup_schedule(options.warmup, form, !options.inverse_mass)),
      counts(options.chains),
      memory_bytes(round_up(chain::machine(dtype).memory_size(form) * float_bytes(), 128)) {
  require_memory(
      "the chains", static_cast<double>(memory_bytes) * static_cast<double>(size()),
      form.is_dense || form.span > 0 ? "use fewer, or a diagonal mass matrix" : "use fewer");
  make_rows();
  const Starts starts(model, options);
  memory.resize(memory_bytes * size());
  positions.resize(form.dimension * float_bytes() * size());
  for (int64_t i = 0; i < size(); ++i)
    chain::machine(dtype).start(place(i), options.seed, i, starts.of(i));
}

Chains::Chains(const Chains& earlier, int64_t draws) : Chains(earlier) {
  // Stopping cut the chains to the shortest, but none can give back the draws that it has.
  for (const chain::Counts& each : counts) draws = std::max<int64_t>(draws, each.kept);
  check_length(settings.warmup, draws, settings.thin);
  settings.draws = static_cast<int>(draws);
  copy_rows(earlier, 0);
}

Chains::Chains(const Chains& all, int64_t first, int64_t count)
    : dtype(all.dtype),
      form(all.form),
      settings(all.settings),
      schedule(all.schedule),
      counts(part(all.counts, first, count)),
      memory_bytes(all.memory_bytes),
      memory(part(all.memory, first * memory_bytes, count * memory_bytes)) {
  const int64_t each = form.dimension * float_bytes();
  positions = part(all.positions, first * each, count * each);
  copy_rows(all, first);
}

void Chains::copy_rows(const Chains& from, int64_t first) {
  make_rows();
  const int64_t row = row_size() * float_bytes();
  for (int64_t i = 0; i < size(); ++i) {
    std::memcpy(place(i).rows,
                from.rows->address().pointer() + (first + i) * from.settings.draws * row,
                counts[i].kept * row);
  }
}

void Chains::make_rows() {
  const auto lock = lock_engine();
  const double bytes = static_cast<double>(size() * settings.draws) *
                       static_cast<double>(row_size() * float_bytes());
  require_memory("the draws", bytes, "keep fewer, with `thin`");
  rows = std::make_shared<runtime::Storage>(host_context(), static_cast<int64_t>(bytes));
}

int64_t Chains::kept() const { return std::ranges::min(counts, {}, &chain::Counts::kept).kept; }

bool Chains::are_over() const {
  return std::ranges::any_of(counts,
                             [](const chain::Counts& c) { return c.phase >= chain::kNoStart; }) ||
         std::ranges::all_of(counts,
                             [&](const chain::Counts& c) { return chain::is_idle(&c, &settings); });
}

chain::Place Chains::place(int64_t number) {
  return {&form,
          &settings,
          schedule.data(),
          &counts[number],
          &memory[number * memory_bytes],
          &positions[number * form.dimension * float_bytes()],
          rows->address().pointer() + number * settings.draws * row_size() * float_bytes()};
}

chain::Tuning Chains::tuning(int64_t number, bool with_scale) const {
  return chain::machine(dtype).tuning(const_cast<Chains*>(this)->place(number), with_scale);
}

bool Chains::are_diagonal() const {
  return !form.is_dense && std::ranges::max(counts, {}, &chain::Counts::rank).rank == 0;
}

}  // namespace tindra::mcmc
