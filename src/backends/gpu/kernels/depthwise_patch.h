// The patch of places that a thread of a depthwise kernel holds in registers, for one channel or
// four, and the elements of the other array, its source, that the taps join to them.
#pragma once

#include "backends/gpu/kernels/kernels.h"
#include "ir/convolution.h"

namespace tindra::gpu {

struct PatchAxis {
  ir::ConvolutionAxis window;
  bool is_transposed = false;  // Whether the patch is of the input, and its source the output.
  int64_t length = 1;          // If it is transposed, a multiple of the stride.

  [[nodiscard]] int64_t places() const { return is_transposed ? window.space : window.places; }
  [[nodiscard]] int64_t sources() const { return is_transposed ? window.places : window.space; }
  // Under dilation it is places this far apart that read the same elements.
  [[nodiscard]] int64_t spacing() const {
    return window.stride == 1 && length > 1 ? window.dilation : 1;
  }
  // Patches start this far before the array, so that all start at the same phase of the stride.
  [[nodiscard]] int64_t shift() const;
  [[nodiscard]] int64_t patches() const;
  // What `tap` joins to `place`, counted from the patch's origin in the source.
  [[nodiscard]] std::optional<int64_t> source(int64_t place, int64_t tap) const;
};

struct Patch {
  // With as many places as suit the two windows.
  Patch(const ir::ConvolutionAxis& down, const ir::ConvolutionAxis& across, bool is_transposed);

  [[nodiscard]] int64_t per_image() const { return rows.patches() * columns.patches(); }
  // `body`, with the constants and macros of depthwise_patch.cuh around it.
  std::string enclose(KernelSource& k, const ir::Convolution& form, int64_t width,
                      const std::string& body) const;
  // Statements that find where the patch numbered `patch` lies.
  std::string position(KernelSource& k) const;
  // Statements that FETCH each element of the source once, and JOIN it to each place by its tap.
  [[nodiscard]] std::string products() const;

  PatchAxis rows, columns;
};

// A block takes a run of the channels, `width` for each of its lanes.
struct ChannelRuns {
  ChannelRuns(int64_t channels, int64_t width, int64_t most_lanes);

  int64_t count, lanes;
};

// A bound on the positions and coordinates that a depthwise kernel forms.
int64_t depthwise_reach(const ir::Convolution& form);

void add_depthwise_filter_gradient(StageSource& stage, const backend::Task& task);

}  // namespace tindra::gpu
