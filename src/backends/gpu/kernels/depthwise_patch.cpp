#include "backends/gpu/kernels/depthwise_patch.h"

#include <algorithm>
#include <map>

#include "backends/gpu/kernels/depthwise_patch.cuh.h"

namespace tindra::gpu {

int64_t PatchAxis::shift() const {
  return is_transposed ? (window.padding % window.stride + window.stride) % window.stride : 0;
}

int64_t PatchAxis::patches() const {
  return ceil_div(places() + shift(), length * spacing()) * spacing();
}

std::optional<int64_t> PatchAxis::source(int64_t place, int64_t tap) const {
  if (!is_transposed) return place * spacing() * window.stride + tap * window.dilation;
  const int64_t distance = place * spacing() - tap * window.dilation;
  return distance % window.stride == 0 ? std::optional(distance / window.stride) : std::nullopt;
}

// Eight places leave registers for the loads in flight. A patch is tall, since the threads beside
// it in a block share its left and right edges through the cache.
Patch::Patch(const ir::ConvolutionAxis& down, const ir::ConvolutionAxis& across, bool is_transposed)
    : rows{down, is_transposed}, columns{across, is_transposed} {
  const auto fit = [&](int64_t wanted, int64_t stride) {
    if (is_transposed) return std::max<int64_t>(wanted / stride, 1) * stride;
    // Strided windows overlap less, so a long patch would save few loads.
    return stride > 1 && wanted > 2 ? wanted / 2 : wanted;
  };
  rows.length = fit(down.taps > 1 ? 4 : 1, down.stride);
  columns.length = fit(down.taps > 1 || rows.length > 2 ? 2 : 8 / rows.length, across.stride);
}

std::string Patch::enclose(KernelSource& k, const ir::Convolution& form, int64_t width,
                           const std::string& body) const {
  return fill_in(depthwise_patch_cuh::kDefinitions,
                 {{"width", width},
                  {"rows", rows.length},
                  {"columns", columns.length},
                  {"row_spacing", rows.spacing()},
                  {"column_spacing", columns.spacing()},
                  {"channels", k.index(form.channels)},
                  {"place_rows", k.index(rows.places())},
                  {"place_columns", k.index(columns.places())},
                  {"source_rows", k.index(rows.sources())},
                  {"source_columns", k.index(columns.sources())}}) +
         fill_in(width == 4 ? depthwise_patch_cuh::kLoadFour : depthwise_patch_cuh::kLoadOne,
                 {{"T", type_name(form.dtype)},
                  {"Four", type_name(form.dtype) + "x4"},
                  {"widen", widening_code(form.dtype)}}) +
         cat(body, depthwise_patch_cuh::kEnd);
}

std::string Patch::position(KernelSource& k) const {
  const auto along = [&](const char* name, const PatchAxis& a) {
    const int64_t stride = a.window.stride, padding = a.window.padding;
    return fill_in(
        depthwise_patch_cuh::kAxis,
        {{"axis", name},
         {"quotient", k.quotient("image", a.patches())},
         {"patches", k.index(a.patches())},
         {"spacing", a.spacing()},
         {"length", a.length},
         {"shift", k.index(a.shift())},
         {"scale", cat(a.is_transposed ? "/ " : "* ", stride)},
         {"origin", k.index(a.is_transposed ? (padding - a.shift()) / stride : -padding)}});
  };
  std::string text = "idx image = patch;\n" + along("column", columns);
  return text + along("row", rows);
}

std::string Patch::products() const {
  const auto joins = [](const PatchAxis& a) {
    std::map<int64_t, std::vector<std::pair<int64_t, int64_t>>> by_source;
    for (int64_t place = 0; place < a.length; ++place) {
      for (int64_t tap = 0; tap < a.window.taps; ++tap)
        if (const auto source = a.source(place, tap)) by_source[*source].emplace_back(place, tap);
    }
    return by_source;
  };
  const auto across = joins(columns);
  std::string text;
  for (const auto& [row, of_row] : joins(rows)) {
    for (const auto& [column, of_column] : across) {
      text += cat("FETCH(", row, ", ", column, ")");
      for (const auto& [y, tap_y] : of_row) {
        for (const auto& [x, tap_x] : of_column)
          text +=
              cat(" JOIN(", y * columns.length + x, ", ", tap_y * columns.window.taps + tap_x, ")");
      }
      text += '\n';
    }
  }
  return text;
}

// Runs are about equal, and an even number of lanes starts each on a sector of the cache.
ChannelRuns::ChannelRuns(int64_t channels, int64_t width, int64_t most_lanes)
    : count(ceil_div(channels / width, most_lanes)), lanes(ceil_div(channels / width, count)) {
  if (count > 1 && lanes < most_lanes) lanes = round_up(lanes, 2);
}

int64_t depthwise_reach(const ir::Convolution& form) {
  int64_t reach = 0, places = form.batch;
  for (const ir::ConvolutionAxis& a : form.axes) {
    // A last patch may overhang the array by almost its own extent.
    const int64_t extent = std::max(a.space, a.places * a.stride) + 16 * a.stride * a.dilation;
    reach = std::max(reach, extent + 2 * a.span() + std::abs(a.padding));
    places *= std::max(a.space, a.places) + a.dilation;
  }
  for (const auto which : {ir::Convolved::Output, ir::Convolved::Input, ir::Convolved::Filter})
    reach = std::max(reach, form.type_of(which).size());
  return std::max(reach, places);
}

}  // namespace tindra::gpu
