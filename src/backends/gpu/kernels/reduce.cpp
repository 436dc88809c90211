// Reduce. It combines in an order that depends only on the shape and the device.
#include <algorithm>

#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/lanes.h"
#include "backends/gpu/kernels/partial_totals.h"
#include "backends/gpu/kernels/reduce.cuh.h"

namespace tindra::gpu {
namespace {

using backend::Loop;

// A reduction, or with no epilogue a loop that goes in step with one.
struct InStep {
  const Loop* input;
  const Loop* epilogue;
  ir::Op combiner;
  const backend::Task* task;  // Null if it is the stage's current one.

  [[nodiscard]] DType dtype() const { return input->instructions[input->yield].dtype; }
};

void add_in_step(StageSource& stage, int pass, const Shape& shape, const std::vector<InStep>& all) {
  const int axis = shape[2] == 1 ? 1 : 2;
  const bool in_fours = pass == 0 && std::ranges::all_of(all, [&](const InStep& x) {
                          return goes_in_fours(stage, *x.input, shape[axis] % 4 == 0);
                        });
  const int64_t wide = in_fours && axis == 2 ? 4 : 1;
  Shape lines = shape;
  if (in_fours) lines[axis] /= 4;
  Lanes lanes(stage, lines, ceil_div(lines[1], 4), pass > 0);
  // Split lines into chunks to fill the device, and so that no thread's own sum is long.
  const int64_t each = ceil_div(lines[1], lanes.lanes);
  const int64_t to_fill = int64_t{8} * stage.properties().multiprocessors / lanes.blocks();
  if (each > 32) lanes.chunks = std::max(ceil_div(each, 512), std::min(to_fill, each / 8));
  if (all[0].task && all[0].task->chain.ends_apart)
    lanes.chunks = std::max<int64_t>(lanes.chunks, 2);
  const bool is_split = lanes.chunks > 1;
  const Shape partial{shape[0], lanes.chunks, shape[2]};

  int64_t reach = 0, element_bytes = 1;
  std::size_t instructions = 0;
  for (const InStep& x : all) {
    reach = std::max({reach, x.input->reach, x.epilogue ? x.epilogue->reach : 0});
    instructions += x.input->instructions.size();
  }
  KernelSource& k = stage.shared_kernel(pass);
  k.begin_part(reach);
  std::string starts, bodies, endings;
  std::vector<std::pair<const InStep*, PartialTotals>> unfinished;
  for (const InStep& x : all) {
    if (!x.epilogue) {
      bodies += (in_fours ? four_loop_code : loop_code)(k, *x.input);
      continue;
    }
    const DType dtype = x.dtype();
    const std::string sums = cat("sums", &x - all.data());
    const PartialTotals totals(stage, dtype, partial, pass == 0 && element_count(shape) <= 1 << 20);
    if (is_split) unfinished.emplace_back(&x, totals);
    element_bytes = std::max(element_bytes, ir::Type{dtype, {}}.bytes());
    starts += fill_in(
        reduce_cuh::kStart,
        {{"T", type_name(dtype)}, {"sums", sums}, {"identity", identity_code(x.combiner, dtype)}});
    bodies += accumulation_code(k, x.combiner, *x.input, in_fours, sums);
    if (!endings.empty()) endings += "BARRIER();\n";
    endings += fill_in(reduce_cuh::kEnding,
                       {{"T", type_name(dtype)},
                        {"sums", sums},
                        {"threads", k.threads()},
                        {"combine", primitive_code(x.combiner, dtype, {"total", "value"})},
                        {"epilogue", totals.code(k, *x.epilogue)}});
  }
  std::string text = lanes.code(k);
  text += fill_in(reduce_cuh::kLines,
                  {{"quarters", in_fours ? 4 : 1},
                   {"wide", wide},
                   // Copies of a long body would gain nothing, and take long to compile.
                   {"unrolled", instructions > 48 ? 1
                                : in_fours        ? 2
                                                  : 4},
                   {"chunks", k.index(lanes.chunks)},
                   {"chunk_length", k.index(ceil_div(lines[1], lanes.chunks))},
                   {"starts", starts},
                   {"bodies", bodies},
                   {"endings", endings}});
  k.end_part("reduce", lanes.blocks(), element_bytes * wide * k.threads(), text);
  if (!is_split && pass > 0) k.describe_part(cat("total of ", shape[1], " pieces"));
  if (is_split) k.describe_part(cat("in ", lanes.chunks, " pieces"), false);
  for (const auto& [x, totals] : unfinished) {
    if (x->task) stage.begin_tasks({x->task});
    add_reduction(stage, pass + 1, x->combiner, partial, totals.loading(), *x->epilogue);
  }
}

}  // namespace

std::string accumulation_code(Spelling& kernel, ir::Op combiner, const Loop& input, bool in_fours,
                              std::string_view sums, const RowView& rows) {
  const DType dtype = input.instructions[input.yield].dtype;
  return fill_in(reduce_cuh::kAccumulate,
                 {{"T", type_name(dtype)},
                  {"input", row_loop_code(kernel, input, in_fours, rows)},
                  {"quarters", in_fours ? 4 : 1},
                  {"sums", sums},
                  {"combine", primitive_code(combiner, dtype, {"total", "value"})}});
}

void add_reduction(StageSource& stage, int pass, ir::Op combiner, const Shape& shape,
                   const Loop& input, const Loop& epilogue) {
  add_in_step(stage, pass, shape, {{&input, &epilogue, combiner, nullptr}});
}

void add_reductions(StageSource& stage, const Tasks& tasks) {
  Shape shape;
  std::vector<InStep> all;
  for (const backend::Task* task : tasks) {
    if (task->node) shape = task->node->inputs[0]->shape();
    all.push_back({&task->loop, task->epilogue ? &*task->epilogue : nullptr,
                   task->node ? task->node->as<ir::Combining>().combiner : ir::Op::Add, task});
  }
  add_in_step(stage, 0, shape, all);
}

}  // namespace tindra::gpu
