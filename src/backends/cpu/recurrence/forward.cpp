#include <cstring>

#include "backends/cpu/recurrence/sweep.h"
#include "core/vectors.h"

namespace tindra::cpu {
namespace {

using backend::Address;
using backend::Buffers;

class ForwardSweep : public Sweep {
 public:
  explicit ForwardSweep(const backend::Task& task)
      : Sweep(task), keeps_tape_(task.results.back() != backend::kNone), cell_(make_cell()) {
    ScratchLayout shared, lane;
    kernel_ = shared.take(s_.features * stride_ * s_.size);
    recurrent_kernel_ = shared.take(s_.units * stride_ * s_.size);
    constants_ = shared.take(s_.constants * s_.band_rows * row_bytes_);
    inputs_ = lane.take(s_.band_rows * s_.features * s_.size);
    from_input_ = lane.take(s_.band_rows * stride_ * s_.size);
    from_state_ = lane.take(s_.band_rows * stride_ * s_.size);
    states_ = lane.take(2 * s_.states * s_.band_rows * row_bytes_);
    lane_bytes_ = lane.bytes();
    lanes_ = shared.take(s_.lanes * lane_bytes_);
    scratch_bytes = shared.bytes();
  }

  void launch(Buffers buffers, Address scratch) override {
    char* shared = scratch.pointer();
    const auto copy_rows = vector_kernels().copy_rows;
    const int64_t bytes = s_.width * s_.size;
    std::memset(shared, 0, constants_);
    copy_rows(s_.features, bytes, shared + kernel_, stride_ * s_.size,
              operand(buffers, ir::kKernel), bytes);
    copy_rows(s_.units, bytes, shared + recurrent_kernel_, stride_ * s_.size,
              operand(buffers, ir::kRecurrentKernel), bytes);
    spread_constants(buffers, shared + constants_);
    for_each_band(buffers, [&](const Band& band, int64_t lane) {
      run_band(band, buffers, shared, shared + lanes_ + lane * lane_bytes_);
    });
  }

 private:
  // Its buffers are the two products, each constant, each old state, each new state, each saved
  // value.
  [[nodiscard]] TileProgram make_cell() const {
    CellLoop loop(s_);
    ir::Values arguments = loop.read(loop.add_buffer(s_.gates, stride_));
    extend(arguments, loop.read(loop.add_buffer(s_.gates, stride_)));
    for (int64_t i = 0; i < s_.constants + s_.states; ++i)
      extend(arguments, loop.read(loop.add_buffer()));
    const ir::Values results = ir::apply_cell(s_.cell.forward, arguments);
    for (const ir::Value& value : part(results, 0, keeps_tape_ ? results.size() : s_.states)) {
      loop.write(loop.add_buffer(), {value});
    }
    return loop.finish();
  }

  void run_band(const Band& band, Buffers buffers, char* shared, char* own) const {
    const VectorKernels& kernels = vector_kernels();
    const char* mask = operand(buffers, ir::kMask);
    char* sequence = result(buffers, 0);
    char* tape = result(buffers, 1 + s_.states);
    const int64_t input_bytes = s_.features * s_.size;
    const int64_t turns = std::ssize(band.live);
    int64_t slot = band.first_slot;
    // Array i of the tape at the current slot. With no tape, the states of two turns alternate.
    const auto slots = [&](int64_t i, int64_t turn) {
      return tape ? tape + (i * s_.slots + slot) * row_bytes_
                  : own + states_ + (2 * i + turn % 2) * s_.band_rows * row_bytes_;
    };
    const auto finish_rows = [&](int64_t first, int64_t last, int64_t turn) {
      for (int64_t i = 0; i < s_.states; ++i) {
        for (int64_t r = first; r < last && result(buffers, 1 + i); ++r) {
          std::memcpy(result(buffers, 1 + i) + band.rows[r] * row_bytes_,
                      slots(i, turn) + r * row_bytes_, row_bytes_);
        }
      }
    };
    for (int64_t i = 0; i < s_.states; ++i) {
      for (int64_t r = 0; r < std::ssize(band.rows); ++r) {
        std::memcpy(slots(i, 0) + r * row_bytes_,
                    operand(buffers, ir::kFirstState + i) + band.rows[r] * row_bytes_, row_bytes_);
      }
    }
    finish_rows(turns ? band.live[0] : 0, std::ssize(band.rows), 0);

    std::vector<Address> cell(2 + s_.constants + 2 * s_.states + s_.cell.saved);
    cell[0].base = own + from_input_;
    cell[1].base = own + from_state_;
    for (int64_t c = 0; c < s_.constants; ++c)
      cell[2 + c].base = shared + constants_ + c * s_.band_rows * row_bytes_;
    Address* old_states = &cell[2 + s_.constants];
    backend::Fault no_fault;
    TileProgram::Runner runner(cell_, cell, no_fault);
    PrefetchList upcoming;
    std::vector<int64_t> done(band.rows.size(), 0), place(band.rows.size());

    for (int64_t turn = 0; turn < turns; ++turn) {
      const int64_t live = band.live[turn];
      upcoming.clear();
      for (int64_t r = 0; r < live; ++r) {
        do {
          place[r] = band.rows[r] * s_.steps + s_.step(done[r]++);
        } while (!mask[place[r]]);
        const char* input = operand(buffers, ir::kInputs) + place[r] * input_bytes;
        kernels.copy_rows(1, input_bytes, own + inputs_ + r * input_bytes, 0, input, 0);
        upcoming.add(s_.reverse ? input - input_bytes : input + input_bytes, input_bytes);
      }
      for (int64_t i = 0; tape && i < s_.states + s_.cell.saved; ++i) {
        upcoming.add(slots(i, turn) + (i < s_.states ? live * row_bytes_ : 0), live * row_bytes_);
      }
      Upcoming pieces = upcoming.pieces();
      kernels.gemm(s_.dtype,
                   {live, s_.width, s_.features, own + inputs_, s_.features, 1, shared + kernel_,
                    stride_, own + from_input_, stride_, false, &pieces});
      kernels.gemm(s_.dtype, {live, s_.width, s_.units, slots(0, turn), s_.units, 1,
                              shared + recurrent_kernel_, stride_, own + from_state_, stride_,
                              false, &pieces});
      for (int64_t i = 0; i < s_.states; ++i) old_states[i].base = slots(i, turn);
      for (int64_t i = 0; tape && i < s_.cell.saved; ++i)
        old_states[2 * s_.states + i].base = slots(s_.states + i, turn);
      slot += live;
      for (int64_t i = 0; i < s_.states; ++i) old_states[s_.states + i].base = slots(i, turn + 1);
      runner.run(0, live * s_.units);
      for (int64_t r = 0; sequence && r < live; ++r) {
        std::memcpy(sequence + place[r] * row_bytes_, slots(0, turn + 1) + r * row_bytes_,
                    row_bytes_);
      }
      finish_rows(turn + 1 < turns ? band.live[turn + 1] : 0, live, turn + 1);
    }
    for (int64_t r = 0; sequence && r < std::ssize(band.rows); ++r)
      fill_masked_steps(band.rows[r], mask, sequence);
  }

  void fill_masked_steps(int64_t row, const char* mask, char* sequence) const {
    const char* last = nullptr;
    for (int64_t nth = 0; nth < s_.steps; ++nth) {
      const int64_t place = row * s_.steps + s_.step(nth);
      char* output = sequence + place * row_bytes_;
      if (mask[place]) {
        last = s_.hold_output ? output : nullptr;
      } else {
        last ? std::memcpy(output, last, row_bytes_) : std::memset(output, 0, row_bytes_);
      }
    }
  }

  bool keeps_tape_;
  TileProgram cell_;
  // Offsets in the scratch, and then in a lane's part of it.
  int64_t kernel_, recurrent_kernel_, constants_, lanes_, lane_bytes_;
  int64_t inputs_, from_input_, from_state_, states_;
};

}  // namespace

KernelPointer make_forward_sweep(const backend::Task& task) {
  return std::make_unique<ForwardSweep>(task);
}

}  // namespace tindra::cpu
