#include "backends/gpu/sweep/routes.h"

#include "backends/gpu/sweep/routes.cuh.h"

namespace tindra::gpu {
namespace {

constexpr int kRowsPrepared = 0, kControlPrepared = 1, kFinished = kSweepPass + 1;

}  // namespace

SweepRoutes::SweepRoutes(StageSource& stage, const backend::Task& task, const Sweep& sweep,
                         int64_t counters, int64_t vector_width)
    : routes(stage.scratch(4 * sweep.batch * (sweep.steps + 3))),
      control(stage.scratch(4 * (counters + 1 + sweep.batch))),
      vectors(stage.scratch(sweep.batch * std::max<int64_t>(vector_width, 1) * sweep.size)),
      s_(sweep),
      lists_(stage.scratch(8 * s_.batch * s_.steps)),
      lives_(stage.scratch(4 * s_.batch)),
      states_(stage.scratch(s_.batch * s_.state_count * s_.units * s_.size)) {
  stage.begin_tasks({&task});
  prepare(stage, task, counters, vector_width);
  finish(stage, task);
}

Names SweepRoutes::states(KernelSource& k) const {
  Names names;
  for (int64_t i = 0; i < s_.state_count; ++i)
    names.push_back(
        cat(k.output(states_, s_.dtype), "[(row * ", s_.state_count, " + ", i, ") * H + unit]"));
  return names;
}

void SweepRoutes::prepare(StageSource& stage, const backend::Task& task, int64_t counters,
                          int64_t vector_width) const {
  KernelSource& k = stage.own_kernel(kRowsPrepared, kGridThreads);
  const std::string begin = s_.begin(k);
  SweepPlaces places(s_, task, k);
  const std::string text =
      fill_in(routes_cuh::kPrepareRow, {{"threads", kGridThreads},
                                        {"list_steps", places.list_steps(lists_)},
                                        {"lives", k.output(lives_, DType::UInt32)},
                                        {"vectors", k.output(vectors, s_.dtype)},
                                        {"vector_width", vector_width},
                                        {"routes", k.output(routes, DType::UInt32)},
                                        {"backward", int(s_.backward)},
                                        {"start", assign(states(k), places.initial_states())}});
  k.end_part("list_steps", s_.batch, int64_t{5} * kGridThreads, cat(begin, text, Sweep::kEnd));

  k.describe_part("list its steps");

  KernelSource& one = stage.own_kernel(kControlPrepared, kGridThreads);
  one.begin_part(0);
  one.allow_aliasing();
  one.end_part(
      "count_steps", 1, 0,
      fill_in(routes_cuh::kPrepareControl, {{"threads", kGridThreads},
                                            {"control", one.output(control, DType::UInt32)},
                                            {"lives", one.input(lives_, DType::UInt32)},
                                            {"batch", one.word(s_.batch)},
                                            {"band", kGridRows},
                                            {"counters", one.word(counters)}}));
  one.describe_part("count its steps");
}

void SweepRoutes::finish(StageSource& stage, const backend::Task& task) const {
  KernelSource& k = stage.own_kernel(kFinished, kGridThreads);
  const std::string begin = s_.begin(k);
  SweepPlaces places(s_, task, k);
  const std::string text =
      fill_in(routes_cuh::kFinishRow, {{"threads", kGridThreads},
                                       {"lives", k.input(lives_, DType::UInt32)},
                                       {"find_list", places.find_list(lists_)},
                                       {"finish", assign(places.final_states(), states(k))},
                                       {"fill", places.fill_masked_steps()}});
  k.end_part("finish_sweep", s_.batch, 0, cat(begin, text, Sweep::kEnd));
  k.describe_part("write its states and masked steps");
}

}  // namespace tindra::gpu
