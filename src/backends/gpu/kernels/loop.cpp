#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/loop.cuh.h"

namespace tindra::gpu {

void add_loop(StageSource& stage, const backend::Task& task) {
  const backend::Loop& loop = task.loop;
  const int64_t width = goes_in_fours(stage, loop) ? 4 : 1;
  const int64_t blocks = ceil_div(loop.size(), width * stage.threads());
  KernelSource& k = stage.shared_kernel(0);
  k.begin_part(loop.reach);
  k.end_part(
      "loop", blocks, 0,
      fill_in(loop_cuh::kText, {{"threads", k.threads()},
                                {"size", k.index(loop.size())},
                                {"width", width},
                                {"body", (width == 4 ? four_loop_code : loop_code)(k, loop)}}));
}

}  // namespace tindra::gpu
