// A loop that reads an array across its rows goes a block at a time. That array's block is first
// transposed into the cache, so every array is read and written in whole lines.
#include <algorithm>
#include <cstring>

#include "backends/cpu/aligned_memory.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/tile_program.h"
#include "core/dispatch.h"

namespace tindra::cpu {
namespace {

using backend::Access;
using backend::Instruction;
using backend::Loop;

constexpr int64_t kBlockSize = 32768, kBlockWidth = 512, kLeastBlock = 1024, kLeastSide = 4;

// A step of 2 along `axis` is that of a complex array's parts.
bool crosses(const Instruction& x, std::size_t axis) {
  return x.kind == Instruction::Kind::Load && x.access.dynamic == backend::kNone &&
         (x.access.strides[axis] == 1 || x.access.strides[axis] == 2) &&
         std::abs(x.access.strides.back()) >= kLeastSide;
}

// So many equal blocks of an axis, from `first` on.
struct Blocks {
  int64_t first, count, extent;
};

std::vector<Blocks> blocks_of(int64_t length, int64_t wanted) {
  const int64_t extent = length < 2 * wanted ? length : wanted, count = length / extent;
  std::vector<Blocks> all{{0, count, extent}};
  if (length % extent > 0) all.push_back({count * extent, 1, length % extent});
  return all;
}

// Its axes are the others, the blocks down and across, and then a block's own two.
Loop through_blocks(Loop loop, std::size_t axis, const Blocks& down, const Blocks& across) {
  const auto arrange = [&](Shape& numbers, const Shape& last) {
    numbers.pop_back();
    numbers.erase(numbers.begin() + static_cast<std::ptrdiff_t>(axis));
    numbers.insert(numbers.end(), last.begin(), last.end());
  };
  const auto move = [&](Access& access) {
    if (access.strides.empty()) return;
    const int64_t row = access.strides[axis], column = access.strides.back();
    access.offset += down.first * row + across.first * column;
    arrange(access.strides, {down.extent * row, across.extent * column, row, column});
  };
  arrange(loop.extents, {down.count, across.count, down.extent, across.extent});
  for (Instruction& instruction : loop.instructions) move(instruction.access);
  for (backend::Store& store : loop.stores) move(store.access);
  return loop;
}

// The part of a loop whose blocks have one shape.
class BlockedLoop {
 public:
  explicit BlockedLoop(Loop loop)
      : extents_(loop.extents),
        height_(extents_.end()[-2]),
        width_(extents_.back()),
        // The padding keeps a panel's rows from sharing sets of the cache.
        pitch_(width_ % 64 == 0 ? width_ + 16 : width_),
        program_(with_panels(std::move(loop))) {}

  void run(backend::Buffers buffers, backend::Fault& fault) const {
    const int64_t size = height_ * width_;
    parallel_ranges(
        program_.size() / size, size * program_.cost(), 1, [&](int64_t first, int64_t last) {
          thread_local AlignedMemory memory;
          std::vector<backend::Address> own(buffers.begin(), buffers.begin() + panels_buffer_);
          own.push_back({memory.reserve(panel_bytes_), 0});
          TileProgram::Runner runner(program_, own, fault);
          for (int64_t block = first; block < last; ++block) {
            for (const Panel& panel : panels_) fill(panel, block, own);
            runner.run(block * size, (block + 1) * size);
          }
        });
  }

 private:
  struct Panel {
    Access source;
    int64_t size;   // Of an element.
    int64_t place;  // In bytes.
  };

  // The loop, reading from panels in one more buffer.
  Loop with_panels(Loop loop) {
    for (const Instruction& x : loop.instructions)
      panels_buffer_ = std::max(panels_buffer_, x.access.buffer + 1);
    for (const backend::Store& x : loop.stores)
      panels_buffer_ = std::max(panels_buffer_, x.access.buffer + 1);
    Shape strides(extents_.size() - 2);
    strides.insert(strides.end(), {pitch_, 1});
    for (Instruction& x : loop.instructions) {
      if (!crosses(x, extents_.size() - 2)) continue;
      const auto size = static_cast<int64_t>(itemsize(x.dtype));
      panels_.push_back({x.access, size, panel_bytes_});
      x.access = {panels_buffer_, panel_bytes_ / size, strides};
      panel_bytes_ += round_up(height_ * pitch_ * size, 64);
    }
    return loop;
  }

  void fill(const Panel& panel, int64_t block, backend::Buffers buffers) const {
    constexpr int64_t kLines = 16;
    const int64_t size = panel.size, stride = panel.source.strides.back(),
                  step = panel.source.strides.end()[-2];
    const char* from = buffers[panel.source.buffer].pointer() + panel.source.offset * size;
    for (std::size_t axis = extents_.size() - 2; axis-- > 0; block /= extents_[axis])
      from += block % extents_[axis] * panel.source.strides[axis] * size;
    char* to = buffers.back().pointer() + panel.place;
    for (int64_t j = 0; j < width_;
         j += kLines, to += kLines * size, from += kLines * stride * size) {
      const int64_t lines = std::min(kLines, width_ - j);
      // The lines are too short and far apart for the processor to guess the next.
      for (int64_t next = kLines; next < std::min(2 * kLines, width_ - j); ++next) {
        for (int64_t at = 0; at < height_ * step * size; at += 64)
          __builtin_prefetch(from + next * stride * size + at, 0, 2);
      }
      if (size >= 4 && step == 1) {
        vector_kernels().transpose(static_cast<int>(size), lines, height_, to, pitch_, from,
                                   stride);
        continue;
      }
      dispatch_size(size, [=, height = height_, pitch = pitch_](auto n) {
        for (int64_t line = 0; line < lines; ++line) {
          for (int64_t i = 0; i < height; ++i)
            std::memcpy(to + (i * pitch + line) * n, from + (line * stride + i * step) * n, n);
        }
      });
    }
  }

  Shape extents_;
  int64_t height_, width_, pitch_;
  std::vector<Panel> panels_;
  int panels_buffer_ = 0;
  int64_t panel_bytes_ = 0;
  TileProgram program_;
};

class TransposingLoop final : public backend::Kernel {
 public:
  TransposingLoop(const Loop& loop, std::size_t axis, backend::Fault& fault) : fault_(fault) {
    const std::vector<Blocks> columns = blocks_of(loop.extents.back(), kBlockWidth);
    for (const Blocks& down :
         blocks_of(loop.extents[axis], round_up(kBlockSize / columns[0].extent, 16))) {
      for (const Blocks& across : columns)
        parts_.emplace_back(through_blocks(loop, axis, down, across));
    }
  }

  void launch(backend::Buffers buffers, backend::Address /*scratch*/) override {
    for (const BlockedLoop& part : parts_) part.run(buffers, fault_);
  }

 private:
  std::vector<BlockedLoop> parts_;
  backend::Fault& fault_;
};

}  // namespace

KernelPointer make_transposing_loop(const backend::Loop& loop, backend::Fault& fault) {
  const int64_t width = loop.extents.back();
  for (std::size_t axis = 0; axis + 1 < loop.extents.size(); ++axis) {
    const int64_t height = loop.extents[axis];
    if (std::min(height, width) >= kLeastSide && height * width >= kLeastBlock &&
        std::ranges::any_of(loop.instructions,
                            [&](const Instruction& x) { return crosses(x, axis); }))
      return std::make_unique<TransposingLoop>(loop, axis, fault);
  }
  return nullptr;
}

}  // namespace tindra::cpu
