// Depthwise convolution and its gradients, a line of pixels at a time, with channels in the lanes
// of a vector.
#include <algorithm>
#include <cstring>

#include "backends/cpu/aligned_memory.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/tile_program.h"
#include "ir/convolution.h"

namespace tindra::cpu {
namespace {

using ir::Convolved;

// A tap, and the position along its axis that it reads.
struct Reach {
  int64_t tap, position;
};
using Reaches = std::vector<Reach>;

// Positions `step` apart from `first`, whose taps are the same and move by `moves` at each.
struct PixelRun {
  int64_t first, count, step, moves;
  Reaches reaches;
};

// What each position of the result reads. The input's gradient reads the places that read it.
std::vector<Reaches> reaches_along(const ir::ConvolutionAxis& a, bool is_transposed) {
  std::vector<Reaches> all(is_transposed ? a.space : a.places);
  for (int64_t tap = 0; tap < a.taps; ++tap) {
    for (int64_t place = 0; place < a.places; ++place) {
      const int64_t position = place * a.stride + tap * a.dilation - a.padding;
      if (position < 0 || position >= a.space) continue;
      all[is_transposed ? position : place].push_back({tap, is_transposed ? place : position});
    }
  }
  return all;
}

std::vector<PixelRun> runs_along(const ir::ConvolutionAxis& a, bool is_transposed) {
  const std::vector<Reaches> all = reaches_along(a, is_transposed);
  const int64_t step = is_transposed ? a.stride : 1;
  std::vector<PixelRun> runs;
  for (int64_t phase = 0; phase < step; ++phase) {
    for (int64_t i = phase; i < std::ssize(all); i += step) {
      if (i == phase || !std::ranges::equal(all[i], all[i - step], {}, &Reach::tap, &Reach::tap))
        runs.push_back({i, 0, step, is_transposed ? 1 : a.stride, all[i]});
      ++runs.back().count;
    }
  }
  return runs;
}

class DepthwiseKernel final : public backend::Kernel {
 public:
  DepthwiseKernel(const backend::Task& task, backend::Fault& fault)
      : form_(ir::convolution_of(*task.node)),
        operands_{task.operands[0].buffer, task.operands[1].buffer},
        epilogue_(task.epilogue.value()),
        fault_(fault),
        is_transposed_(form_.gives == Convolved::Input),
        size_(static_cast<int64_t>(itemsize(form_.dtype))),
        pixel_(form_.channels * size_),
        filter_bytes_(form_.taps() * pixel_),
        deep_(reaches_along(form_.axes[0], is_transposed_)),
        down_(reaches_along(form_.axes[1], is_transposed_)),
        across_(runs_along(form_.axes[2], is_transposed_)),
        read_(form_.extents(is_transposed_ ? &ir::ConvolutionAxis::places
                                           : &ir::ConvolutionAxis::space)),
        width_(is_transposed_ ? form_.axes[2].space : form_.axes[2].places),
        lines_(form_.batch * std::ssize(deep_) * std::ssize(down_)),
        // By the shape alone, so that the order of the sum is the same for any number of threads.
        chunks_(std::clamp<int64_t>(form_.rows() / 256, std::min<int64_t>(lines_, 16),
                                    std::min<int64_t>(lines_, 256))) {
    scratch_bytes = (form_.gives == Convolved::Filter ? chunks_ + 1 : 1) * filter_bytes_;
  }

  void launch(backend::Buffers buffers, backend::Address scratch) override {
    char *first = buffers[operands_[0]].pointer(), *second = buffers[operands_[1]].pointer();
    if (form_.gives == Convolved::Filter)
      return give_filter(buffers, first, second, scratch.pointer());
    char* weights = scratch.pointer();
    vector_kernels().transpose(static_cast<int>(size_), form_.channels, form_.taps(), weights,
                               form_.channels, second, form_.taps());
    const int64_t length = width_ * form_.channels;
    parallel_ranges(lines_, length * (form_.taps() + epilogue_.cost()), 1,
                    [&](int64_t from, int64_t to) {
                      thread_local AlignedMemory memory;
                      char* out = memory.reserve(length * size_);
                      TileProgram::Runner runner(epilogue_, buffers, fault_);
                      for (int64_t line = from; line < to; ++line) {
                        convolve_line(line, first, weights, out);
                        runner.run(line * length, (line + 1) * length, out);
                      }
                    });
  }

 private:
  void give_filter(backend::Buffers buffers, char* cotangent, const char* x, char* sums) const {
    parallel_ranges(chunks_, form_.rows() / chunks_ * form_.taps() * form_.channels, 1,
                    [&](int64_t from, int64_t to) {
                      for (int64_t chunk = from; chunk < to; ++chunk) {
                        char* own = sums + chunk * filter_bytes_;
                        std::memset(own, 0, filter_bytes_);
                        for (int64_t line = lines_ * chunk / chunks_;
                             line < lines_ * (chunk + 1) / chunks_; ++line)
                          convolve_line(line, x, own, cotangent + line * width_ * pixel_);
                      }
                    });
    const int64_t count = form_.taps() * form_.channels;
    const TileFunction add = vector_kernels().elementwise(ir::Op::Add, form_.dtype);
    parallel_ranges(count, 8 * chunks_, 64, [&](int64_t from, int64_t to) {
      char* total = sums + from * size_;
      for (int64_t chunk = 1; chunk < chunks_; ++chunk)
        add(to - from, total, total, total + chunk * filter_bytes_, nullptr);
    });
    char* totals = sums + chunks_ * filter_bytes_;
    vector_kernels().transpose(static_cast<int>(size_), form_.taps(), form_.channels, totals,
                               form_.taps(), sums, form_.channels);
    TileProgram::Runner(epilogue_, buffers, fault_).run(0, count, totals);
  }

  // `weights` is (taps, channels).
  void convolve_line(int64_t line, const char* in, char* weights, char* out) const {
    const int64_t plane = line / std::ssize(down_), image = plane / std::ssize(deep_);
    std::array<Depthwise::Tap, Depthwise::kMostTaps> taps;
    for (const PixelRun& run : across_) {
      int64_t count = 0;
      for (const Reach& z : deep_[plane % std::ssize(deep_)]) {
        for (const Reach& y : down_[line % std::ssize(down_)]) {
          const int64_t start =
              ((image * read_[0] + z.position) * read_[1] + y.position) * read_[2];
          const int64_t tap = (z.tap * form_.axes[1].taps + y.tap) * form_.axes[2].taps;
          for (const Reach& x : run.reaches)
            taps[count++] = {in + (start + x.position) * pixel_, weights + (tap + x.tap) * pixel_};
        }
      }
      vector_kernels().depthwise(
          form_.dtype,
          {run.count, form_.channels, count, taps.data(), run.moves * form_.channels,
           out + run.first * pixel_, run.step * form_.channels, form_.gives == Convolved::Filter});
    }
  }

  ir::Convolution form_;
  std::array<int, 2> operands_;
  TileProgram epilogue_;
  backend::Fault& fault_;
  bool is_transposed_;
  int64_t size_, pixel_, filter_bytes_;
  std::vector<Reaches> deep_, down_;
  std::vector<PixelRun> across_;
  Shape read_;  // The spatial extents of the array that the taps read.
  int64_t width_, lines_, chunks_;
};

std::string depthwise_refusal(const ir::Node& node) {
  const ir::Convolution form = ir::convolution_of(node);
  if (form.groups == 1 || form.channels != form.groups || form.taps() == 1)
    return backend::kNotItsKind;
  if (form.filters != form.channels) return "a channel has several filters";
  if (form.channels < kGemmPadding) return "its channels do not fill a vector";
  if (form.taps() > Depthwise::kMostTaps) return "the window is large";
  // The tables of taps are as long as the axes.
  if (std::ranges::max(form.extents(&ir::ConvolutionAxis::space)) > 1 << 14)
    return "an axis is long";
  return form.rows() == 0 || form.type_of(Convolved::Input).size() == 0 ? "it is empty" : "";
}

}  // namespace

backend::Implementation depthwise_convolution(backend::Fault& fault) {
  return {.name = "depthwise by lines",
          .op = ir::Op::Convolution,
          .refusal = depthwise_refusal,
          .make_kernel =
              [&fault](const backend::Task& task) {
                return std::make_unique<DepthwiseKernel>(task, fault);
              },
          .takes_epilogue = true};
}

}  // namespace tindra::cpu
