#include "backends/gpu/kernels/kernels.h"

namespace tindra::gpu {
namespace {

constexpr std::string_view kLoop = R"(
const idx at = (idx)block * ${threads} + THREAD;
if (at < ${size}) ${body}
)";

}  // namespace

void add_loop(WaveSource& wave, const backend::Task& task) {
  const backend::Loop& loop = task.loop;
  const int64_t blocks = ceil_div(loop.size(), wave.threads());
  KernelSource& k = wave.shared_kernel(0);
  k.begin_part(loop.reach);
  k.end_part("loop", blocks, 0,
             fill_in(kLoop, {{"threads", k.threads()},
                             {"size", k.index(loop.size())},
                             {"body", loop_code(k, loop)}}));
}

}  // namespace tindra::gpu
