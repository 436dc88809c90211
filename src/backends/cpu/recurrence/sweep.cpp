#include "backends/cpu/recurrence/sweep.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "backends/cpu/recurrence/subnormals.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"

namespace tindra::cpu {
namespace {

using namespace ir;

// Enough to reuse each weight many times; few enough that an iteration's values stay in the cache.
constexpr int64_t kMostBandRows = 64;

// The threads that can each have rows of their own.
int64_t lanes_for(int64_t batch) { return std::min<int64_t>(thread_count(), ceil_div(batch, 2)); }

// With few rows, each thread would read all the weights to do little with them. Then threads share
// every step instead, and each keeps its own part of the weights in its cache.
int threads_in_step(const RecurrenceLayout& s) {
  constexpr int64_t kCacheBytes = 1 << 20, kFewRows = 12;
  constexpr int64_t kLeastWork = 1 << 17;  // Of a thread, in multiply-adds.
  constexpr int64_t kReading = 8;          // A weight takes as long to read as so many of those.
  int64_t weights = s.gates * s.units * s.units;
  for (const Feed& feed : s.feeds)
    weights += feed.projected ? feed.features * feed.inputs * s.units : 0;
  const int64_t lanes = lanes_for(s.batch);
  const int64_t threads =
      std::min<int64_t>(thread_count(), weights * std::max(s.batch, kReading) / kLeastWork);
  const bool streams = Type{s.dtype, {weights}}.bytes() > kCacheBytes && s.batch < kFewRows * lanes;
  const bool gains = threads > 1 && (streams || lanes == 1 || threads >= 3 * lanes);
  return gains ? static_cast<int>(threads) : 1;
}

// The same node for an operation and for its gradient, so that the two merge.
Values forward_sweep(const Node& node) {
  const SweepShape s(node);
  std::vector<Type> types(s.outputs, {s.dtype, {s.batch, s.steps, s.units}});
  extend(types, types_of(part(node.inputs, kFirstState, s.states)));
  types.push_back(s.tape_type());
  return make_results(Op::ForwardSweep, std::move(types), part(node.inputs, 0, s.operands),
                      node.attributes, node.body);
}

Values expand_gradient(const Value& node) {
  const RecurrenceLayout s = recurrence_layout(*node);
  Values operands = joined(node->inputs, Values{forward_sweep(*node).back()});
  for (std::size_t i = s.operands; i < s.operands + s.outputs; ++i) {
    if (uniform_value(operands[i]) == 0.0) operands[i] = constant(s.dtype, 0);
  }
  return make_results(Op::BackwardSweep, node->results, operands, node->attributes, node->body);
}

}  // namespace

SweepShape::SweepShape(const Node& node)
    : RecurrenceLayout(recurrence_layout(node)),
      cell(transforms::split_cell(*node.body, *this)),
      size(static_cast<int64_t>(itemsize(dtype))),
      team(threads_in_step(*this)),
      lanes(team > 1 ? 1 : lanes_for(batch)),
      bands(round_up(ceil_div(batch, kMostBandRows), lanes)),
      // At least two, since a Loop of one position reads its loads once and not at each run.
      band_rows(std::max<int64_t>(2, ceil_div(batch, bands))),
      // An iteration writes its new states into the slots after its own.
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

int CellLoop::add_buffer(int64_t stride) {
  matrices_.push_back(parameter({shape_.dtype, {shape_.band_rows, stride}}));
  return static_cast<int>(matrices_.size()) - 1;
}

Values CellLoop::read(int buffer, int64_t count) const {
  Values values;
  for (int64_t i = 0; i < count; ++i)
    values.push_back(slice_axis(matrices_[buffer], 1, i * shape_.units, shape_.units));
  return values;
}

void CellLoop::write(int buffer, int64_t position, const Value& value, int phase) {
  writes_[phase].push_back(
      {value, buffer,
       compiler::View{shape(), {matrices_[buffer]->shape()[1], 1}, position * shape_.units}});
}

void CellLoop::finish() {
  for (const auto& roots : writes_) {
    programs_.emplace_back();
    if (!roots.empty()) programs_.back().emplace(compiler::lower(roots, matrices_));
  }
}

void CellLoop::run(int phase, backend::Buffers buffers, int64_t rows) const {
  backend::Fault no_fault;
  const auto& program = programs_[phase];
  if (!program) return;
  constexpr int64_t kLeastWork = 1 << 15;
  const int64_t threads = std::min(
      {int64_t{shape_.team}, rows, rows * shape_.units * program->cost() / kLeastWork + 1});
  in_team(threads, rows, [&](int64_t first, int64_t last) {
    TileProgram::Runner(*program, buffers, no_fault).run(first * shape_.units, last * shape_.units);
  });
}

Sweep::Rows Sweep::add_rows(int64_t rows, int64_t stride) {
  return all_rows_.emplace_back(
      Rows{lane_.take(rows * stride * s_.size), stride, cell_.add_buffer(stride)});
}

std::vector<Sweep::Rows> Sweep::add_values(int64_t count, Values& values) {
  std::vector<Rows> added;
  for (int64_t i = 0; i < count; ++i)
    extend(values, cell_.read(added.emplace_back(add_rows(s_.band_rows, s_.units)).buffer));
  return added;
}

void Sweep::finish_layout() {
  cell_.finish();
  lane_.take(kGemmPadding * s_.size);  // A product may read that far past a row.
  first_lane_ = shared_.take(s_.lanes * lane_.bytes());
  scratch_bytes = shared_.bytes();
}

std::vector<backend::Address> Sweep::bind(char* own) const {
  std::vector<backend::Address> addresses(cell_.buffers());
  for (const Rows& rows : all_rows_) addresses[rows.buffer].base = own + rows.offset;
  return addresses;
}

void Sweep::load_band(const Band& band, const char* from, const std::vector<Rows>& to,
                      char* own) const {
  for (int64_t i = 0; i < std::ssize(to); ++i) {
    for (int64_t r = 0; r < std::ssize(band.rows); ++r)
      std::memcpy(own + to[i].offset + r * row_bytes_,
                  from + (band.rows[r] * std::ssize(to) + i) * row_bytes_, row_bytes_);
  }
}

void Sweep::store_band(const Band& band, char* to, const std::vector<Rows>& from,
                       const char* own) const {
  for (int64_t i = 0; to && i < std::ssize(from); ++i) {
    for (int64_t r = 0; r < std::ssize(band.rows); ++r)
      std::memcpy(to + (band.rows[r] * std::ssize(from) + i) * row_bytes_,
                  own + from[i].offset + r * row_bytes_, row_bytes_);
  }
}

void Sweep::for_each_band(backend::Buffers buffers, char* scratch,
                          FunctionRef<void(const Band&, char*)> f) const {
  const std::vector<Band> bands =
      s_.make_bands(elements<bool>(buffers, task_.operands[kMask].buffer));
  parallel_for(s_.lanes, [&](int64_t lane) {
    [[maybe_unused]] const FlushSubnormals flush;
    for (int64_t band = lane; band < s_.bands; band += s_.lanes)
      f(bands[band], scratch + first_lane_ + lane * lane_.bytes());
  });
}

std::vector<backend::Implementation> fused_recurrence() {
  return {
      {"fused recurrence", Op::Recurrence, nullptr,
       [](const Value& node) { return forward_sweep(*node); }},
      {"fused recurrence", Op::RecurrenceGrad, nullptr, expand_gradient},
      {.name = "forward sweep", .op = Op::ForwardSweep, .make_kernel = make_forward_sweep},
      {.name = "backward sweep", .op = Op::BackwardSweep, .make_kernel = make_backward_sweep},
  };
}

}  // namespace tindra::cpu
