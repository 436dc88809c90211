#include "backends/cpu/recurrence/sweep.h"

#include <algorithm>
#include <numeric>

#include "compiler/lower.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"

namespace tindra::cpu {
namespace {

using namespace ir;

// Enough to reuse each weight many times; few enough that a turn's values stay in the cache.
constexpr int64_t kMostBandRows = 64;

// While one lives, this thread takes subnormal floats as zero. A gradient that fades over a long
// sequence would spend many steps among them, and some processors are a hundred times slower there.
class FlushSubnormals {
#ifdef __x86_64__
 public:
  FlushSubnormals() { __builtin_ia32_ldmxcsr(before_ | kFlushToZero | kDenormalsAreZero); }
  ~FlushSubnormals() { __builtin_ia32_ldmxcsr(before_); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  static constexpr unsigned kFlushToZero = 0x8000, kDenormalsAreZero = 0x40;
  unsigned before_ = __builtin_ia32_stmxcsr();
#endif
};

// The same node for an operation and for its gradient, so that the two merge.
Values forward_sweep(const Node& node) {
  const RecurrenceSizes s = recurrence_sizes(node);
  const Values operands = part(node.inputs, 0, kFirstState + s.states);
  std::vector<Type> types{{s.dtype, {s.batch, s.steps, s.units}}};
  extend(types, types_of(part(operands, kFirstState)));
  types.push_back(SweepShape(s, *node.body).tape_type());
  return make_results(Op::ForwardSweep, std::move(types), operands, sweep_attributes(s), node.body);
}

Values expand_gradient(const Value& node) {
  const RecurrenceSizes s = recurrence_sizes(*node);
  Values operands = joined(node->inputs, Values{forward_sweep(*node).back()});
  Value& sequence = operands[kFirstState + s.states];
  if (uniform_value(sequence) == 0.0) sequence = constant(s.dtype, 0);
  return make_results(Op::BackwardSweep, node->results, operands, sweep_attributes(s), node->body);
}

std::string refusal(const Node& node) {
  return node.inputs[kInputs]->size() == 0 ? "it is empty" : "";
}

}  // namespace

int64_t padded(int64_t width) {
  width = round_up(width, kGemmPadding);
  return width % 128 == 0 ? width + kGemmPadding : width;
}

SweepShape::SweepShape(const RecurrenceSizes& sizes, const Graph& cell_graph)
    : RecurrenceSizes(sizes),
      cell(transforms::split_cell(cell_graph, sizes)),
      size(static_cast<int64_t>(itemsize(dtype))),
      width(gates * units),
      lanes(std::min<int64_t>(thread_count(), ceil_div(batch, 2))),
      bands(round_up(ceil_div(batch, kMostBandRows), lanes)),
      // With one position a loop would take every load for a constant.
      band_rows(std::max<int64_t>(2, ceil_div(batch, bands))),
      // A turn writes its new states into the slots after its own.
      slots(batch * (steps + 1)) {}

std::vector<Band> SweepShape::make_bands(const bool* mask) const {
  std::vector<int64_t> lengths(batch), order(batch);
  for (int64_t row = 0; row < batch; ++row)
    lengths[row] = std::count(mask + row * steps, mask + (row + 1) * steps, true);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) { return lengths[a] > lengths[b]; });
  // Dealt out there and back, so that bands get about the same work.
  std::vector<Band> result(bands);
  for (int64_t i = 0; i < batch; ++i)
    result[i / bands % 2 ? bands - 1 - i % bands : i % bands].rows.push_back(order[i]);
  int64_t slot = 0;
  for (Band& band : result) {
    band.first_slot = slot;
    for (int64_t live = std::ssize(band.rows); live > 0; --live) {
      const int64_t length = lengths[band.rows[live - 1]];
      band.live.resize(length, live);
      slot += length + 1;
    }
  }
  return result;
}

int CellLoop::add_buffer(int64_t count, int64_t stride) {
  matrices_.push_back(
      parameter({shape_.dtype, {shape_.band_rows, std::max(stride, count * shape_.units)}}));
  counts_.push_back(count);
  return buffers() - 1;
}

Values CellLoop::read(int buffer) const {
  Values values;
  for (int64_t i = 0; i < counts_[buffer]; ++i)
    values.push_back(slice_axis(matrices_[buffer], 1, i * shape_.units, shape_.units));
  return values;
}

void CellLoop::write(int buffer, const Values& values) { writes_.emplace_back(buffer, values); }

TileProgram CellLoop::finish() const {
  std::vector<compiler::Root> roots;
  for (const auto& [buffer, values] : writes_) {
    compiler::View place{{shape_.band_rows, shape_.units}, {matrices_[buffer]->shape()[1], 1}, 0};
    for (const Value& value : values) {
      roots.push_back({value, buffer, place});
      place.offset += shape_.units;
    }
  }
  return TileProgram(compiler::lower(roots, matrices_));
}

void Sweep::spread_constants(backend::Buffers buffers, char* to) const {
  for (int64_t c = 0; c < s_.constants; ++c) {
    vector_kernels().copy_rows(s_.band_rows, row_bytes_, to + c * s_.band_rows * row_bytes_,
                               row_bytes_, operand(buffers, kConstants) + c * row_bytes_, 0);
  }
}

void Sweep::for_each_band(backend::Buffers buffers,
                          FunctionRef<void(const Band&, int64_t)> f) const {
  const std::vector<Band> bands =
      s_.make_bands(elements<bool>(buffers, task_.operands[kMask].buffer));
  parallel_for(s_.lanes, [&](int64_t lane) {
    [[maybe_unused]] const FlushSubnormals flush;
    for (int64_t band = lane; band < s_.bands; band += s_.lanes) f(bands[band], lane);
  });
}

std::vector<backend::Implementation> fused_recurrence() {
  return {
      {"fused recurrence", Op::Recurrence, refusal,
       [](const Value& node) { return forward_sweep(*node); }},
      {"fused recurrence", Op::RecurrenceGrad, refusal, expand_gradient},
      {.name = "forward sweep", .op = Op::ForwardSweep, .make_kernel = make_forward_sweep},
      {.name = "backward sweep", .op = Op::BackwardSweep, .make_kernel = make_backward_sweep},
  };
}

}  // namespace tindra::cpu
