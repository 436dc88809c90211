// Writes the cell and the products of a sweep into the row template.
#include <map>

#include "backends/gpu/sweep/grid_tiling.h"
#include "backends/gpu/sweep/row_sweep.cuh.h"
#include "backends/gpu/sweep/row_tiling.h"
#include "backends/gpu/sweep/templates.h"
#include "core/vectors.h"

namespace tindra::gpu {
namespace {

class RowWriter {
 public:
  RowWriter(const Sweep& sweep, const RowTiling& tiling, const backend::Task& task,
            KernelSource& kernel)
      : s_(sweep),
        t_(tiling),
        k_(kernel),
        places_(sweep, task, kernel),
        last_(static_cast<int>(sweep.stages.size())) {
    int64_t end = round_up(2 * (s_.input_count + s_.output_count) * s_.units, 4);
    for (int i = 0; i < last_; ++i) {
      const RowTile& tile = t_.tiles[i];
      Offsets& at = offsets_.emplace_back();
      at.vector = std::exchange(end, end + s_.stages[i].products * tile.slices * tile.rows);
      at.partial = std::exchange(end, end + partial_sums(tile, t_.threads));
      at.cached =
          std::exchange(end, end + (tile.on_chip - tile.in_registers) * tile.columns * t_.threads);
    }
  }

  void write(StageSource& kernels) {
    const std::string begin = s_.begin(k_);
    const Names stored = places_.outputs();
    results_ = joined(elements_of("next", s_.state_count), elements_of("out", s_.output_count));
    Names staged_outputs(s_.output_count);
    for (int64_t i = 0; i < s_.output_count; ++i) {
      if (stored[i].empty()) results_[s_.state_count + i] = "";
      // The step that has just finished is the one before `iteration`.
      if (!stored[i].empty()) staged_outputs[i] = cat("STAGED(iteration + 1, INPUTS + ", i, ")");
    }
    for (int i = 0; i < last_; ++i) extend(results_, vector_places(i));

    const std::vector<bool> needed = s_.needs(results_);
    Names inputs = places_.inputs(), staged_inputs(s_.input_count);
    std::string prefetch;
    for (int64_t i = 0; i < s_.input_count; ++i) {
      if (!needed[i]) inputs[i] = "";
      if (!needed[i]) continue;
      staged_inputs[i] = cat("STAGED(iteration, ", i, ")");
      prefetch += cat("PREFETCH(&", inputs[i], ");\n");
    }
    std::string load_weights, products;
    for (int i = 0; i < last_; ++i) {
      const std::string weights = cat("weights", i), tile = tile_code(i);
      load_weights += fill_in(row_sweep_cuh::kRowLoadWeights,
                              {{"T", type_name(s_.dtype)},
                               {"weights", weights},
                               {"tile", tile},
                               {"count", t_.tiles[i].in_registers * t_.tiles[i].columns}});
      if (i > 0) products += cat("if (unit < H) {\n", phase(i), "}\nBARRIER();\n");
      products += fill_in(row_sweep_cuh::kRowProduct, {{"T", type_name(s_.dtype)},
                                                       {"weights", weights},
                                                       {"tile", tile},
                                                       {"partial", offsets_[i].partial}});
    }
    const Names states = elements_of("state", s_.state_count),
                fetched = elements_of("fetched", s_.input_count);
    const Names upcoming = elements_of("upcoming", s_.input_count);
    Names used_upcoming = upcoming;
    for (int64_t i = 0; i < s_.input_count; ++i) {
      if (!needed[i]) used_upcoming[i] = "";
    }
    const std::string text = fill_in(
        row_sweep_cuh::kSweep,
        {{"T", type_name(s_.dtype)},
         {"threads", t_.threads},
         {"inputs", s_.input_count},
         {"outputs", s_.output_count},
         {"first_mover", t_.threads - round_up(s_.units, kernels.properties().warp_width)},
         {"backward", int(s_.backward)},
         {"list_steps", places_.list_steps(kernels.scratch(8 * s_.batch * s_.steps))},
         {"load_weights", load_weights},
         {"load_row", assign(elements_of("fixed", s_.constant_count), places_.constants()) +
                          assign(states, places_.initial_states())},
         {"store_states", assign(places_.final_states(), states)},
         {"fetch",
          assign(fetched, inputs) + places_.add_held_inputs("fetched", needed) + "later = nth;\n"},
         {"prefetch", prefetch},
         {"stage", assign(staged_inputs, fetched)},
         {"store", assign(stored, staged_outputs)},
         {"read_upcoming", assign(upcoming, staged_inputs)},
         {"start_step",
          assign(elements_of("in", s_.input_count), used_upcoming) + (last_ > 0 ? phase(0) : "")},
         {"products", products},
         {"finish_step", phase(last_) +
                             assign(staged_outputs, elements_of("out", s_.output_count)) +
                             assign(states, elements_of("next", s_.state_count))},
         {"fill", places_.fill_masked_steps()}});
    k_.end_part(s_.backward ? "backward_sweep" : "forward_sweep", s_.batch,
                std::max(t_.shared_elements * s_.size, 5 * t_.threads),
                cat(begin, text, Sweep::kEnd));
    const auto any = [&](auto is_so) { return std::ranges::any_of(t_.tiles, is_so); };
    k_.describe_part(
        cat(s_.describe(), last_ > 0 ? ", weights in registers" : "",
            any([](const RowTile& t) { return t.on_chip > t.in_registers; }) ? " and shared memory"
                                                                             : "",
            any([](const RowTile& t) { return t.rows > t.on_chip; }) ? ", the rest streamed" : ""));
  }

 private:
  // In shared memory.
  struct Offsets {
    int64_t vector, partial, cached;
  };

  [[nodiscard]] Names vector_places(int stage) const {
    Names names;
    const SweepStage& at = s_.stages[stage];
    const int64_t padded = t_.tiles[stage].slices * t_.tiles[stage].rows;
    for (int64_t i = 0; i < at.products * at.reads; ++i)
      names.push_back(cat("memory[",
                          offsets_[stage].vector + i / at.reads * padded + i % at.reads * s_.units,
                          " + unit]"));
    return names;
  }

  // Takes what the stage before it gave, and computes every result that can now be.
  [[nodiscard]] std::string phase(int number) const {
    std::string text;
    for (int64_t i = 0; number > 0 && i < s_.first_given(number) - s_.first_given(number - 1);
         ++i) {
      const RowTile& tile = t_.tiles[number - 1];
      const int64_t gives = s_.stages[number - 1].gives;
      Names slices;
      for (int64_t slice = i / gives * tile.slices; std::ssize(slices) < tile.slices; ++slice)
        slices.push_back(cat("memory[",
                             offsets_[number - 1].partial + slice * tile.columns * tile.groups +
                                 i % gives * s_.units,
                             s_.stages[number - 1].is_sum ? "]" : " + unit]"));
      text += cat("given[", s_.first_given(number - 1) + i, "] = ", sum_of(slices), ";\n");
    }
    Names now = results_;
    for (int64_t i = 0; i < std::ssize(now); ++i) {
      const bool is_vector = i >= s_.first_read(0);
      if (is_vector ? number == last_ || i < s_.first_read(number) || i >= s_.first_read(number + 1)
                    : s_.phases[i] != number)
        now[i] = "";
    }
    return text + s_.compute(now);
  }

  std::string tile_code(int stage) {
    const SweepStage& at = s_.stages[stage];
    const RowTile& tile = t_.tiles[stage];
    return fill_in(row_sweep_cuh::kRowTile, {{"T", type_name(s_.dtype)},
                                             {"depth", at.reads * s_.units},
                                             {"width", at.gives * s_.units},
                                             {"products", at.products},
                                             {"is_sum", int{at.is_sum}},
                                             {"columns", tile.columns},
                                             {"groups", tile.groups},
                                             {"slices", tile.slices},
                                             {"rows", tile.rows},
                                             {"in_registers", tile.in_registers},
                                             {"on_chip", tile.on_chip},
                                             {"vector", offsets_[stage].vector},
                                             {"cached", offsets_[stage].cached},
                                             {"matrix", places_.matrix()},
                                             {"offset", at.offset},
                                             {"product_stride", at.product_stride},
                                             {"row_stride", at.row_stride}});
  }

  const Sweep& s_;
  const RowTiling& t_;
  KernelSource& k_;
  SweepPlaces places_;
  int last_;  // Phase.
  std::vector<Offsets> offsets_;
  Names results_;
};

}  // namespace

std::string row_sweep_refusal(const ir::Node& node, const backend::DeviceProperties& properties) {
  const Sweep sweep(node);
  // What a step of the other template takes: two waits for all blocks, or else two launches.
  const bool may_wait = can_wait_for_blocks(properties);
  const int64_t most_cycles = may_wait ? 6000 : 24000;
  const std::optional<RowTiling> tiling = tile_rows(sweep, properties);
  if (!tiling || tiling->cycles > most_cycles * std::ssize(sweep.stages) + 100)
    return cat(sweep.units, " units are too many for one multiprocessor");
  // Each row reads the whole matrix, where the other template reads it once for many.
  const int64_t rounds = sweep.batch / properties.multiprocessors;
  const bool is_crowded =
      sweep.batch > 128 && !sweep.stages.empty() &&
      static_cast<double>(rounds * tiling->cycles) >
          2 * tile_grid(sweep, properties.multiprocessors, may_wait, properties).cycles;
  return is_crowded ? cat(sweep.batch, " rows are quicker together") : "";
}

void add_row_sweeps(StageSource& kernels, const Tasks& tasks) {
  std::map<int64_t, KernelSource*> by_threads;
  for (const backend::Task* task : tasks) {
    const Sweep sweep(*task->node);
    const RowTiling tiling = tile_rows(sweep, kernels.properties()).value();
    KernelSource*& kernel = by_threads[tiling.threads];
    kernels.begin_tasks({task});
    if (!kernel || !KernelSource::has_room({&kernel, 1}))
      kernel = &kernels.own_kernel(0, static_cast<int>(tiling.threads));
    RowWriter(sweep, tiling, *task, *kernel).write(kernels);
  }
}

}  // namespace tindra::gpu
