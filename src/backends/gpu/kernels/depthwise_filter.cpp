// A depthwise convolution's gradient for its filter. Blocks sum chunks of the places, and a
// reduction adds those, so the order depends only on the shape and the device.
#include <algorithm>

#include "backends/gpu/kernels/depthwise_filter.cuh.h"
#include "backends/gpu/kernels/depthwise_patch.h"

namespace tindra::gpu {

void add_depthwise_filter_gradient(StageSource& stage, const backend::Task& task) {
  const ir::Convolution form = ir::convolution_of(*task.node);
  const backend::DeviceProperties& properties = stage.properties();

  // A window whose sums would not fit in a thread's registers is cut into equal tiles.
  constexpr int64_t kMostTileTaps = 9;
  ir::ConvolutionAxis down = form.axes[1], across = form.axes[2];
  const int64_t tiles_across = ceil_div(across.taps, kMostTileTaps);
  across.taps = ceil_div(across.taps, tiles_across);
  const int64_t tiles_down = ceil_div(down.taps, kMostTileTaps / across.taps);
  down.taps = ceil_div(down.taps, tiles_down);
  const int64_t tiles = tiles_down * tiles_across;
  const Patch patch(down, across, false);

  const int64_t width = form.channels % 4 == 0 ? 4 : 1;
  const auto shared_bytes = [&](int64_t threads) {
    return down.taps * across.taps * width * (threads + 1) * 4;
  };
  const int threads =
      stage.threads() >= 256 && shared_bytes(256) <= properties.shared_bytes ? 256 : 128;
  const int resident = 512 / threads;
  const ChannelRuns runs(form.channels, width, std::min(64 / width, threads / tiles));
  const int64_t slots = threads / (runs.lanes * tiles), patches = form.batch * patch.per_image();

  // One wave of blocks, unless a thread's float32 sums would be so long as to lose accuracy.
  constexpr int64_t kMostPatchesEach = 256;
  const int64_t wave = std::max<int64_t>(resident * properties.multiprocessors / runs.count, 1);
  const int64_t waves = ceil_div(patches, wave * slots * kMostPatchesEach);
  const int64_t chunk_length = round_up(ceil_div(patches, waves * wave), slots);
  const int64_t chunks = ceil_div(patches, chunk_length);

  const ir::Type partial{DType::Float32, {1, chunks, task.node->size()}};
  const int partials = stage.scratch(partial.bytes());
  KernelSource& k = stage.own_kernel(0, threads);
  k.share_registers_among(resident);
  k.begin_part(std::max(depthwise_reach(form), partial.size()));
  const std::string body = fill_in(depthwise_filter_cuh::kText,
                                   {{"T", type_name(form.dtype)},
                                    {"threads", threads},
                                    {"tap_rows", form.axes[1].taps},
                                    {"tap_columns", form.axes[2].taps},
                                    {"tile_rows", down.taps},
                                    {"tile_columns", across.taps},
                                    {"across", tiles_across},
                                    {"tiles", tiles},
                                    {"row_dilation", down.dilation},
                                    {"column_dilation", across.dilation},
                                    {"cotangent", k.input(task.operands[0].buffer, form.dtype)},
                                    {"source", k.input(task.operands[1].buffer, form.dtype)},
                                    {"partials", k.output(partials, DType::Float32)},
                                    {"lanes", k.index(runs.lanes)},
                                    {"by_lanes", k.quotient("thread", runs.lanes)},
                                    {"slots", k.index(slots)},
                                    {"runs", k.index(runs.count)},
                                    {"by_runs", k.quotient("number", runs.count)},
                                    {"patches", k.index(patches)},
                                    {"chunk_length", k.index(chunk_length)},
                                    {"position", patch.position(k)},
                                    {"products", patch.products()}});
  k.end_part("depthwise_filter", chunks * runs.count, shared_bytes(threads),
             patch.enclose(k, form, width, body));
  k.describe_part(cat("places cut in ", chunks), false);
  add_reduction(stage, 1, ir::Op::Add, partial.shape,
                loading_loop(partials, DType::Float32, partial.size()), task.epilogue.value());
}

}  // namespace tindra::gpu
