// Convolution as a matrix product whose patches are never stored: a thread copies a strip of them
// into its cache, multiplies it, and runs the epilogue on the rows that it has just made.
#include <algorithm>
#include <cstring>

#include "backends/cpu/aligned_memory.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/product_shares.h"
#include "backends/cpu/tile_program.h"
#include "ir/convolution.h"
#include "transforms/convolution_rules.h"

namespace tindra::cpu {
namespace {

using backend::Address;
using backend::Buffers;

// What the two kernels share.
class Patches : public backend::Kernel {
 protected:
  Patches(const backend::Task& task, backend::Fault& fault)
      : form_(ir::convolution_of(*task.node)),
        operands_{task.operands[0].buffer, task.operands[1].buffer},
        epilogue_(task.epilogue.value()),
        fault_(fault),
        size_(static_cast<int64_t>(itemsize(form_.dtype))),
        filters_(form_.filters / form_.groups),
        depth_(form_.depth()),
        pitch_(round_up(depth_, kGemmPadding)),
        strip_(6 * std::clamp<int64_t>(kStripBytes / (6 * pitch_ * size_), 8, 32)) {}

  // Copies the patches of `count` rows for one group, `pitch` apart, or only one tap of them.
  void copy_patches(const char* x, int64_t group, int64_t first, int64_t count, char* to,
                    int64_t pitch, std::optional<int64_t> only = {}) const {
    const auto& [deep, down, across] = form_.axes;
    const int64_t pixel = form_.channels * size_, bytes = pixel / form_.groups;
    for (int64_t run = 0; count > 0; first += run, count -= run) {
      // A run of places in one line, all of which read the same taps of it.
      const int64_t place = first % across.places, line = first / across.places;
      auto [low, high] = taps_inside(across, place);
      const int64_t last_whole = across.space + across.padding - across.span();
      run = low > 0 || high < across.taps
                ? 1
                : std::min({count, across.places - place, last_whole / across.stride - place + 1});
      const int64_t left = only.value_or(0) % across.taps, wide = only ? 1 : across.taps;
      const int64_t top = only.value_or(0) / across.taps, tall = only ? 1 : deep.taps * down.taps;
      low = std::max(low, left);
      high = std::min(high, left + wide);
      for (int64_t tap = top; tap < top + tall; ++tap) {
        const int64_t z = position(deep, line / down.places % deep.places, tap / down.taps);
        const int64_t y = position(down, line % down.places, tap % down.taps);
        const bool is_inside = z >= 0 && z < deep.space && y >= 0 && y < down.space && low < high;
        char* out = to + (tap - top) * wide * bytes;
        for (int64_t r = 0; r < run && (!is_inside || high - low < wide); ++r)
          std::memset(out + r * pitch * size_, 0, wide * bytes);
        if (!is_inside) continue;
        const int64_t image = line / down.places / deep.places;
        const char* in =
            x + ((image * deep.space + z) * down.space + y) * across.space * pixel + group * bytes;
        const int64_t joined = across.dilation == 1 && form_.groups == 1 ? high - low : 1;
        for (int64_t t = low; t < high; t += joined) {
          vector_kernels().copy_rows(run, joined * bytes, out + (t - left) * bytes, pitch * size_,
                                     in + position(across, place, t) * pixel,
                                     across.stride * pixel);
        }
      }
      to += run * pitch * size_;
    }
  }

  static constexpr int64_t kStripBytes = 96 << 10;

  ir::Convolution form_;
  std::array<int, 2> operands_;
  TileProgram epilogue_;
  backend::Fault& fault_;
  int64_t size_;
  int64_t filters_, depth_;  // Of a group.
  int64_t pitch_, strip_;    // The elements of a row of patches, and the rows of a strip.

 private:
  static int64_t position(const ir::ConvolutionAxis& a, int64_t place, int64_t tap) {
    return place * a.stride + tap * a.dilation - a.padding;
  }

  static std::pair<int64_t, int64_t> taps_inside(const ir::ConvolutionAxis& a, int64_t place) {
    const int64_t start = position(a, place, 0);
    return {start < 0 ? ceil_div(-start, a.dilation) : 0,
            start < a.space ? std::min(a.taps, ceil_div(a.space - start, a.dilation)) : 0};
  }
};

class OutputKernel final : public Patches {
 public:
  OutputKernel(const backend::Task& task, backend::Fault& fault)
      : Patches(task, fault),
        filter_(task.operands[1]),
        panel_(
            round_up(std::min(vector_kernels().gemm_tile_bytes / size_, filters_), kGemmPadding)),
        panels_(ceil_div(filters_, panel_)),
        share_(
            share_product(form_.rows(), form_.groups == 1 ? panels_ : 1, panel_, depth_, strip_)) {
    scratch_bytes = form_.groups * panels_ * panel_ * depth_ * size_;
  }

  void launch(Buffers buffers, Address scratch) override {
    parallel_ranges(form_.groups * panels_ * form_.taps(), 4 * panel_ * depth_ / form_.taps(), 1,
                    [&](int64_t first, int64_t last) {
                      for (int64_t i = first; i < last; ++i)
                        pack(buffers, scratch, i / form_.taps(), i % form_.taps());
                    });
    const int64_t shares = ceil_div(form_.rows(), share_.rows);
    const int64_t block = form_.groups == 1 ? share_.panels : panels_;
    parallel_ranges(
        shares * ceil_div(panels_, block), share_.rows * form_.groups * block * panel_ * depth_, 1,
        [&](int64_t first, int64_t last) {
          TileProgram::Runner runner(epilogue_, buffers, fault_);
          for (int64_t i = first; i < last; ++i) {
            const int64_t end = std::min((i % shares + 1) * share_.rows, form_.rows());
            const int64_t panel = i / shares * block;
            for (int64_t row = i % shares * share_.rows, rows = 0; row < end; row += rows) {
              rows = std::min(round_up(ceil_div(end - row, ceil_div(end - row, strip_)), 6),
                              end - row);
              multiply(buffers[operands_[0]].pointer(), scratch,
                       {row, rows, panel, std::min(panel + block, panels_)}, runner);
            }
          }
        });
  }

 private:
  [[nodiscard]] char* packed(Address scratch, int64_t panel) const {
    return scratch.pointer() + panel * panel_ * depth_ * size_;
  }

  void pack(Buffers buffers, Address scratch, int64_t panel, int64_t tap) const {
    const int64_t column = panel % panels_ * panel_, width = std::min(panel_, filters_ - column);
    const int64_t channels = depth_ / form_.taps();
    const Shape& strides = filter_.strides;
    int64_t at = filter_.offset + (panel / panels_ * filters_ + column) * strides[0];
    for (int64_t axis = ir::kSpatialAxes, rest = tap; axis-- > 0; rest /= form_.axes[axis].taps)
      at += rest % form_.axes[axis].taps * strides[1 + axis];
    const char* from = buffers[filter_.buffer].pointer() + at * size_;
    char* to = packed(scratch, panel) + tap * channels * panel_ * size_;
    if (width < panel_) std::memset(to, 0, channels * panel_ * size_);
    if (strides[0] == 1) {
      vector_kernels().copy_rows(channels, width * size_, to, panel_ * size_, from,
                                 strides.back() * size_);
    } else {
      vector_kernels().transpose(static_cast<int>(size_), width, channels, to, panel_, from,
                                 strides[0]);
    }
  }

  struct Strip {
    int64_t row, rows, first_panel, last_panel;
  };

  void multiply(const char* x, Address scratch, const Strip& strip,
                TileProgram::Runner& runner) const {
    const auto [row, rows, first_panel, last_panel] = strip;
    thread_local AlignedMemory memory;
    const int64_t wide = panels_ * panel_;
    char* patches = memory.reserve(strip_ * (pitch_ + wide + form_.filters) * size_);
    char *products = patches + strip_ * pitch_ * size_, *tight = products + strip_ * wide * size_;
    const bool is_tight = wide == form_.filters && form_.groups == 1;
    for (int64_t group = 0; group < form_.groups; ++group) {
      copy_patches(x, group, row, rows, patches, pitch_);
      for (int64_t j = first_panel; j < last_panel; ++j) {
        vector_kernels().gemm(form_.dtype, {.m = rows,
                                            .n = std::min(panel_, filters_ - j * panel_),
                                            .k = depth_,
                                            .a = patches,
                                            .a_row = pitch_,
                                            .a_column = 1,
                                            .b = packed(scratch, group * panels_ + j),
                                            .b_row = panel_,
                                            .c = products + j * panel_ * size_,
                                            .c_row = wide,
                                            .accumulate = false,
                                            .streams_b = true});
      }
      if (last_panel - first_panel < panels_) {
        const int64_t left = first_panel * panel_, right = std::min(last_panel * panel_, filters_);
        for (int64_t r = 0; r < rows; ++r)
          runner.run((row + r) * filters_ + left, (row + r) * filters_ + right,
                     products + (r * wide + left) * size_);
        return;
      }
      if (is_tight) break;
      vector_kernels().copy_rows(rows, filters_ * size_, tight + group * filters_ * size_,
                                 form_.filters * size_, products, wide * size_);
    }
    runner.run(row * form_.filters, (row + rows) * form_.filters, is_tight ? products : tight);
  }

  backend::Operand filter_;
  int64_t panel_,
      panels_;  // The filters that are packed side by side, and how many such a group has.
  Share share_;
};

// The rows are cut into chunks, whose number depends only on the shapes, so that the order of the
// sum is the same for any number of threads.
class FilterKernel final : public Patches {
 public:
  FilterKernel(const backend::Task& task, backend::Fault& fault)
      : Patches(task, fault), sum_bytes_(form_.filters * pitch_ * size_) {
    constexpr int64_t kMostChunks = 32, kMostBytes = 4 << 20, kItems = 64, kFewestFilters = 48;
    const int64_t channels = form_.channels / form_.groups;
    // With enough channels an item takes one tap, whose totals then stay in the cache.
    if (channels % kGemmPadding == 0 && channels >= 64) {
      taps_ = form_.taps();
      strip_ = 192;
    }
    const int64_t chunks = std::clamp<int64_t>(kMostBytes / sum_bytes_, 1,
                                               ceil_div(kMostChunks, taps_) * (taps_ > 1 ? 2 : 1));
    chunk_ = round_up(ceil_div(form_.rows(), chunks), strip_);
    chunks_ = ceil_div(form_.rows(), chunk_);
    const int64_t bands = ceil_div(kItems, chunks_ * form_.groups * taps_);
    band_ = std::min(std::max(round_up(ceil_div(filters_, bands), 6), kFewestFilters), filters_);
    scratch_bytes = chunks_ * sum_bytes_ + task.node->type.bytes();
  }

  void launch(Buffers buffers, Address scratch) override {
    const int64_t bands = ceil_div(filters_, band_);
    const int64_t items = chunks_ * form_.groups * bands * taps_;
    const auto add_up_item = [&](int64_t i) {
      const int64_t band = i / taps_;
      add_up(buffers, scratch, band / bands / form_.groups, band / bands % form_.groups,
             band % bands * band_, i % taps_);
    };
    parallel_ranges(items, chunk_ * band_ * depth_ / taps_, 1, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) add_up_item(i);
    });
    const TileFunction add = vector_kernels().elementwise(ir::Op::Add, form_.dtype);
    char* tight = scratch.pointer() + chunks_ * sum_bytes_;
    parallel_ranges(
        form_.filters, depth_ * (chunks_ + epilogue_.cost()), 1, [&](int64_t first, int64_t last) {
          char* total = scratch.pointer() + first * pitch_ * size_;
          for (int64_t chunk = 1; chunk < chunks_; ++chunk)
            add((last - first) * pitch_, total, total, total + chunk * sum_bytes_, nullptr);
          char* rows = tight + first * depth_ * size_;
          vector_kernels().copy_rows(last - first, depth_ * size_, rows, depth_ * size_, total,
                                     pitch_ * size_);
          TileProgram::Runner(epilogue_, buffers, fault_).run(first * depth_, last * depth_, rows);
        });
  }

 private:
  void add_up(Buffers buffers, Address scratch, int64_t chunk, int64_t group, int64_t filter,
              int64_t tap) const {
    thread_local AlignedMemory memory;
    const int64_t wide = pitch_ / taps_, filters = std::min(band_, filters_ - filter);
    // Both factors are copied, to strides that do not crowd a few sets of the cache.
    const int64_t pitch = padded(wide), band_pitch = padded(filters);
    char* patches = memory.reserve(strip_ * (pitch + band_pitch) * size_);
    char* cotangents = patches + strip_ * pitch * size_;
    // Whatever lay in the padding could be slow to multiply.
    if (pitch_ > depth_) std::memset(patches, 0, strip_ * pitch * size_);
    const int64_t first = chunk * chunk_, last = std::min(form_.rows(), first + chunk_);
    const int64_t column = group * filters_ + filter;
    for (int64_t row = first; row < last; row += strip_) {
      const int64_t rows = std::min(strip_, last - row);
      copy_patches(buffers[operands_[1]].pointer(), group, row, rows, patches, pitch,
                   taps_ > 1 ? std::optional(tap) : std::nullopt);
      vector_kernels().copy_rows(
          rows, filters * size_, cotangents, band_pitch * size_,
          buffers[operands_[0]].pointer() + (row * form_.filters + column) * size_,
          form_.filters * size_);
      vector_kernels().gemm(form_.dtype, {.m = filters,
                                          .n = wide,
                                          .k = rows,
                                          .a = cotangents,
                                          .a_row = 1,
                                          .a_column = band_pitch,
                                          .b = patches,
                                          .b_row = pitch,
                                          .c = scratch.pointer() + chunk * sum_bytes_ +
                                               (column * pitch_ + tap * wide) * size_,
                                          .c_row = pitch_,
                                          .accumulate = row > first});
    }
  }

  int64_t taps_ = 1;  // The items among which the depth is divided.
  int64_t sum_bytes_;
  int64_t chunk_, chunks_;  // The rows of a chunk, and how many there are.
  int64_t band_;            // The filters that a thread takes at once.
};

}  // namespace

backend::Implementation strip_convolution(backend::Fault& fault) {
  return {.name = "strips of patches",
          .op = ir::Op::Convolution,
          .refusal =
              [](const ir::Node& node) {
                return ir::convolution_of(node).gives == ir::Convolved::Input
                           ? backend::kNotItsKind
                           : transforms::why_plain_convolution(node);
              },
          .make_kernel = [&fault](const backend::Task& task) -> KernelPointer {
            if (ir::convolution_of(*task.node).gives == ir::Convolved::Output)
              return std::make_unique<OutputKernel>(task, fault);
            return std::make_unique<FilterKernel>(task, fault);
          },
          .takes_strided_filter = true,
          .takes_epilogue = true};
}

}  // namespace tindra::cpu
