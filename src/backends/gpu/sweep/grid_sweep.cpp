// Writes the cell and the products of a sweep into the grid template, and orders its launches.
#include <cmath>

#include "backends/gpu/sweep/grid_sweep.cuh.h"
#include "backends/gpu/sweep/routes.h"
#include "backends/gpu/sweep/templates.h"
#include "core/vectors.h"

namespace tindra::gpu {
namespace {

class GridWriter {
 public:
  GridWriter(StageSource& kernels, const backend::Task& task, int64_t blocks, bool may_wait)
      : task_(task),
        s_(*task.node),
        g_(tile_grid(s_, blocks, may_wait, kernels.properties())),
        is_cooperative_(kernels.properties().runs_blocks_together),
        counters_(std::max<int64_t>(blocks, 3)),
        last_(static_cast<int>(s_.stages.size())) {
    if (g_.cycles == HUGE_VAL || kernels.properties().max_block_threads < kGridThreads)
      fail<UnsupportedError>("the blocks of ", kernels.properties().name,
                             " are too small for a recurrence of ", s_.units, " units");
    shared_ = g_.vector_elements();
    for (int i = 0; i < last_; ++i) {
      const GridTile& t = g_.tiles[i];
      offsets_.push_back({vector_width_, partial_width_, shared_});
      vector_width_ += s_.stages[i].products * t.splits * t.chunks * g_.chunk;
      partial_width_ += s_.stages[i].products * t.splits * t.across * t.columns;
      shared_ += g_.matrix_elements(t);
    }
    routes_.emplace(kernels, task, s_, counters_, vector_width_);
    partials_ = kernels.scratch(s_.batch * partial_width_ * s_.size);
  }

  void write(KernelSource& k) {
    const std::string begin = s_.begin(k, true);
    SweepPlaces places(s_, task_, k);
    std::string load_weights, work;
    for (int i = 0; i < std::max(last_, 1); ++i) {
      work += fill_in(grid_sweep_cuh::kCell, {{"tick", 2 * i},
                                              {"routes", k.input(routes_->routes, DType::UInt32)},
                                              {"work", cell(places, k, i)}});
      if (i == last_) break;
      const std::string tile = tile_code(places, i);
      load_weights += cat("{", tile, grid_sweep_cuh::kLoadWeights, grid_sweep_cuh::kEndTile, "}\n");
      work += cat("{", tile, product(k, i), grid_sweep_cuh::kEndTile, "}\n");
    }
    k.share_registers_among(1);
    const int64_t ticks = std::max(2 * last_, 1);
    const bool waits = g_.one_launch && last_ > 0;
    const bool calls_roll = waits && g_.blocks > 1 && !is_cooperative_;
    if (waits && g_.blocks > 1 && is_cooperative_) k.run_blocks_together();
    if (!g_.one_launch) k.repeat(ticks * s_.steps + 1);
    const std::string text =
        fill_in(grid_sweep_cuh::kTicks,
                {{"T", type_name(s_.dtype)},
                 {"threads", kGridThreads},
                 {"blocks", g_.blocks},
                 {"ticks", ticks},
                 {"band", kGridRows},
                 {"chunk", g_.chunk},
                 {"batch", k.word(s_.batch)},
                 {"control", k.output(routes_->control, DType::UInt32)},
                 {"one_launch", int(g_.one_launch)},
                 {"counters", counters_},
                 {"roll_call", calls_roll ? grid_sweep_cuh::kRollCall : ""},
                 {"load_weights", load_weights},
                 {"work", work},
                 {"wait", !waits           ? (g_.one_launch ? "" : "break;")
                          : g_.blocks == 1 ? "BARRIER();"
                          : calls_roll     ? grid_sweep_cuh::kWaitForPresent
                                           : "wait_for_blocks(control, (tick + 1) * BLOCKS);"}});
    k.end_part(s_.backward ? "backward_grid_sweep" : "forward_grid_sweep", g_.blocks,
               shared_ * s_.size, cat(begin, text, Sweep::kEnd));
    const bool streams =
        std::ranges::any_of(g_.tiles, [](const GridTile& t) { return t.resident < t.chunks; });
    k.describe_part(cat(s_.describe(), ", over ", g_.blocks, " blocks",
                        last_ == 0 ? ""
                        : streams  ? ", weights streamed"
                                   : ", weights in shared memory",
                        g_.tf32 ? ", on tensor cores, rounded" : ""));
  }

 private:
  // In a row's vectors, in its partial sums, and in shared memory.
  struct Offsets {
    int64_t vector, partial, b_tiles;
  };

  // What the products of the stages before `phase` gave.
  Names given(KernelSource& k, int phase) const {
    Names sums;
    for (int stage = 0; stage < phase; ++stage) {
      const GridTile& t = g_.tiles[stage];
      const SweepStage& at = s_.stages[stage];
      for (int64_t i = 0; i < at.products * at.gives; ++i) {
        Names splits;
        for (int64_t split = i / at.gives * t.splits; std::ssize(splits) < t.splits; ++split)
          splits.push_back(
              cat("(", k.output(partials_, s_.dtype), " + (row * ", partial_width_, " + unit))[",
                  offsets_[stage].partial + split * t.across * t.columns + i % at.gives * s_.units,
                  "]"));
        sums.push_back(sum_of(splits));
      }
    }
    sums.resize(s_.given_count);
    return sums;
  }

  // A phase's results among the body's. The last phase has the states and the outputs, and each
  // other one its stage's vectors.
  Names results(SweepPlaces& places, KernelSource& k, int phase) const {
    if (phase == last_) {
      Names outputs = places.outputs();
      for (int64_t i = 0; i < s_.output_count; ++i)
        outputs[i] = outputs[i].empty() ? "" : cat("out[", i, "]");
      return joined(elements_of("next", s_.state_count), outputs);
    }
    Names names(s_.first_read(phase));
    const GridTile& t = g_.tiles[phase];
    const int64_t reads = s_.stages[phase].reads;
    for (int64_t i = 0; i < s_.stages[phase].products * reads; ++i) {
      names.push_back(cat("(", k.output(routes_->vectors, s_.dtype), " + (row * ", vector_width_,
                          " + unit))[",
                          offsets_[phase].vector + i / reads * t.splits * t.chunks * g_.chunk +
                              i % reads * s_.units,
                          "]"));
    }
    return names;
  }

  // Nothing stays in registers between ticks, so each loads all that it needs, and the compiler
  // drops the rest. The first of an iteration also finishes the iteration before.
  std::string cell(SweepPlaces& places, KernelSource& k, int phase) const {
    const auto load = [&](std::string_view array, const Names& results, std::string_view step,
                          std::string_view later) {
      const std::string text = assign(elements_of(array, s_.input_count), places.inputs()) +
                               places.add_held_inputs(array, s_.needs(results));
      return fill_in(grid_sweep_cuh::kLoadInputs,
                     {{"step", step}, {"later", later}, {"load", text}});
    };
    const Names state = elements_of("state", s_.state_count),
                next = elements_of("next", s_.state_count);
    std::string loads = assign(
        part(s_.arguments(), s_.input_count),
        joined(given(k, phase == 0 ? last_ : phase), places.constants(), routes_->states(k)));
    std::string work;
    if (phase == 0) {
      const Names finals = results(places, k, last_);
      loads += load("in", finals, "finished", "route[-1]");
      work += cat(s_.compute(finals), "if (finished < steps) {\nconst u32 nth = finished;\n",
                  assign(routes_->states(k), next), assign(state, next),
                  assign(places.outputs(), elements_of("out", s_.output_count)), "}\n");
    }
    if (phase < last_) {
      const Names vectors = results(places, k, phase);
      loads += load("upcoming", vectors, "current", "finished");
      work +=
          cat(assign(elements_of("in", s_.input_count), elements_of("upcoming", s_.input_count)),
              "if (current < steps) ", s_.compute(vectors));
    }
    for (const std::string& input :
         phase == 0 ? places.inputs("min(following, steps - 1)") : Names{})
      work += cat("PREFETCH(&", input, ");\n");
    return loads + work;
  }

  std::string tile_code(SweepPlaces& places, int stage) const {
    const SweepStage& at = s_.stages[stage];
    const GridTile& t = g_.tiles[stage];
    return fill_in(grid_sweep_cuh::kTile, {{"T", type_name(s_.dtype)},
                                           {"columns", t.columns},
                                           {"across", t.across},
                                           {"splits", t.splits},
                                           {"chunks", t.chunks},
                                           {"resident", t.resident},
                                           {"depth", at.reads * s_.units},
                                           {"width", at.gives * s_.units},
                                           {"products", at.products},
                                           {"b_tiles", offsets_[stage].b_tiles},
                                           {"matrix", places.matrix()},
                                           {"offset", at.offset},
                                           {"product_stride", at.product_stride},
                                           {"row_stride", at.row_stride},
                                           {"rounded", g_.tf32 ? "round_to_tf32" : ""}});
  }

  std::string product(KernelSource& k, int stage) const {
    const std::string type = type_name(s_.dtype);
    return fill_in(
        grid_sweep_cuh::kProduct,
        {{"T", type},
         {"tick", 2 * stage + 1},
         {"vectors", k.output(routes_->vectors, s_.dtype)},
         {"vector_width", vector_width_},
         {"first_vector", offsets_[stage].vector},
         {"partials", k.output(partials_, s_.dtype)},
         {"partial_width", partial_width_},
         {"first_partial", offsets_[stage].partial},
         {"rounded", g_.tf32 ? "round_to_tf32" : ""},
         {"multiply", fill_in(g_.tf32 ? grid_sweep_cuh::kMultiplyTf32 : grid_sweep_cuh::kMultiply,
                              {{"T", type}})},
         {"store", fill_in(g_.tf32 ? grid_sweep_cuh::kStoreTf32 : grid_sweep_cuh::kStore,
                           {{"T", type}, {"partial_width", partial_width_}})}});
  }

  const backend::Task& task_;
  Sweep s_;
  GridTiling g_;
  bool is_cooperative_;
  int64_t counters_;  // One for each block, or the arrivals and the two of a roll call.
  int last_;          // Phase.
  std::vector<Offsets> offsets_;
  int64_t vector_width_ = 0, partial_width_ = 0, shared_ = 0;
  std::optional<SweepRoutes> routes_;
  int partials_;  // In the scratch.
};

}  // namespace

void add_grid_sweeps(StageSource& kernels, const Tasks& tasks, bool may_wait) {
  const int64_t all = kernels.properties().multiprocessors;
  const auto cycles = [&](std::size_t task, int64_t blocks) {
    const Sweep sweep(*tasks[task]->node);
    return tile_grid(sweep, blocks, may_wait, kernels.properties()).cycles *
           static_cast<double>(sweep.steps);
  };
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    KernelSource& kernel = kernels.own_kernel(kSweepPass, kGridThreads);
    // With at least two blocks each, both are launched in the same way.
    const bool pairs =
        i + 1 < tasks.size() && all >= 4 && !Sweep(*tasks[i]->node).stages.empty() &&
        !Sweep(*tasks[i + 1]->node).stages.empty() &&
        std::max(cycles(i, all / 2), cycles(i + 1, all / 2)) < cycles(i, all) + cycles(i + 1, all);
    GridWriter(kernels, *tasks[i], pairs ? all / 2 : all, may_wait).write(kernel);
    if (pairs) GridWriter(kernels, *tasks[++i], all / 2, may_wait).write(kernel);
  }
}

}  // namespace tindra::gpu
