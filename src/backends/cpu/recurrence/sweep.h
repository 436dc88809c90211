// What the CPU's two sweeps of a recurrence share.
//
// Rows never interact, so each thread takes bands of rows through all of time with no barrier. A
// band's turn i is the i-th unmasked step of each of its rows, which are sorted longest first: the
// live rows are always a prefix, and a masked step costs nothing. Projections and weight gradients
// are computed on the way, while their operands are in the cache.
//
// ForwardSweep takes a Recurrence's operands, and returns its results and then the tape.
// BackwardSweep takes a RecurrenceGrad's operands and then the tape, and returns its results. The
// sequence's cotangent is a scalar where it is zero.
#pragma once

#include "backends/cpu/kernels.h"
#include "backends/cpu/tile_program.h"
#include "transforms/cell_passes.h"

namespace tindra::cpu {

// A row stride that Gemm accepts and that does not crowd a few sets of the cache.
int64_t padded(int64_t width);

struct Band {
  std::vector<int64_t> rows;  // Longest first.
  std::vector<int64_t> live;  // For each turn.
  int64_t first_slot = 0;     // In the tape, which has a slot for each live row of each turn.
};

struct SweepShape : ir::RecurrenceSizes {
  SweepShape(const ir::RecurrenceSizes& sizes, const ir::Graph& cell);

  transforms::CellPasses cell;
  int64_t size;   // Of an element.
  int64_t width;  // Of all gates.
  int64_t lanes;  // Lane l takes bands l, l + lanes, and so on, on one thread.
  int64_t bands;
  int64_t band_rows;  // The most.
  // The tape is a (slots, units) array for each old state and each saved value.
  int64_t slots;

  [[nodiscard]] ir::Type tape_type() const { return {dtype, {states + cell.saved, slots, units}}; }
  [[nodiscard]] std::vector<Band> make_bands(const bool* mask) const;
  // The step that is the `nth` in the order of the forward sweep.
  [[nodiscard]] int64_t step(int64_t nth) const { return reverse ? steps - 1 - nth : nth; }
};

// Builds the Loop of a cell over (band rows, units). Each matrix is the next buffer.
class CellLoop {
 public:
  explicit CellLoop(const SweepShape& shape) : shape_(shape) {}

  // A buffer whose rows are `stride` apart and hold `count` values for each unit, side by side.
  int add_buffer(int64_t count = 1, int64_t stride = 0);
  [[nodiscard]] ir::Values read(int buffer) const;
  void write(int buffer, const ir::Values& values);
  [[nodiscard]] TileProgram finish() const;
  [[nodiscard]] int buffers() const { return static_cast<int>(matrices_.size()); }

 private:
  const SweepShape& shape_;
  ir::Values matrices_;
  std::vector<int64_t> counts_;
  std::vector<std::pair<int, ir::Values>> writes_;
};

// Hands out aligned pieces of a kernel's scratch.
class ScratchLayout {
 public:
  int64_t take(int64_t bytes) { return std::exchange(bytes_, bytes_ + round_up(bytes, 64)); }
  [[nodiscard]] int64_t bytes() const { return bytes_; }

 private:
  int64_t bytes_ = 0;
};

class Sweep : public backend::Kernel {
 protected:
  explicit Sweep(const backend::Task& task)
      : task_(task),
        s_(ir::sweep_sizes(*task.node), *task.node->body),
        stride_(padded(s_.width)),
        row_bytes_(s_.units * s_.size) {}

  [[nodiscard]] const char* operand(backend::Buffers buffers, std::size_t i) const {
    return elements<char>(buffers, task_.operands[i].buffer);
  }
  // Null if nothing uses it.
  [[nodiscard]] char* result(backend::Buffers buffers, std::size_t i) const {
    return elements<char>(buffers, task_.results[i]);
  }

  // Writes each constant once for each row of a band, so that a cell reads it like any other value.
  void spread_constants(backend::Buffers buffers, char* to) const;
  // Calls f(band, lane) for every band, each lane on one thread.
  void for_each_band(backend::Buffers buffers, FunctionRef<void(const Band&, int64_t)> f) const;

  backend::Task task_;
  SweepShape s_;
  int64_t stride_;  // Of a row of gates.
  int64_t row_bytes_;
};

KernelPointer make_forward_sweep(const backend::Task& task);
KernelPointer make_backward_sweep(const backend::Task& task);

}  // namespace tindra::cpu
