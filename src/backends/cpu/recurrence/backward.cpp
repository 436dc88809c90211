#include <cstring>
#include <numeric>

#include "backends/cpu/recurrence/sweep.h"
#include "core/vectors.h"
#include "ir/builder.h"

namespace tindra::cpu {
namespace {

using backend::Address;
using backend::Buffers;

// The positions of the results.
constexpr std::size_t kInputs = 0, kKernel = 1, kRecurrentKernel = 2, kConstants = 3,
                      kFirstState = 4;

// The products that need no particular turn wait until there are this many rows for them.
constexpr int64_t kPendingRows = 192;

class BackwardSweep : public Sweep {
 public:
  explicit BackwardSweep(const backend::Task& task)
      : Sweep(task),
        state_stride_(padded(s_.units)),
        input_stride_(padded(s_.features)),
        input_bytes_(s_.features * s_.size),
        add_(vector_kernels().elementwise(ir::Op::Add, s_.dtype)),
        cell_(make_cell()) {
    ScratchLayout shared, lane;
    kernel_ = shared.take(s_.width * input_stride_ * s_.size);
    recurrent_kernel_ = shared.take(s_.width * state_stride_ * s_.size);
    constants_ = shared.take(s_.constants * s_.band_rows * row_bytes_);
    kernel_sum_ = lane.take(s_.features * stride_ * s_.size);
    recurrent_kernel_sum_ = lane.take(s_.units * stride_ * s_.size);
    constant_sums_ = lane.take(s_.constants * s_.band_rows * row_bytes_);
    to_input_ = lane.take(kPendingRows * stride_ * s_.size);
    to_state_ =
        s_.cell.gates_share_cotangents ? to_input_ : lane.take(kPendingRows * stride_ * s_.size);
    inputs_ = lane.take(kPendingRows * input_stride_ * s_.size);
    input_cotangents_ = lane.take(kPendingRows * input_stride_ * s_.size);
    states_ = lane.take(s_.states * s_.band_rows * state_stride_ * s_.size);
    lane_bytes_ = lane.bytes();
    lanes_ = shared.take(s_.lanes * lane_bytes_);
    scratch_bytes = shared.bytes();
  }

  void launch(Buffers buffers, Address scratch) override {
    char* shared = scratch.pointer();
    std::memset(shared, 0, constants_);
    transpose(shared + kernel_, input_stride_, operand(buffers, ir::kKernel), s_.features);
    transpose(shared + recurrent_kernel_, state_stride_, operand(buffers, ir::kRecurrentKernel),
              s_.units);
    spread_constants(buffers, shared + constants_);
    parallel_for(s_.lanes, [&](int64_t lane) {
      std::memset(shared + lanes_ + lane * lane_bytes_, 0, lane_bytes_);
    });
    for_each_band(buffers, [&](const Band& band, int64_t lane) {
      run_band(band, buffers, shared, shared + lanes_ + lane * lane_bytes_);
    });

    const char* lanes = shared + lanes_;
    sum_lanes(result(buffers, kKernel), s_.features, s_.width, lanes + kernel_sum_, stride_, 1);
    sum_lanes(result(buffers, kRecurrentKernel), s_.units, s_.width, lanes + recurrent_kernel_sum_,
              stride_, 1);
    sum_lanes(result(buffers, kConstants), s_.constants, s_.units, lanes + constant_sums_, s_.units,
              s_.band_rows);
  }

 private:
  // Its buffers are each saved value, each constant, each old state, each state's cotangent, each
  // constant's running cotangent, and the cotangents of the two products.
  [[nodiscard]] TileProgram make_cell() const {
    CellLoop loop(s_);
    ir::Values arguments;
    for (int64_t i = 0; i < s_.cell.saved + s_.constants + s_.states; ++i)
      extend(arguments, loop.read(loop.add_buffer()));
    const int first_seed = loop.buffers();
    for (int64_t i = 0; i < s_.states; ++i)
      extend(arguments, loop.read(loop.add_buffer(1, seed_stride(i))));
    const ir::Values pulled = ir::apply_cell(s_.cell.backward, arguments);
    for (int i = 0; i < s_.states; ++i)
      loop.write(first_seed + i, {pulled[2 * s_.gates + s_.constants + i]});
    for (int64_t c = 0; c < s_.constants; ++c) {
      const int sum = loop.add_buffer();
      loop.write(sum, {ir::binary(ir::Op::Add, loop.read(sum)[0], pulled[2 * s_.gates + c])});
    }
    for (int product = 0; product < (s_.cell.gates_share_cotangents ? 1 : 2); ++product) {
      loop.write(loop.add_buffer(s_.gates, stride_), part(pulled, product * s_.gates, s_.gates));
    }
    return loop.finish();
  }

  // A product is added to the first state's cotangent, so that one has padded rows.
  [[nodiscard]] int64_t seed_stride(int64_t state) const {
    return state == 0 ? state_stride_ : s_.units;
  }

  void transpose(char* to, int64_t stride, const char* from, int64_t rows) const {
    vector_kernels().transpose(static_cast<int>(s_.size), rows, s_.width, to, stride, from,
                               s_.width);
  }

  // Row r of `out` is the sum, over all lanes, of the r-th run of `copies` rows.
  void sum_lanes(char* out, int64_t rows, int64_t width, const char* parts, int64_t stride,
                 int64_t copies) const {
    for (int64_t r = 0; out && r < rows; ++r, out += width * s_.size) {
      std::memset(out, 0, width * s_.size);
      for (int64_t i = 0; i < s_.lanes * copies; ++i) {
        add_(width, out, out,
             parts + i / copies * lane_bytes_ + (r * copies + i % copies) * stride * s_.size,
             nullptr);
      }
    }
  }

  // Does the products of the pending rows [first, kPendingRows), whose old outputs are `outputs`.
  void flush(int64_t first, const int64_t* places, const char* outputs, Buffers buffers,
             const char* shared, char* own) const {
    const VectorKernels& kernels = vector_kernels();
    const int64_t rows = kPendingRows - first;
    const char* to_input = own + to_input_ + first * stride_ * s_.size;
    const int64_t stride_bytes = input_stride_ * s_.size;
    if (result(buffers, kRecurrentKernel)) {
      kernels.gemm(s_.dtype, {s_.units, s_.width, rows, outputs, 1, s_.units,
                              own + to_state_ + first * stride_ * s_.size, stride_,
                              own + recurrent_kernel_sum_, stride_, true});
    }
    if (result(buffers, kKernel)) {
      for (int64_t r = 0; r < rows; ++r) {
        kernels.copy_rows(1, input_bytes_, own + inputs_ + r * stride_bytes, 0,
                          operand(buffers, ir::kInputs) + places[first + r] * input_bytes_, 0);
      }
      kernels.gemm(s_.dtype, {s_.features, s_.width, rows, own + inputs_, 1, input_stride_,
                              to_input, stride_, own + kernel_sum_, stride_, true});
    }
    if (char* out = result(buffers, kInputs)) {
      kernels.gemm(s_.dtype, {rows, s_.features, s_.width, to_input, stride_, 1, shared + kernel_,
                              input_stride_, own + input_cotangents_, input_stride_, false});
      for (int64_t r = 0; r < rows; ++r) {
        kernels.copy_rows(1, input_bytes_, out + places[first + r] * input_bytes_, 0,
                          own + input_cotangents_ + r * stride_bytes, 0);
      }
    }
  }

  // Goes back to the row's previous unmasked step and returns its place, or -1 at the start. It
  // adds to `seed` the cotangents of all outputs that that step gave.
  int64_t step_back(int64_t row, int64_t& left, char* seed, Buffers buffers) const {
    const std::size_t position = ir::kFirstState + s_.states;
    const bool has_sequence = !task_.node->inputs[position]->shape().empty();
    while (left > 0) {
      const int64_t place = row * s_.steps + s_.step(--left);
      const bool live = operand(buffers, ir::kMask)[place];
      if (seed && has_sequence && (live || s_.hold_output)) {
        add_(s_.units, seed, seed, operand(buffers, position) + place * row_bytes_, nullptr);
      }
      if (live) return place;
      if (char* out = result(buffers, kInputs))
        std::memset(out + place * input_bytes_, 0, input_bytes_);
    }
    return -1;
  }

  void run_band(const Band& band, Buffers buffers, char* shared, char* own) const {
    const int64_t rows = std::ssize(band.rows);
    const auto seed = [&](int64_t i, int64_t r) {
      return own + states_ + (i * s_.band_rows * state_stride_ + r * seed_stride(i)) * s_.size;
    };
    for (int64_t i = 0; i < s_.states; ++i) {
      const char* given = operand(buffers, ir::kFirstState + s_.states + 1 + i);
      for (int64_t r = 0; r < rows; ++r)
        std::memcpy(seed(i, r), given + band.rows[r] * row_bytes_, row_bytes_);
    }

    std::vector<Address> cell(s_.cell.saved + 2 * s_.constants + 2 * s_.states + 2);
    Address* constants = &cell[s_.cell.saved];
    Address* old_states = constants + s_.constants;
    Address* sums = old_states + 2 * s_.states;
    Address* products = sums + s_.constants;
    for (int64_t c = 0; c < s_.constants; ++c) {
      constants[c].base = shared + constants_ + c * s_.band_rows * row_bytes_;
      sums[c].base = own + constant_sums_ + c * s_.band_rows * row_bytes_;
    }
    for (int64_t i = 0; i < s_.states; ++i) old_states[s_.states + i].base = seed(i, 0);
    backend::Fault no_fault;
    TileProgram::Runner runner(cell_, cell, no_fault);

    char* tape = elements<char>(buffers, task_.operands.back().buffer);
    int64_t slot = std::accumulate(band.live.begin(), band.live.end(), band.first_slot);
    const auto slots = [&](int64_t i) { return tape + (i * s_.slots + slot) * row_bytes_; };
    PrefetchList upcoming;
    std::vector<int64_t> left(rows, s_.steps), places(kPendingRows);
    // Pending rows fill from the end, so that they are in the order of the tape's slots.
    int64_t first = kPendingRows;
    for (int64_t turn = std::ssize(band.live); turn-- > 0;) {
      const int64_t live = band.live[turn];
      upcoming.clear();
      slot -= live;
      first -= live;
      for (int64_t r = 0; r < live; ++r) {
        places[first + r] = step_back(band.rows[r], left[r], seed(0, r), buffers);
        upcoming.add(operand(buffers, ir::kInputs) + places[first + r] * input_bytes_,
                     input_bytes_);
        if (char* out = result(buffers, kInputs))
          upcoming.add(out + places[first + r] * input_bytes_, input_bytes_);
      }
      for (int64_t i = 0; turn > 0 && i < s_.states + s_.cell.saved; ++i) {
        upcoming.add(slots(i) - band.live[turn - 1] * row_bytes_, band.live[turn - 1] * row_bytes_);
      }
      Upcoming pieces = upcoming.pieces();
      for (int64_t i = 0; i < s_.cell.saved; ++i) cell[i].base = slots(s_.states + i);
      for (int64_t i = 0; i < s_.states; ++i) old_states[i].base = slots(i);
      products[0].base = own + to_input_ + first * stride_ * s_.size;
      products[1].base = own + to_state_ + first * stride_ * s_.size;
      runner.run(0, live * s_.units);
      vector_kernels().gemm(s_.dtype, {live, s_.units, s_.width, products[1].base, stride_, 1,
                                       shared + recurrent_kernel_, state_stride_, seed(0, 0),
                                       state_stride_, true, &pieces});
      if (turn == 0 || first < band.live[turn - 1]) {
        flush(std::exchange(first, kPendingRows), places.data(), slots(0), buffers, shared, own);
      }
    }

    for (int64_t r = 0; r < rows; ++r) {
      step_back(band.rows[r], left[r], nullptr, buffers);
      for (int64_t i = 0; i < s_.states; ++i) {
        if (char* out = result(buffers, kFirstState + i))
          std::memcpy(out + band.rows[r] * row_bytes_, seed(i, r), row_bytes_);
      }
    }
  }

  int64_t state_stride_, input_stride_, input_bytes_;
  TileFunction add_;
  TileProgram cell_;
  // Offsets in the scratch, where the kernels are transposed, and then in a lane's part of it.
  int64_t kernel_, recurrent_kernel_, constants_, lanes_, lane_bytes_;
  int64_t kernel_sum_, recurrent_kernel_sum_, constant_sums_, to_input_, to_state_, inputs_,
      input_cotangents_, states_;
};

}  // namespace

KernelPointer make_backward_sweep(const backend::Task& task) {
  return std::make_unique<BackwardSweep>(task);
}

}  // namespace tindra::cpu
