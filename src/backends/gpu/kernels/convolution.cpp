// Convolution as a tiled product, one of whose factors is the patches, read where they lie.
#include "ir/convolution.h"

#include <algorithm>

#include "backends/gpu/kernels/convolution.cuh.h"
#include "backends/gpu/kernels/tiled_product.h"
#include "transforms/convolution_rules.h"

namespace tindra::gpu {
namespace {

using ir::Convolved;

Factor patches(const ir::Convolution& form, int buffer) {
  const bool is_by_rows = form.gives == Convolved::Output;
  const auto code = [=](KernelSource& k, const std::string& name, const std::string& origin) {
    std::string axes;
    int64_t pitch = form.channels;
    for (int i = ir::kSpatialAxes; i-- > 0; pitch *= form.axes[i].space) {
      const ir::ConvolutionAxis& a = form.axes[i];
      if (a.space == 1 && a.places == 1 && a.taps == 1 && a.padding == 0) continue;
      axes += fill_in(convolution_cuh::kPatchAxis, {{"by_places", k.quotient("r", a.places)},
                                                    {"places", k.index(a.places)},
                                                    {"stride", k.index(a.stride)},
                                                    {"padding", k.index(a.padding)},
                                                    {"by_taps", k.quotient("t", a.taps)},
                                                    {"taps", k.index(a.taps)},
                                                    {"dilation", k.index(a.dilation)},
                                                    {"space", k.index(a.space)},
                                                    {"pitch", k.index(pitch)}});
    }
    std::ranges::replace(axes, '\n', ' ');  // They go in a macro.
    const std::string across = origin + " + wide", along = "first + start + deep";
    const int64_t channels = form.channels / form.groups;
    return fill_in(convolution_cuh::kPatches, {{"name", name},
                                               {"row", is_by_rows ? across : along},
                                               {"column", is_by_rows ? along : across},
                                               {"channels", k.index(channels)},
                                               {"by_channels", k.quotient("t", channels)},
                                               {"axes", axes},
                                               {"widen", widening_code(form.dtype)},
                                               {"image", k.index(pitch)},
                                               {"x", k.input(buffer, form.dtype)}});
  };
  int64_t reach = form.type_of(Convolved::Input).size();
  for (const ir::ConvolutionAxis& a : form.axes)
    reach = std::max(reach, a.places * a.stride + a.span() + std::abs(a.padding));
  return {is_by_rows, reach, code};
}

void add_convolution(StageSource& stage, const backend::Task& task) {
  const ir::Convolution form = ir::convolution_of(*task.node);
  const int64_t groups = form.groups, filters = form.filters / groups, depth = form.depth();
  const int first = task.operands[0].buffer, second = task.operands[1].buffer;
  if (form.gives == Convolved::Output) {
    const Factor w = matrix_factor({second, 0, {filters * depth, depth, 1}},
                                   {form.dtype, {groups, filters, depth}}, 2);
    add_tiled_product(
        stage, task,
        {"convolution", groups, form.rows(), filters, depth, patches(form, first), w, true});
  } else {
    const Factor y = matrix_factor({first, 0, {filters, form.filters, 1}},
                                   {form.dtype, {groups, form.rows(), filters}}, 1);
    add_tiled_product(
        stage, task,
        {"convolution", groups, filters, depth, form.rows(), y, patches(form, second)});
  }
}

}  // namespace

Template tiled_convolution() {
  return {{.name = "tiled convolution",
           .op = ir::Op::Convolution,
           .refusal =
               [](const ir::Node& node) {
                 return ir::convolution_of(node).gives == Convolved::Input
                            ? backend::kNotItsKind
                            : transforms::why_plain_convolution(node);
               },
           .takes_epilogue = true,
           .takes_16_bits = true},
          add_convolution};
}

}  // namespace tindra::gpu
