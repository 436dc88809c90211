// Reductions. Long ones are cut into chunks of a fixed size, whose totals are reduced in turn: a
// tree, which keeps sums accurate and the same for any number of threads.
#include <array>
#include <cstring>

#include "backends/cpu/kernels.h"
#include "backends/cpu/tile_program.h"

namespace tindra::cpu {
namespace {

using backend::Address;
constexpr int64_t kTile = TileProgram::kTile;
constexpr int64_t kChunkTiles = 64;

// Reduces axis 1 of a loop's yields, taken as (outer, length, inner), to (outer, chunks, inner).
class Stage {
 public:
  Stage(backend::Loop loop, ir::Op combiner, DType dtype, const Shape& shape)
      : program_(std::move(loop)),
        combine_(vector_kernels().elementwise(combiner, dtype)),
        fold_(vector_kernels().fold(combiner, dtype)),
        size_(static_cast<int64_t>(itemsize(dtype))),
        outer_(shape[0]),
        length_(shape[1]),
        inner_(shape[2]),
        rows_per_tile_(std::max<int64_t>(1, kTile / inner_)),
        chunk_(rows_per_tile_ * kChunkTiles),
        chunks_(ceil_div(length_, chunk_)) {}

  [[nodiscard]] Shape result_shape() const { return {outer_, chunks_, inner_}; }

  void run(backend::Buffers buffers, backend::Fault& fault, char* out) const {
    parallel_ranges(
        items(), program_.size() / items() * (program_.cost() + 1), 1,
        [&](int64_t first, int64_t last) { run_items(buffers, fault, out, first, last); });
  }

  void run(backend::Buffers buffers, backend::Fault& fault, char* out, RowRange rows) const {
    const int64_t each = items() / rows.of;
    run_items(buffers, fault, out, rows.first * each, rows.last * each);
  }

 private:
  [[nodiscard]] int64_t items() const { return outer_ * chunks_ * ceil_div(inner_, kTile); }

  void run_items(backend::Buffers buffers, backend::Fault& fault, char* out, int64_t first,
                 int64_t last) const {
    TileProgram::Runner runner(program_, buffers, fault);
    if (inner_ == 1 && length_ <= kTile) return short_rows(runner, first, last, out);
    const int64_t blocks = ceil_div(inner_, kTile);
    for (int64_t item = first; item < last; ++item) {
      const int64_t chunk = item / blocks;
      const int64_t column = item % blocks * kTile;
      const int64_t start = chunk % chunks_ * chunk_;
      one_chunk(runner, (chunk / chunks_ * length_ + start) * inner_ + column,
                std::min(chunk_, length_ - start), std::min(kTile, inner_ - column),
                out + (chunk * inner_ + column) * size_);
    }
  }

  void short_rows(TileProgram::Runner& runner, int64_t first, int64_t last, char* out) const {
    for (int64_t rows = 0; first < last; first += rows) {
      rows = std::min(kTile / length_, last - first);
      fold_(rows, length_, out + first * size_, runner.run_tile(first * length_, rows * length_));
    }
  }

  // Combines tile with tile, and then the rows of that one tile.
  void one_chunk(TileProgram::Runner& runner, int64_t first, int64_t rows, int64_t width,
                 char* out) const {
    alignas(64) std::array<char, kTile * 8> totals;
    for (int64_t row = 0; row < rows; row += rows_per_tile_) {
      const int64_t count = std::min(rows_per_tile_, rows - row) * width;
      const void* tile = runner.run_tile(first + row * inner_, count);
      if (row == 0) {
        std::memcpy(totals.data(), tile, count * size_);
      } else {
        combine_(count, totals.data(), totals.data(), tile, nullptr);
      }
    }
    for (rows = std::min(rows, rows_per_tile_); rows > 1; rows -= rows / 2) {
      combine_(rows / 2 * width, totals.data(), totals.data(),
               &totals[(rows - rows / 2) * width * size_], nullptr);
    }
    std::memcpy(out, totals.data(), width * size_);
  }

  TileProgram program_;
  TileFunction combine_;
  FoldFunction fold_;
  int64_t size_, outer_, length_, inner_, rows_per_tile_, chunk_, chunks_;
};

class ReduceKernel : public RowKernel {
 public:
  ReduceKernel(const backend::Task& task, backend::Fault& fault)
      : fault_(fault), result_(task.results[0]) {
    const auto combiner = task.node->as<ir::Combining>().combiner;
    const DType dtype = task.node->dtype();
    stages_.emplace_back(task.loop, combiner, dtype, task.node->inputs[0]->shape());
    for (Shape shape; (shape = stages_.back().result_shape())[1] > 1;) {
      offsets_.push_back(
          std::exchange(scratch_bytes, scratch_bytes + ir::Type{dtype, shape}.bytes()));
      const backend::Instruction load{
          .kind = backend::Instruction::Kind::Load, .dtype = dtype, .access = {0, 0, {1}}};
      stages_.emplace_back(backend::Loop{{element_count(shape)}, {load}, {}, 0}, combiner, dtype,
                           shape);
    }
  }

  void launch(backend::Buffers buffers, Address scratch) override { run(buffers, scratch); }

  void run_rows(backend::Buffers buffers, Address scratch, RowRange rows) const override {
    run(buffers, scratch, rows);
  }

 private:
  void run(backend::Buffers buffers, Address scratch, auto... rows) const {
    Address previous;
    for (std::size_t i = 0; i < stages_.size(); ++i) {
      const Address out = i < offsets_.size() ? scratch + offsets_[i] : buffers[result_];
      stages_[i].run(i == 0 ? buffers : backend::Buffers(&previous, 1), fault_, out.pointer(),
                     rows...);
      previous = out;
    }
  }

  backend::Fault& fault_;
  int result_;
  std::vector<Stage> stages_;
  std::vector<int64_t> offsets_;  // In the scratch, of each stage's result but the last.
};

}  // namespace

std::unique_ptr<RowKernel> make_reduce(const backend::Task& task, backend::Fault& fault) {
  return std::make_unique<ReduceKernel>(task, fault);
}

}  // namespace tindra::cpu
