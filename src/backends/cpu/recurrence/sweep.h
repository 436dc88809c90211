// What the CPU's two sweeps of a recurrence share.
//
// Rows never interact, so each thread takes bands of rows through all of time with no barrier. A
// band's turn i is the i-th unmasked step of each of its rows, which are sorted longest first: the
// live rows are always a prefix, and a masked step costs nothing. Projections and weight gradients
// are computed on the way, while their operands are in the cache. If rows are few and weights
// many, there is one lane, and a team of threads divides each product's columns and the cell's
// rows.
//
// ForwardSweep takes a Recurrence's operands, and returns its results and then the tape.
// BackwardSweep takes a RecurrenceGrad's operands and then the tape, and returns its results. An
// output's cotangent is a scalar where it is zero.
#pragma once

#include "backends/cpu/kernels.h"
#include "backends/cpu/recurrence/panels.h"
#include "backends/cpu/tile_program.h"
#include "compiler/lower.h"
#include "transforms/cell_passes.h"

namespace tindra::cpu {

struct Band {
  std::vector<int64_t> rows;  // Longest first.
  std::vector<int64_t> live;  // For each iteration.
  int64_t first_slot = 0;     // In the tape, which has a slot for each live row of each iteration.
};

struct SweepShape : ir::RecurrenceLayout {
  explicit SweepShape(const ir::Node& node);

  transforms::CellPasses cell;
  int64_t size;  // Of an element.

  int team;       // The threads that share a step.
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

// A step's arithmetic on (rows, units), as one program for each phase. Its buffers are matrices
// whose rows hold some values of each unit side by side.
class CellLoop {
 public:
  explicit CellLoop(const SweepShape& shape) : shape_(shape), writes_(shape.cell.stages + 1) {}

  // The number of a new buffer whose rows are `stride` apart.
  int add_buffer(int64_t stride);
  [[nodiscard]] ir::Values read(int buffer, int64_t count = 1) const;
  void write(int buffer, int64_t position, const ir::Value& value, int phase);
  void finish();

  [[nodiscard]] std::size_t buffers() const { return matrices_.size(); }
  [[nodiscard]] Shape shape() const { return {shape_.band_rows, shape_.units}; }
  void run(int phase, backend::Buffers buffers, int64_t rows) const;

 private:
  const SweepShape& shape_;
  ir::Values matrices_;
  std::vector<std::vector<compiler::Root>> writes_;
  std::vector<std::optional<TileProgram>> programs_;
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
  // A matrix in a lane's scratch that is also a buffer of the cell.
  struct Rows {
    int64_t offset = 0, stride = 0;
    int buffer = backend::kNone;
  };

  explicit Sweep(const backend::Task& task)
      : task_(task), s_(*task.node), cell_(s_), row_bytes_(s_.units * s_.size) {}

  Rows add_rows(int64_t rows, int64_t stride);
  // One buffer for each of `count` values, which are added to `values`.
  std::vector<Rows> add_values(int64_t count, ir::Values& values);
  // Once all scratch has been taken.
  void finish_layout();
  // The cell's buffers in a lane.
  [[nodiscard]] std::vector<backend::Address> bind(char* own) const;

  [[nodiscard]] const char* operand(backend::Buffers buffers, std::size_t i) const {
    return elements<char>(buffers, task_.operands[i].buffer);
  }
  // Null if nothing uses it.
  [[nodiscard]] char* result(backend::Buffers buffers, std::size_t i) const {
    return elements<char>(buffers, task_.results[i]);
  }

  // Copies a band's rows of a (batch, count * units) array to one matrix for each value, or back.
  void load_band(const Band& band, const char* from, const std::vector<Rows>& to, char* own) const;
  void store_band(const Band& band, char* to, const std::vector<Rows>& from, const char* own) const;
  // Calls f(band, its lane's scratch) for every band, each lane on one thread.
  void for_each_band(backend::Buffers buffers, char* scratch,
                     FunctionRef<void(const Band&, char*)> f) const;

  backend::Task task_;
  SweepShape s_;
  CellLoop cell_;
  int64_t row_bytes_;
  ScratchLayout shared_, lane_;
  int64_t first_lane_ = 0;  // In the scratch.

 private:
  std::vector<Rows> all_rows_;
};

KernelPointer make_forward_sweep(const backend::Task& task);
KernelPointer make_backward_sweep(const backend::Task& task);

}  // namespace tindra::cpu
