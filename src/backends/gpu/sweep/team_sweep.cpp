// Chooses the teams of a sweep, and writes its cell into the team template.
#include <cmath>

#include "backends/gpu/kernels/tiles.h"
#include "backends/gpu/sweep/routes.h"
#include "backends/gpu/sweep/team_sweep.cuh.h"
#include "backends/gpu/sweep/templates.h"
#include "core/vectors.h"

namespace tindra::gpu {
namespace {

constexpr int kTeamThreads = 256, kBandsAtOnce = kTeamThreads / 128;

struct TeamTiling {
  int64_t units = 0;    // Of a block.
  int64_t columns = 0;  // Of one instruction.
  int64_t team = 0, teams = 0, parts = 3;
  int64_t shared_bytes = 0;
  double cycles = HUGE_VAL;  // Of a step, roughly.
};

bool gathers(const Sweep& s) { return s.stages[0].reads == 1; }
int64_t gates_of(const Sweep& s) { return s.stages[0].reads * s.stages[0].gives; }

// The width of instruction that covers `width` with least padding, and then the widest.
int64_t scatter_columns(int64_t width) {
  int64_t best = 128;
  for (int64_t columns = 120; columns >= 48; columns -= 8)
    if (round_up(width, columns) < round_up(width, best)) best = columns;
  return best;
}

TeamTiling tile_teams(const Sweep& s, int64_t blocks, const backend::DeviceProperties& properties) {
  const int64_t gates = gates_of(s), bands = ceil_div(s.batch, kGridRows);
  TeamTiling best;
  // With more units, a thread would lack the registers for its cells.
  for (const int64_t units : {8, 16}) {
    // Two parts have more bits than TF32.
    TeamTiling t{.units = units,
                 .columns = gathers(s) ? gates * units : scatter_columns(s.units),
                 .team = ceil_div(s.units, units),
                 .parts = s.narrow               ? 1
                          : properties.uses_tf32 ? 2
                                                 : 3};
    const int64_t depth = round_up(gathers(s) ? s.units : gates * units, 16);
    const int64_t width = gathers(s) ? t.columns : round_up(s.units, t.columns);
    t.teams = std::min(blocks / t.team, bands);
    t.shared_bytes = 2 * t.parts * depth * width;
    if (t.teams == 0 || t.columns > 128 ||
        t.shared_bytes > properties.shared_bytes + properties.more_shared_bytes)
      continue;
    const int64_t each = ceil_div(bands, t.teams), together = std::min<int64_t>(each, kBandsAtOnce);
    // As measured on an H200. A second band fills most of the first one's waits.
    const double alone = 1200.0 + 275.0 * static_cast<double>(units) +
                         (14 + 0.375 * static_cast<double>(units)) * static_cast<double>(s.units);
    t.cycles = static_cast<double>(ceil_div(each, together)) * alone * (together > 1 ? 1.5 : 1);
    if (t.cycles < best.cycles) best = t;
  }
  return best;
}

// One of the template's macros for each of `places` that is stored.
std::string pairs(std::string_view macro, std::string_view array, const Names& places) {
  std::string text;
  for (std::size_t i = 0; i < places.size(); ++i)
    if (!places[i].empty()) text += cat(macro, "(", array, ", ", i, ", ", places[i], ")\n");
  return text;
}

void write_teams(StageSource& stage, KernelSource& k, const backend::Task& task, int64_t blocks) {
  const Sweep s(*task.node);
  const TeamTiling t = tile_teams(s, blocks, stage.properties());
  const int64_t strips = 4 * ceil_div(s.batch, kGridRows);
  const SweepRoutes routes(stage, task, s, strips, 0);
  // For each unit of a strip of 16 rows, twice over.
  const int exchange = stage.scratch(
      2 * strips * 16 *
      (gathers(s) ? 2 * t.parts * t.team * t.units : 4 * t.team * round_up(s.units, t.columns)));
  const std::string begin = s.begin(k);
  SweepPlaces places(s, task, k);

  // What is known before a product that scatters is stored then, which frees its registers.
  const auto is_early = [&](int64_t result) { return !gathers(s) && s.phases[result] == 0; };
  Names early = joined(elements_of("next", s.state_count), elements_of("out", s.output_count)),
        late = early;
  Names early_outputs = places.outputs(), late_outputs = early_outputs;
  for (int64_t i = 0; i < std::ssize(early); ++i) {
    (is_early(i) ? late : early)[i].clear();
    if (i >= s.state_count) (is_early(i) ? late_outputs : early_outputs)[i - s.state_count].clear();
  }
  const std::string held = pairs("ADD2", "to", places.held_inputs());
  const std::string text = fill_in(
      team_sweep_cuh::kText,
      {{"threads", kTeamThreads},
       {"tiles", tile_library(stage.properties(), TileLayout::CoreMatrices, t.columns,
                              s.narrow.value_or(DType::BFloat16))},
       {"units", t.units},
       {"parts", t.parts},
       {"columns", t.columns},
       {"run", t.parts == 1 ? 6 : 2},
       {"ahead", gathers(s) ? 4 : 128 / t.units},
       {"gates", gates_of(s)},
       {"gathers", int{gathers(s)}},
       {"state_count", s.state_count},
       {"input_count", s.input_count},
       {"output_count", s.output_count},
       {"constant_count", s.constant_count},
       {"batch", k.word(s.batch)},
       {"teams", k.word(t.teams)},
       {"matrix", places.matrix()},
       {"offset", s.stages[0].offset},
       {"row_stride", s.stages[0].row_stride},
       {"control", k.output(routes.control, DType::UInt32)},
       {"routes", k.input(routes.routes, DType::UInt32)},
       {"exchange", k.output(exchange, DType::UInt32)},
       {"load_inputs", pairs("GET2", "to", places.inputs())},
       {"has_held", int{!held.empty()}},
       {"add_held_inputs", held},
       {"load_constants", pairs("GET2", "fixeds", places.constants())},
       {"load_states", pairs("GET2", "states", routes.states(k))},
       {"store_states", pairs("PUT2", "states", routes.states(k))},
       {"store_early_outputs", pairs("PUT2", "outs", early_outputs)},
       {"store_late_outputs", pairs("PUT2", "outs", late_outputs)},
       {"before_product", s.compute(joined(early, elements_of("vector", s.stages[0].reads)))},
       {"after_product", s.compute(late)}});
  k.share_registers_among(1);
  k.run_blocks_together();
  k.end_part(s.backward ? "backward_team_sweep" : "forward_team_sweep", t.team * t.teams,
             t.shared_bytes, cat(begin, text, Sweep::kEnd));
  k.describe_part(cat(s.describe(), ", over ", t.teams, " x ", t.team, " blocks, on tensor cores",
                      t.parts < 3 ? ", rounded" : ""));
}

}  // namespace

std::string team_sweep_refusal(const ir::Node& node, const backend::DeviceProperties& properties) {
  const Sweep s(node);
  if (properties.splits_float32 == backend::TensorCores::None || !properties.runs_blocks_together ||
      s.dtype != DType::Float32 || s.stages.empty())
    return backend::kNotItsKind;
  const SweepStage& stage = s.stages[0];
  if (s.stages.size() > 1 || stage.products > 1 || std::min(stage.reads, stage.gives) > 1)
    return "a step has several products";
  if (s.units % 2 != 0) return "the number of units is odd";
  const TeamTiling t = tile_teams(s, properties.multiprocessors, properties);
  if (t.cycles == HUGE_VAL) return "the matrix does not fit in the shared memory of all blocks";
  // All blocks together have TF32's quicker products, and exchange less.
  constexpr int64_t kMostCoarseScatters = 96;
  return !gathers(s) && t.parts < 3 && t.team > kMostCoarseScatters
             ? "a team would have too many partial sums"
             : "";
}

void add_team_sweeps(StageSource& kernels, const Tasks& tasks) {
  const int64_t all = kernels.properties().multiprocessors;
  const auto cycles = [&](std::size_t task, int64_t blocks) {
    const Sweep sweep(*tasks[task]->node);
    return tile_teams(sweep, blocks, kernels.properties()).cycles *
           static_cast<double>(sweep.steps);
  };
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    KernelSource& kernel = kernels.own_kernel(kSweepPass, kTeamThreads);
    const bool is_paired =
        i + 1 < tasks.size() &&
        std::max(cycles(i, all / 2), cycles(i + 1, all / 2)) < cycles(i, all) + cycles(i + 1, all);
    write_teams(kernels, kernel, *tasks[i], is_paired ? all / 2 : all);
    if (is_paired) write_teams(kernels, kernel, *tasks[++i], all / 2);
  }
}

}  // namespace tindra::gpu
