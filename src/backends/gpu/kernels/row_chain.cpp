// Gives each row of a chain its lanes, and writes the chain's tasks one after another.
#include <algorithm>

#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/row_chain.cuh.h"
#include "backends/gpu/kernels/sizes.h"

namespace tindra::gpu {

void add_row_chain(StageSource& stage, const Tasks& tasks) {
  const backend::Chain& chain = tasks[0]->chain;
  const backend::DeviceProperties& properties = stage.properties();
  int64_t widest = 1, reach = 0, element_bytes = 1;
  for (const backend::Task* task : tasks) {
    widest = std::max(widest, task->loop.size() / chain.rows);
    reach = std::max({reach, task->loop.reach, task->epilogue ? task->epilogue->reach : 0});
    if (task->node)
      element_bytes = std::max(element_bytes, ir::Type{task->node->dtype(), {}}.bytes());
  }
  // Larger blocks leave fewer long rows in progress, so that the cache holds them all.
  const bool is_long = widest > 64 * int64_t{stage.threads()};
  KernelSource& k = is_long ? stage.own_kernel(0, std::min(1024, properties.max_block_threads))
                            : stage.shared_kernel(0);
  const bool fills_the_device = chain.rows * widest > int64_t{8192} * properties.multiprocessors;
  const int64_t lanes =
      std::min<int64_t>(power_of_two(ceil_div(widest, fills_the_device ? 16 : 4)), k.threads());
  const int64_t lines = k.threads() / lanes;

  k.begin_part(reach);
  std::string text = fill_in(row_chain_cuh::kStart, {{"lanes", k.word(lanes)},
                                                     {"lines", k.word(lines)},
                                                     {"lane_shift", k.word(log2_of(lanes))},
                                                     {"rows", k.index(chain.rows)}});
  for (const backend::Task* task : tasks) {
    const backend::Loop& loop = task->loop;
    const int64_t width = loop.size() / chain.rows;
    // A single row is often a batch, whose size should not change the text.
    const bool in_fours =
        chain.rows > 1 && width >= 64 && width % 4 == 0 && loop.extents.back() % 4 == 0;
    const int quarters = in_fours ? 4 : 1;
    const ir::Op combiner = task->node ? task->node->as<ir::Combining>().combiner : ir::Op::Add;
    const std::string pass =
        fill_in(row_chain_cuh::kLoop,
                {{"width", k.index(width)},
                 {"quarters", quarters},
                 {"unrolled", loop.instructions.size() > 16 || chain.rows == 1 ? 1 : 2},
                 {"body", task->node ? accumulation_code(k, combiner, loop, in_fours, "sums")
                                     : (in_fours ? four_loop_code : loop_code)(k, loop)}});
    const DType dtype = task->node ? task->node->dtype() : DType::Bool;
    text += !task->node ? pass
                        : fill_in(row_chain_cuh::kReduce,
                                  {{"T", type_name(dtype)},
                                   {"quarters", quarters},
                                   {"identity", identity_code(combiner, dtype)},
                                   {"loop", pass},
                                   {"combine", primitive_code(combiner, dtype, {"total", "value"})},
                                   {"epilogue", loop_code(k, task->epilogue.value())}});
    if (task != tasks.back()) text += "BARRIER();\n";
  }
  for (const int buffer : chain.exchanged) k.share_between_threads(buffer);
  k.end_part("rows", ceil_div(chain.rows, lines), element_bytes * k.threads(), text);
  k.describe_part("by rows");
}

}  // namespace tindra::gpu
