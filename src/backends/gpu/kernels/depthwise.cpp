// Depthwise convolution: the cases that have kernels, and the kernel for the output and for the
// input's gradient.
#include <algorithm>

#include "backends/gpu/kernels/depthwise.cuh.h"
#include "backends/gpu/kernels/depthwise_patch.h"

namespace tindra::gpu {
namespace {

// These bound a kernel's registers, its shared memory and its time to compile.
constexpr int64_t kMostDepthwiseTaps = 81, kMostTapsInRow = 32, kMostPhases = 16;
constexpr int64_t kMostUnrolledTaps = 9;

std::string depthwise_refusal(const ir::Node& node, const backend::DeviceProperties& properties) {
  const ir::Convolution form = ir::convolution_of(node);
  const auto& [deep, down, across] = form.axes;
  if (form.groups == 1 || form.channels != form.groups || form.taps() == 1 ||
      properties.max_block_threads < 128 || properties.shared_bytes < 32 << 10) {
    return backend::kNotItsKind;
  }
  if (form.dtype == DType::Float64) return "it works in float32";
  if (form.filters != form.channels) return "a channel has several filters";
  if (deep.space > 1 || deep.places > 1 || deep.taps > 1 || deep.padding != 0)
    return "there are three spatial axes";
  if (form.taps() > kMostDepthwiseTaps || std::max(down.taps, across.taps) > kMostTapsInRow)
    return "the window is large";
  if (form.gives == ir::Convolved::Input && down.stride * across.stride > kMostPhases)
    return "the strides are long";
  return form.rows() == 0 || form.type_of(ir::Convolved::Input).size() == 0 ? "it is empty" : "";
}

void add_depthwise(StageSource& stage, const backend::Task& task) {
  const ir::Convolution form = ir::convolution_of(*task.node);
  if (form.gives == ir::Convolved::Filter) return add_depthwise_filter_gradient(stage, task);
  const backend::Loop& epilogue = task.epilogue.value();
  const bool is_transposed = form.gives == ir::Convolved::Input;

  // The part of the window that one round takes. Pieces all start at the same phase of the stride.
  const ir::ConvolutionAxis &down = form.axes[1], &across = form.axes[2];
  ir::ConvolutionAxis round_down = down, round_across = across;
  if (form.taps() > kMostUnrolledTaps && down.taps > 1) {
    round_down.taps = 1;
    if (is_transposed) round_down.stride = 1;
  }
  if (across.taps > kMostUnrolledTaps) {
    const int64_t even = ceil_div(across.taps, ceil_div(across.taps, kMostUnrolledTaps));
    round_across.taps = std::min(round_up(even, is_transposed ? across.stride : 1), across.taps);
  }
  const int64_t piece = round_across.taps, pieces = ceil_div(across.taps, piece);
  const int64_t piece_span = piece * across.dilation;
  const Patch patch(round_down, round_across, is_transposed);

  constexpr int64_t kThreads = 128;
  const bool in_fours = form.channels % 4 == 0 && epilogue.extents.back() % 4 == 0;
  const int64_t width = in_fours ? 4 : 1, most_lanes = in_fours ? 16 : 64;
  const ChannelRuns runs(form.channels, width, most_lanes);
  const int64_t slots = kThreads / runs.lanes, patches = form.batch * patch.per_image();
  // The four more spread a channel's taps over the banks.
  const int64_t pitch = most_lanes * width + 4;
  // Copies of a long epilogue would take long to compile.
  const int64_t unrolled =
      epilogue.instructions.size() > 12 ? 1 : patch.rows.length * patch.columns.length;

  KernelSource& k = stage.own_kernel(0, kThreads);
  k.share_registers_among(4);
  k.begin_part(std::max(depthwise_reach(form), epilogue.reach));
  const std::string body =
      fill_in(depthwise_cuh::kText,
              {{"T", type_name(form.dtype)},
               {"widen", widening_code(form.dtype)},
               {"threads", kThreads},
               {"taps", form.taps()},
               {"pitch", pitch},
               {"tap_columns", across.taps},
               {"piece", piece},
               {"pieces", pieces},
               {"piece_step", is_transposed ? -piece_span / across.stride : piece_span},
               {"sure_taps", round_down.taps * across.taps - (pieces - 1) * piece},
               {"rounds", down.taps / round_down.taps * pieces},
               {"row_step", is_transposed ? -down.dilation : down.dilation},
               {"row_divisor", down.stride / round_down.stride},
               {"source", k.input(task.operands[0].buffer, form.dtype)},
               {"filter", k.input(task.operands[1].buffer, form.dtype)},
               {"lanes", k.index(runs.lanes)},
               {"by_lanes", k.quotient("thread", runs.lanes)},
               {"slots", k.index(slots)},
               {"runs", k.index(runs.count)},
               {"by_runs", k.quotient("number", runs.count)},
               {"patches", k.index(patches)},
               {"position", patch.position(k)},
               {"products", patch.products()},
               {"unrolled", unrolled},
               {"epilogue", (in_fours ? four_loop_code : loop_code)(k, epilogue)}});
  k.end_part("depthwise", ceil_div(patches, slots) * runs.count, form.taps() * pitch * 4,
             patch.enclose(k, form, width, body));
  k.describe_part(cat(patch.rows.length, 'x', patch.columns.length, " patches"));
}

}  // namespace

Template depthwise_convolution(const backend::DeviceProperties& properties) {
  return {{.name = "depthwise convolution",
           .op = ir::Op::Convolution,
           .refusal =
               [&properties](const ir::Node& node) { return depthwise_refusal(node, properties); },
           .takes_epilogue = true,
           .takes_16_bits = true},
          add_depthwise};
}

}  // namespace tindra::gpu
