#include <cstring>

#include "backends/cpu/recurrence/sweep.h"
#include "compiler/simplify.h"
#include "core/interrupts.h"
#include "core/vectors.h"
#include "ir/builder.h"

namespace tindra::cpu {
namespace {

using backend::Address;
using backend::Buffers;

class ForwardSweep : public Sweep {
 public:
  explicit ForwardSweep(const backend::Task& task)
      : Sweep(task),
        ahead_(s_.band_rows > 6 && s_.team == 1 ? s_.band_rows
                                                : std::max<int64_t>(s_.band_rows, 48)) {
    ir::Values arguments;
    for (const ir::Feed& feed : s_.feeds) {
      feeds_.push_back(
          add_product(ahead_, feed.projected ? feed.features : 0, feed.inputs, arguments));
    }
    for (const transforms::Product& product : s_.cell.products)
      products_.push_back(add_product(s_.band_rows, s_.units, product.gates, arguments));
    for (std::size_t i = 0; i < products_.size(); ++i) add_onto_feed(i, arguments);
    constants_ = add_values(s_.constants, arguments);
    old_states_ = add_values(s_.states, arguments);
    const ir::Values results =
        compiler::simplify(ir::apply_cell(s_.cell.forward, arguments, cell_.shape()));

    auto result = results.begin();
    const auto write = [&](int buffer, int phase) {
      if (buffer != backend::kNone) cell_.write(buffer, 0, *result, phase);
      ++result;
    };
    const int last = s_.cell.stages;
    for (int64_t i = 0; i < s_.states; ++i)
      write(new_states_.emplace_back(add_rows(s_.band_rows, s_.units)).buffer, last);
    for (int64_t i = 0; i < s_.outputs; ++i)
      write(outputs_
                .emplace_back(task.results[i] == backend::kNone ? Rows{}
                                                                : add_rows(s_.band_rows, s_.units))
                .buffer,
            last);
    for (std::size_t i = 0; i < products_.size(); ++i)
      write(products_[i].from.buffer, s_.cell.products[i].stage);
    for (int64_t i = 0; task.results.back() != backend::kNone && i < s_.cell.saved; ++i)
      write(saved_.emplace_back(cell_.add_buffer(s_.units)), last);
    finish_layout();
  }

  void launch(Buffers buffers, Address scratch) override {
    char* shared = scratch.pointer();
    for (std::size_t i = 0; i < feeds_.size(); ++i) {
      const ir::Feed& feed = s_.feeds[i];
      if (feed.projected)
        feeds_[i].panels.pack(shared + feeds_[i].weights, operand(buffers, feed.operand + 1),
                              feed.inputs * s_.units, false);
    }
    for (std::size_t i = 0; i < products_.size(); ++i) {
      products_[i].panels.pack(
          shared + products_[i].weights,
          operand(buffers, ir::kRecurrentKernel) + s_.cell.products[i].first_gate * row_bytes_,
          s_.gates * s_.units, false);
    }
    for_each_band(buffers, shared,
                  [&](const Band& band, char* own) { run_band(band, buffers, shared, own); });
  }

 private:
  struct Product {
    Panels panels;
    int64_t weights;  // In the shared scratch.
    Rows from, to;
    bool adds = false;
  };

  // Of `depth` columns to `count` values for each unit, which are added to `values`.
  Product add_product(int64_t rows, int64_t depth, int64_t count, ir::Values& values) {
    const Panels panels(s_.dtype, depth, count * s_.units, s_.team);
    Product product{panels, shared_.take(panels.bytes()), add_rows(rows, padded(depth)),
                    add_rows(rows, padded(count * s_.units))};
    extend(values, cell_.read(product.to.buffer, count));
    return product;
  }

  // Where the cell only sums a product's gates with a feed's inputs, the product does that itself.
  void add_onto_feed(std::size_t number, ir::Values& arguments) {
    const transforms::Product& product = s_.cell.products[number];
    for (std::size_t i = 0; i < feeds_.size(); ++i) {
      const ir::Feed& feed = s_.feeds[i];
      bool sums = feed.inputs == product.gates;
      for (int64_t g = 0; sums && g < product.gates; ++g)
        sums = transforms::only_sums(s_.cell.forward, feed.first_input + g,
                                     s_.inputs + product.first_gate + g);
      if (!sums) continue;
      products_[number].to = feeds_[i].to;
      products_[number].adds = true;
      std::fill_n(arguments.begin() + s_.inputs + product.first_gate, product.gates,
                  ir::full({s_.dtype, cell_.shape()}, -0.0));
      return;
    }
  }

  static void multiply(const Product& p, int64_t rows, const char* shared, char* own, char* to,
                       Upcoming& upcoming) {
    p.panels.multiply(shared + p.weights, rows, own + p.from.offset, p.from.stride, to, p.to.stride,
                      &upcoming, p.adds);
  }

  // Copies each feed's rows at `places`, and lists those that probably follow.
  void gather_inputs(std::span<const int64_t> places, Buffers buffers, char* own,
                     PrefetchList& upcoming) const {
    for (std::size_t i = 0; i < feeds_.size(); ++i) {
      const Rows& to = s_.feeds[i].projected ? feeds_[i].from : feeds_[i].to;
      const int64_t bytes = s_.feeds[i].features * s_.size;
      for (int64_t r = 0; r < std::ssize(places); ++r) {
        const char* input = operand(buffers, s_.feeds[i].operand) + places[r] * bytes;
        vector_kernels().copy_rows(1, bytes, own + to.offset + r * to.stride * s_.size, 0, input,
                                   0);
        upcoming.add(s_.reverse ? input - bytes : input + bytes, bytes);
      }
    }
  }

  // The places of the live rows, for as many iterations from this one as the feeds have room for.
  // `done` counts each row's steps.
  std::vector<int64_t> places_ahead(const Band& band, int64_t iteration, const char* mask,
                                    std::vector<int64_t>& done) const {
    std::vector<int64_t> places;
    places.reserve(ahead_);
    for (const int64_t live : std::span(band.live).subspan(iteration)) {
      if (std::ssize(places) + live > ahead_) break;
      for (int64_t r = 0; r < live; ++r) {
        int64_t& place = places.emplace_back();
        do {
          place = band.rows[r] * s_.steps + s_.step(done[r]++);
        } while (!mask[place]);
      }
    }
    return places;
  }

  void run_band(const Band& band, Buffers buffers, const char* shared, char* own) const {
    const char* mask = operand(buffers, ir::kMask);
    char* tape = result(buffers, s_.outputs + s_.states);
    const int64_t iterations = std::ssize(band.live);
    int64_t slot = band.first_slot;
    // Array i of the tape at the current slot. With no tape, the states of two iterations
    // alternate.
    const auto slots = [&](int64_t i, int64_t iteration) {
      return tape ? tape + (i * s_.slots + slot) * row_bytes_
                  : own + (iteration % 2 ? new_states_ : old_states_)[i].offset;
    };
    const auto finish_rows = [&](int64_t first, int64_t last, int64_t iteration) {
      for (int64_t i = 0; i < s_.states; ++i) {
        char* final = result(buffers, s_.outputs + i);
        for (int64_t r = first; r < last && final; ++r)
          std::memcpy(final + band.rows[r] * row_bytes_, slots(i, iteration) + r * row_bytes_,
                      row_bytes_);
      }
    };
    load_band(band, operand(buffers, ir::kConstants), constants_, own);
    for (int64_t i = 0; i < s_.states; ++i)
      load_band(band, operand(buffers, ir::kFirstState + i), {Rows{}}, slots(i, 0));
    finish_rows(iterations ? band.live[0] : 0, std::ssize(band.rows), 0);

    std::vector<Address> cell = bind(own);
    PrefetchList upcoming;
    std::vector<int64_t> done(band.rows.size(), 0), all_places;
    std::size_t used = 0;  // Of the rows that have been gathered.
    for (int64_t iteration = 0; iteration < iterations; ++iteration) {
      check_for_interrupt();
      const int64_t live = band.live[iteration];
      upcoming.clear();
      const bool gathers = used == all_places.size();
      if (gathers) {
        all_places = places_ahead(band, iteration, mask, done);
        used = 0;
        gather_inputs(all_places, buffers, own, upcoming);
      }
      const int64_t* places = &all_places[used];
      for (const Product& feed : feeds_)
        cell[feed.to.buffer].base = own + feed.to.offset + used * feed.to.stride * s_.size;
      used += live;
      for (int64_t i = 0; tape && i < s_.states + s_.cell.saved; ++i) {
        upcoming.add(slots(i, iteration) + (i < s_.states ? live * row_bytes_ : 0),
                     live * row_bytes_);
      }
      Upcoming pieces = upcoming.pieces();
      for (int64_t i = 0; i < s_.states; ++i)
        cell[old_states_[i].buffer].base = slots(i, iteration);
      for (int64_t i = 0; i < std::ssize(saved_); ++i)
        cell[saved_[i]].base = slots(s_.states + i, iteration);
      slot += live;
      for (int64_t i = 0; i < s_.states; ++i)
        cell[new_states_[i].buffer].base = slots(i, iteration + 1);

      for (std::size_t i = 0; gathers && i < feeds_.size(); ++i)
        multiply(feeds_[i], std::ssize(all_places), shared, own, own + feeds_[i].to.offset, pieces);
      for (int phase = 0, product = 0; phase <= s_.cell.stages; ++phase) {
        cell_.run(phase, cell, live);
        for (; product < std::ssize(products_) && s_.cell.products[product].stage == phase;
             ++product)
          multiply(products_[product], live, shared, own,
                   cell[products_[product].to.buffer].pointer(), pieces);
      }
      for (int64_t i = 0; i < s_.outputs; ++i) {
        for (int64_t r = 0; result(buffers, i) && r < live; ++r)
          std::memcpy(result(buffers, i) + places[r] * row_bytes_,
                      own + outputs_[i].offset + r * row_bytes_, row_bytes_);
      }
      finish_rows(iteration + 1 < iterations ? band.live[iteration + 1] : 0, live, iteration + 1);
    }
    for (int64_t i = 0; i < s_.outputs; ++i) {
      for (int64_t r = 0; result(buffers, i) && r < std::ssize(band.rows); ++r)
        fill_masked_steps(band.rows[r], mask, result(buffers, i));
    }
  }

  void fill_masked_steps(int64_t row, const char* mask, char* sequence) const {
    const char* last = nullptr;
    for (int64_t nth = 0; nth < s_.steps; ++nth) {
      const int64_t place = row * s_.steps + s_.step(nth);
      char* output = sequence + place * row_bytes_;
      if (mask[place]) {
        last = output;
      } else {
        last ? std::memcpy(output, last, row_bytes_) : std::memset(output, 0, row_bytes_);
      }
    }
  }

  // The rows that the feeds project at once. A few would leave the product waiting for its weights.
  int64_t ahead_;
  std::vector<Product> feeds_, products_;  // A feed that is not projected has no depth.
  std::vector<Rows> constants_, old_states_, new_states_, outputs_;
  std::vector<int> saved_;  // Buffers in the tape.
};

}  // namespace

KernelPointer make_forward_sweep(const backend::Task& task) {
  return std::make_unique<ForwardSweep>(task);
}

}  // namespace tindra::cpu
