// Reduce. It combines in an order that depends only on the shape and the device.
#include <algorithm>

#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/lanes.h"
#include "backends/gpu/kernels/reduce.cuh.h"

namespace tindra::gpu {

using backend::Loop;

void add_reduction(StageSource& stage, int pass, ir::Op combiner, const Shape& shape,
                   const Loop& input, const Loop& epilogue) {
  const DType dtype = input.instructions[input.yield].dtype;
  const int axis = shape[2] == 1 ? 1 : 2;
  const bool in_fours = pass == 0 && goes_in_fours(stage, input, shape[axis] % 4 == 0);
  const int64_t wide = in_fours && axis == 2 ? 4 : 1;
  Shape lines = shape;
  if (in_fours) lines[axis] /= 4;
  Lanes lanes(stage, lines, ceil_div(lines[1], 4));
  // Split lines into chunks to fill the device, and so that no thread's own sum is long.
  const int64_t each = ceil_div(lines[1], lanes.lanes);
  const int64_t to_fill = int64_t{8} * stage.properties().multiprocessors / lanes.blocks();
  if (each > 32) lanes.chunks = std::max(ceil_div(each, 512), std::min(to_fill, each / 8));
  const bool is_split = lanes.chunks > 1;

  const Shape partial_shape{shape[0], lanes.chunks, shape[2]};
  const ir::Type partial{dtype, partial_shape};
  const int totals = is_split ? stage.scratch(partial.bytes()) : backend::kNone;
  KernelSource& k = stage.shared_kernel(pass);
  k.begin_part(std::max(input.reach, epilogue.reach));
  std::string text = lanes.code(k, dtype);
  text += fill_in(in_fours ? reduce_cuh::kReduceFours : reduce_cuh::kReduce,
                  {{"T", type_name(dtype)},
                   {"wide", wide},
                   // Copies of a long body would gain nothing, and take long to compile.
                   {"unrolled", input.instructions.size() > 48 ? 1
                                : in_fours                     ? 2
                                                               : 4},
                   {"threads", k.threads()},
                   {"chunks", k.index(lanes.chunks)},
                   {"chunk_length", k.index(ceil_div(lines[1], lanes.chunks))},
                   {"identity", identity_code(combiner, dtype)},
                   {"combine", primitive_code(combiner, dtype, {"total", "value"})},
                   {"input", (in_fours ? four_loop_code : loop_code)(k, input)},
                   {"epilogue", loop_code(k, is_split ? storing_loop(totals, dtype, partial.size())
                                                      : epilogue)}});
  k.end_part("reduce", lanes.blocks(), ir::Type{dtype, {wide * k.threads()}}.bytes(), text);
  if (!is_split && pass > 0) k.describe_part(cat("total of ", shape[1], " pieces"));
  if (is_split) {
    k.describe_part(cat("in ", lanes.chunks, " pieces"), false);
    add_reduction(stage, pass + 1, combiner, partial_shape,
                  loading_loop(totals, dtype, partial.size()), epilogue);
  }
}

void add_reduce(StageSource& stage, const backend::Task& task) {
  add_reduction(stage, 0, task.node->as<ir::Combining>().combiner, task.node->inputs[0]->shape(),
                task.loop, task.epilogue.value());
}

}  // namespace tindra::gpu
