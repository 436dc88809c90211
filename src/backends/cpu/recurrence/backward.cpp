#include <cstring>
#include <numeric>

#include "backends/cpu/recurrence/sweep.h"
#include "compiler/simplify.h"
#include "core/interrupts.h"
#include "core/vectors.h"
#include "ir/builder.h"

namespace tindra::cpu {
namespace {

using backend::Address;
using backend::Buffers;

// The products that need no particular turn wait until there are this many rows for them.
constexpr int64_t kPendingRows = 192;

class BackwardSweep : public Sweep {
 public:
  explicit BackwardSweep(const backend::Task& task)
      : Sweep(task), add_(vector_kernels().elementwise(ir::Op::Add, s_.dtype)) {
    for (const ir::Feed& feed : s_.feeds)
      feeds_.push_back(add_product(feed.projected ? feed.features : 0, feed.inputs));
    for (const transforms::Product& product : s_.cell.products)
      products_.push_back(add_product(s_.units, product.gates));
    write_cell();
    finish_layout();
  }

  void launch(Buffers buffers, Address scratch) override {
    char* shared = scratch.pointer();
    for_each_matrix([&](const Product& p, std::size_t position, int64_t column, int64_t stride) {
      p.transpose.pack(shared + p.weights, operand(buffers, position) + column * s_.size, stride,
                       true);
    });
    in_team(s_.lanes * s_.team, s_.lanes * lane_.bytes(), [&](int64_t first, int64_t last) {
      std::memset(shared + first_lane_ + first, 0, last - first);
    });
    for_each_band(buffers, shared,
                  [&](const Band& band, char* own) { run_band(band, buffers, shared, own); });
    for_each_matrix([&](const Product& p, std::size_t position, int64_t column, int64_t stride) {
      if (char* out = cotangent(buffers, position))
        p.matrix.unpack_sum(out + column * s_.size, stride, shared + first_lane_ + p.sum, s_.lanes,
                            lane_.bytes());
    });
  }

 private:
  // A product of the forward sweep. Its `operand` and the cotangent of its `result` are pending
  // rows.
  struct Product {
    Panels matrix, transpose;
    int64_t weights;  // The transpose, in the shared scratch.
    int64_t sum;      // The matrix's cotangent, in a lane's.
    Rows operand, result, to_operand;
  };

  Product add_product(int64_t depth, int64_t count) {
    const Panels matrix(s_.dtype, depth, count * s_.units, s_.team),
        transpose(s_.dtype, count * s_.units, depth, s_.team);
    return {matrix,
            transpose,
            shared_.take(transpose.bytes()),
            lane_.take(matrix.bytes()),
            add_rows(kPendingRows, padded(depth)),
            add_rows(kPendingRows, padded(count * s_.units)),
            add_rows(kPendingRows, padded(depth))};
  }

  // Gives `f` each product, with its matrix's operand, first column there, and stride.
  void for_each_matrix(FunctionRef<void(const Product&, std::size_t, int64_t, int64_t)> f) const {
    for (std::size_t i = 0; i < feeds_.size(); ++i) {
      if (s_.feeds[i].projected)
        f(feeds_[i], s_.feeds[i].operand + 1, 0, s_.feeds[i].inputs * s_.units);
    }
    for (std::size_t i = 0; i < products_.size(); ++i)
      f(products_[i], ir::kRecurrentKernel, s_.cell.products[i].first_gate * s_.units,
        s_.gates * s_.units);
  }

  // Of an operand, or null.
  [[nodiscard]] char* cotangent(Buffers buffers, std::size_t position) const {
    return result(buffers, position - 1);
  }
  [[nodiscard]] bool is_given(int64_t output) const {
    return !task_.node->inputs[s_.operands + output]->shape().empty();
  }

  void write_cell() {
    ir::Values arguments, sums, unread;
    taped_ = add_values(s_.cell.saved, arguments);
    constants_ = add_values(s_.constants, arguments);
    taped_ = joined(add_values(s_.states, arguments), taped_);
    seeds_ = add_values(s_.states, arguments);
    for (int64_t i = 0; i < s_.outputs; ++i) {
      if (is_given(i)) {
        outputs_.emplace_back(s_.operands + i, add_values(1, arguments)[0]);
      } else {
        arguments.push_back(ir::full({s_.dtype, cell_.shape()}, -0.0));
      }
    }
    std::vector<int> known(arguments.size());
    for (std::size_t i = 0; i < products_.size(); ++i) {
      extend(arguments, cell_.read(products_[i].to_operand.buffer));
      known.push_back(s_.cell.stages - s_.cell.products[i].stage);
    }
    sums_ = add_values(s_.constants, sums);
    next_seeds_ = add_values(s_.states, unread);

    const ir::Values pulled =
        compiler::simplify(ir::apply_cell(s_.cell.backward, arguments, cell_.shape()));
    const std::vector<int> phases = transforms::first_phases(s_.cell.backward, known);
    const auto write = [&](const Rows& to, int64_t first, int64_t count) {
      for (int64_t i = 0; i < count; ++i)
        cell_.write(to.buffer, i, pulled[first + i], phases[first + i]);
    };
    for (std::size_t i = 0; i < feeds_.size(); ++i)
      write(feeds_[i].result, s_.feeds[i].first_input, s_.feeds[i].inputs);
    const int64_t first_constant = s_.inputs + s_.gates,
                  first_state = first_constant + s_.constants;
    for (int64_t i = 0; i < std::ssize(products_); ++i) {
      const transforms::Product& product = s_.cell.products[i];
      write(products_[i].operand, first_state + s_.states + i, 1);
      if (!share_result(products_[i], part(s_.cell.backward.results, s_.inputs + product.first_gate,
                                           product.gates)))
        write(products_[i].result, s_.inputs + product.first_gate, product.gates);
    }
    for (int64_t i = 0; task_.results[ir::kConstants - 1] != backend::kNone && i < s_.constants;
         ++i)
      cell_.write(sums_[i].buffer, 0, ir::binary(ir::Op::Add, sums[i], pulled[first_constant + i]),
                  phases[first_constant + i]);
    for (int64_t i = 0; i < s_.states; ++i) write(next_seeds_[i], first_state + i, 1);
  }

  // Gates often have the cotangents of some inputs, as when the two are summed.
  bool share_result(Product& product, const ir::Values& gates) const {
    for (std::size_t i = 0; i < feeds_.size(); ++i) {
      const ir::Values inputs =
          part(s_.cell.backward.results, s_.feeds[i].first_input, s_.feeds[i].inputs);
      const auto found = std::search(inputs.begin(), inputs.end(), gates.begin(), gates.end());
      if (found == inputs.end()) continue;
      product.result.offset = feeds_[i].result.offset + (found - inputs.begin()) * row_bytes_;
      product.result.stride = feeds_[i].result.stride;
      return true;
    }
    return false;
  }

  [[nodiscard]] char* row(char* own, const Rows& rows, int64_t number) const {
    return own + rows.offset + number * rows.stride * s_.size;
  }

  // Does the products of the pending rows from `first` on.
  void flush(int64_t first, const std::vector<int64_t>& places, Buffers buffers, const char* shared,
             char* own) const {
    const int64_t rows = kPendingRows - first;
    const auto copy_rows = vector_kernels().copy_rows;
    for (std::size_t i = 0; i < feeds_.size(); ++i) {
      const ir::Feed& feed = s_.feeds[i];
      const Product& p = feeds_[i];
      const int64_t bytes = feed.features * s_.size;
      for (int64_t r = first; feed.projected && r < kPendingRows; ++r)
        copy_rows(1, bytes, row(own, p.operand, r), 0,
                  operand(buffers, feed.operand) + places[r] * bytes, 0);
      char* out = cotangent(buffers, feed.operand);
      if (!out) continue;
      p.transpose.multiply(shared + p.weights, rows, row(own, p.result, first), p.result.stride,
                           row(own, p.to_operand, first), p.to_operand.stride);
      for (int64_t r = first; r < kPendingRows; ++r)
        copy_rows(1, bytes, out + places[r] * bytes, 0,
                  row(own, feed.projected ? p.to_operand : p.result, r), 0);
    }
    for_each_matrix([&](const Product& p, std::size_t position, int64_t, int64_t) {
      if (cotangent(buffers, position))
        p.matrix.add_product(own + p.sum, rows, row(own, p.operand, first), p.operand.stride,
                             row(own, p.result, first), p.result.stride);
    });
  }

  // Takes row `r` of a band back to its previous unmasked step and returns its place, or -1 at the
  // start. It sums the cotangents of all outputs that that step gave.
  int64_t step_back(const Band& band, int64_t r, int64_t& left, Buffers buffers, char* own) const {
    for (const auto& [position, rows] : outputs_) std::memset(row(own, rows, r), 0, row_bytes_);
    while (left > 0) {
      const int64_t place = band.rows[r] * s_.steps + s_.step(--left);
      for (const auto& [position, rows] : outputs_)
        add_(s_.units, row(own, rows, r), row(own, rows, r),
             operand(buffers, position) + place * row_bytes_, nullptr);
      if (operand(buffers, ir::kMask)[place]) return place;
      for (const ir::Feed& feed : s_.feeds) {
        if (char* out = cotangent(buffers, feed.operand))
          std::memset(out + place * feed.features * s_.size, 0, feed.features * s_.size);
      }
    }
    return -1;
  }

  void list_inputs(int64_t place, Buffers buffers, PrefetchList& upcoming) const {
    for (const ir::Feed& feed : s_.feeds) {
      const int64_t bytes = feed.features * s_.size;
      if (feed.projected) upcoming.add(operand(buffers, feed.operand) + place * bytes, bytes);
      if (const char* out = cotangent(buffers, feed.operand))
        upcoming.add(out + place * bytes, bytes);
    }
  }

  void run_band(const Band& band, Buffers buffers, const char* shared, char* own) const {
    const int64_t rows = std::ssize(band.rows), iterations = std::ssize(band.live);
    load_band(band, operand(buffers, ir::kConstants), constants_, own);
    for (const Rows& sum : sums_) std::memset(own + sum.offset, 0, rows * row_bytes_);
    // Turns alternate between two copies, and a row may come alive at either.
    for (int64_t i = 0; i < s_.states; ++i) {
      for (const Rows& copy : {seeds_[i], next_seeds_[i]})
        load_band(band, operand(buffers, s_.operands + s_.outputs + i), {copy}, own);
    }

    std::vector<Address> cell = bind(own);
    char* tape = elements<char>(buffers, task_.operands.back().buffer);
    int64_t slot = std::accumulate(band.live.begin(), band.live.end(), band.first_slot);
    PrefetchList upcoming;
    std::vector<int64_t> left(rows, s_.steps), places(kPendingRows);
    int64_t first = kPendingRows;
    for (int64_t iteration = iterations; iteration-- > 0;) {
      check_for_interrupt();
      const int64_t live = band.live[iteration],
                    before = iteration > 0 ? band.live[iteration - 1] : 0;
      upcoming.clear();
      slot -= live;
      first -= live;
      for (int64_t r = 0; r < live; ++r)
        list_inputs(places[first + r] = step_back(band, r, left[r], buffers, own), buffers,
                    upcoming);
      for (int64_t i = 0; i < std::ssize(taped_); ++i) {
        char* slots = tape + (i * s_.slots + slot) * row_bytes_;
        cell[taped_[i].buffer].base = slots;
        upcoming.add(slots - before * row_bytes_, before * row_bytes_);
      }
      Upcoming pieces = upcoming.pieces();
      for (const auto* list : {&feeds_, &products_}) {
        for (const Product& p : *list) {
          for (const Rows& pending : {p.operand, p.result})
            cell[pending.buffer].base = row(own, pending, first);
        }
      }
      for (int phase = 0, i = static_cast<int>(products_.size()); phase <= s_.cell.stages;
           ++phase) {
        cell_.run(phase, cell, live);
        for (; i > 0 && s_.cell.products[i - 1].stage == s_.cell.stages - 1 - phase; --i) {
          const Product& p = products_[i - 1];
          p.transpose.multiply(shared + p.weights, live, row(own, p.result, first), p.result.stride,
                               own + p.to_operand.offset, p.to_operand.stride, &pieces);
        }
      }
      for (int64_t i = 0; i < s_.states; ++i)
        std::swap(cell[seeds_[i].buffer], cell[next_seeds_[i].buffer]);
      if (iteration == 0 || first < before)
        flush(std::exchange(first, kPendingRows), places, buffers, shared, own);
    }

    for (int64_t r = 0; r < rows; ++r) step_back(band, r, left[r], buffers, own);
    store_band(band, cotangent(buffers, ir::kConstants), sums_, own);
    for (int64_t i = 0; i < s_.states; ++i)
      store_band(band, cotangent(buffers, ir::kFirstState + i),
                 {(iterations % 2 ? next_seeds_ : seeds_)[i]}, own);
  }

  TileFunction add_;
  std::vector<Product> feeds_, products_;  // A feed that is not projected has no depth.
  std::vector<Rows> taped_;                // In the order of the tape.
  std::vector<Rows> constants_, sums_, seeds_, next_seeds_;
  std::vector<std::pair<std::size_t, Rows>> outputs_;  // The cotangents given, with their operands.
};

}  // namespace

KernelPointer make_backward_sweep(const backend::Task& task) {
  return std::make_unique<BackwardSweep>(task);
}

}  // namespace tindra::cpu
