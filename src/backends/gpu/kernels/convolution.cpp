// Convolution as a tiled product, one of whose factors is the patches, read where they lie.
#include "ir/convolution.h"

#include <algorithm>

#include "backends/gpu/kernels/convolution.cuh.h"
#include "backends/gpu/kernels/tiled_product.h"
#include "transforms/convolution_rules.h"
#include "transforms/windows.h"

namespace tindra::gpu {
namespace {

using ir::Convolved;

bool is_absent(const ir::ConvolutionAxis& a) {
  return a.space == 1 && a.places == 1 && a.taps == 1 && a.padding == 0;
}

std::string patch_places(KernelSource& k, const std::string& name, const ir::Convolution& form,
                         int buffer) {
  std::string row_axes, column_axes, holds = "true";
  int64_t pitch = form.channels;
  for (int i = ir::kSpatialAxes; i-- > 0; pitch *= form.axes[i].space) {
    const ir::ConvolutionAxis& a = form.axes[i];
    if (is_absent(a)) continue;
    const auto digit = [&](int64_t count, int64_t step, const std::string& padding) {
      return fill_in(convolution_cuh::kPlaceAxis, {{"axis", i},
                                                   {"quotient", k.quotient("i", count)},
                                                   {"count", k.index(count)},
                                                   {"step", k.index(step)},
                                                   {"padding", padding},
                                                   {"pitch", k.index(pitch)}});
    };
    row_axes += digit(a.places, a.stride, k.index(a.padding));
    column_axes += digit(a.taps, a.dilation, "0");
    holds += cat(" && wide.corner[", i, "] + deep.corner[", i, "] < ", k.index(a.space));
  }
  const int64_t channels = form.channels / form.groups;
  return fill_in(convolution_cuh::kPlaces, {{"name", name},
                                            {"x", k.input(buffer, form.dtype)},
                                            {"is_by_rows", int{form.gives == Convolved::Output}},
                                            {"row_axes", row_axes},
                                            {"column_axes", column_axes},
                                            {"holds", holds},
                                            {"image", k.index(pitch)},
                                            {"channels", k.index(channels)},
                                            {"by_channels", k.quotient("column", channels)}});
}

Factor patches(const ir::Convolution& form, int buffer) {
  const bool is_by_rows = form.gives == Convolved::Output;
  const auto code = [=](KernelSource& k, const std::string& name, const std::string& origin,
                        bool widens) {
    std::string axes;
    int64_t pitch = form.channels;
    for (int i = ir::kSpatialAxes; i-- > 0; pitch *= form.axes[i].space) {
      const ir::ConvolutionAxis& a = form.axes[i];
      if (is_absent(a)) continue;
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
                                               {"T", type_name(form.dtype)},
                                               {"widen", widens ? widening_code(form.dtype) : ""},
                                               {"image", k.index(pitch)},
                                               {"x", k.input(buffer, form.dtype)}});
  };
  int64_t reach = form.type_of(Convolved::Input).size();
  for (const ir::ConvolutionAxis& a : form.axes)
    reach = std::max(reach, a.places * a.stride + a.span() + std::abs(a.padding));
  const auto places = [=](KernelSource& k, const std::string& name) {
    return patch_places(k, name, form, buffer);
  };
  return {is_by_rows, reach, code, places, form.channels / form.groups % 4 == 0};
}

TiledProduct convolution_product(const backend::Task& task) {
  const ir::Convolution form = ir::convolution_of(*task.node);
  const int64_t groups = form.groups, filters = form.filters / groups, depth = form.depth();
  const int first = task.operands[0].buffer, second = task.operands[1].buffer;
  if (form.gives == Convolved::Output) {
    const Factor w = matrix_factor({second, 0, {filters * depth, depth, 1}},
                                   {form.dtype, {groups, filters, depth}}, 2);
    return {"convolution", groups, form.rows(), filters, depth, patches(form, first), w, true};
  }
  const Factor y = matrix_factor({first, 0, {filters, form.filters, 1}},
                                 {form.dtype, {groups, form.rows(), filters}}, 1);
  return {"convolution", groups, filters, depth, form.rows(), y, patches(form, second)};
}

// What `suits`, such as splits_floats, says of the convolution's product.
bool product_suits(decltype(splits_floats) suits, const backend::DeviceProperties& properties,
                   const ir::Node& node) {
  if (!transforms::why_plain_convolution(node).empty()) return false;
  ir::Convolution form = ir::convolution_of(node);
  if (form.gives == Convolved::Input) form = transforms::Phases(form).back;
  const int64_t filters = form.filters / form.groups;
  return form.gives == Convolved::Filter
             ? suits(properties, form.dtype, filters, form.depth(), form.rows(), form.groups)
             : suits(properties, form.dtype, form.rows(), filters, form.depth(), form.groups);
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
           .takes_16_bits = true,
           .is_checked_at_first_use = true},
          [](StageSource& stage, const backend::Task& task) {
            add_tiled_product(stage, task, convolution_product(task));
          }};
}

Template matrix_core_convolution(const backend::DeviceProperties& properties) {
  const auto refusal = [&properties](const ir::Node& node) {
    const bool gains = ir::convolution_of(node).gives != Convolved::Input &&
                       product_suits(suits_matrix_cores, properties, node);
    return gains ? "" : backend::kNotItsKind;
  };
  return {{.name = "convolution on matrix cores",
           .op = ir::Op::Convolution,
           .refusal = refusal,
           .takes_epilogue = true,
           .takes_16_bits = true,
           .is_checked_at_first_use = true},
          [](StageSource& stage, const backend::Task& task) {
            add_matrix_core_product(stage, task, convolution_product(task));
          }};
}

Template convolution_by_phases(const backend::DeviceProperties& properties) {
  const auto refusal = [&properties](const ir::Node& node) {
    const bool gains = ir::convolution_of(node).gives == Convolved::Input &&
                       product_suits(splits_floats, properties, node);
    return gains ? "" : backend::kNotItsKind;
  };
  return {{.name = "a convolution for each phase, on tensor cores",
           .op = ir::Op::Convolution,
           .refusal = refusal,
           .expand = [](const ir::Value& node) {
             return ir::Values{transforms::decompose_convolution(*node)};
           }}};
}

Template split_convolution(const backend::DeviceProperties& properties) {
  const auto refusal = [&properties](const ir::Node& node) {
    const bool gains = ir::convolution_of(node).gives != Convolved::Input &&
                       product_suits(splits_floats, properties, node);
    return gains ? "" : backend::kNotItsKind;
  };
  return {{.name = "split convolution on tensor cores",
           .op = ir::Op::Convolution,
           .refusal = refusal,
           .takes_epilogue = true,
           .is_checked_at_first_use = true},
          [](StageSource& stage, const backend::Task& task) {
            add_split_product(stage, task, convolution_product(task));
          }};
}

}  // namespace tindra::gpu
