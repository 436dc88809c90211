// Matrix products of the size of a small network's layers, where moving the operands takes as long
// as the arithmetic. Unlike a BLAS call it fetches what comes next while it multiplies, and runs
// its epilogue on rows that are still in the cache: a weight's gradient never reaches memory.
//
// A thread packs some columns of b, all the way down, and takes strips of a's rows past them.
#include <algorithm>
#include <cstring>

#include "backends/cpu/aligned_memory.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/tile_program.h"

namespace tindra::cpu {
namespace {

using backend::Address;
using backend::Buffers;

constexpr int64_t kPackedBytes = 256 << 10;  // Stays in any second-level cache.
constexpr int64_t kWidestBlockBytes = 4096;
constexpr int64_t kStripRows = 12;
constexpr int64_t kDeepest = 2048;
// Past this many multiply-adds the operands' traffic no longer matters, and OpenBLAS has kernels
// tuned for each processor.
constexpr double kMostWork = 1 << 28;

class PanelMatmul : public backend::Kernel {
 public:
  PanelMatmul(const backend::Task& task, backend::Fault& fault)
      : a_(task.operands[0]),
        b_(task.operands[1]),
        epilogue_(task.epilogue.value()),
        fault_(fault),
        dtype_(task.node->dtype()),
        size_(static_cast<int64_t>(itemsize(dtype_))),
        batch_(task.node->shape()[0]),
        m_(task.node->shape()[1]),
        n_(task.node->shape()[2]),
        k_(task.node->inputs[0]->shape()[2]),
        panel_(round_up(std::min(vector_kernels().gemm_tile_bytes / size_, n_), kGemmPadding)) {
    const int64_t panels = ceil_div(n_, panel_);
    constexpr int64_t kLeastWork = 1 << 17;
    const int64_t threads = std::clamp<int64_t>(m_ * round_up(n_, kGemmPadding) * k_ / kLeastWork,
                                                1, ceil_div(thread_count(), batch_));
    blocks_ = ceil_div(
        panels,
        std::max<int64_t>(std::min(kPackedBytes / k_, kWidestBlockBytes) / (panel_ * size_), 1));
    // Threads that share columns each pack them, which pays only for many rows.
    if (blocks_ > 1 || m_ < threads * 4 * kStripRows)
      blocks_ = std::min(panels, round_up(blocks_, threads));
    block_ = ceil_div(panels, blocks_) * panel_;
    blocks_ = ceil_div(n_, block_);
    rows_ = round_up(ceil_div(m_, ceil_div(threads, blocks_)), kStripRows / 2);
    // With whole rows the epilogue follows each strip. Otherwise it is a second pass.
    if (blocks_ > 1) scratch_bytes = task.node->type.bytes();
  }

  void launch(Buffers buffers, Address scratch) override {
    const int64_t shares = ceil_div(m_, rows_);
    const int64_t items = batch_ * shares * blocks_;
    parallel_ranges(items, rows_ * block_ * k_, ceil_div(items, thread_count()),
                    [&](int64_t first, int64_t last) {
                      TileProgram::Runner runner(epilogue_, buffers, fault_);
                      for (int64_t i = first; i < last; ++i) {
                        const int64_t block = i % blocks_;
                        multiply({i / blocks_ / shares, i / blocks_ % shares * rows_,
                                  block * block_, i + 1 < last && block + 1 < blocks_},
                                 buffers, runner, scratch.pointer());
                      }
                    });
    if (blocks_ == 1) return;
    parallel_ranges(epilogue_.size(), epilogue_.cost(), TileProgram::kTile,
                    [&](int64_t first, int64_t last) {
                      TileProgram::Runner(epilogue_, buffers, fault_)
                          .run(first, last, scratch.pointer() + first * size_);
                    });
  }

 private:
  struct Item {
    int64_t batch, row, column;
    bool next_block_follows;
  };

  [[nodiscard]] const char* element(Buffers buffers, const backend::Operand& x, int64_t batch,
                                    int64_t row, int64_t column) const {
    return buffers[x.buffer].pointer() +
           (x.offset + batch * x.strides[0] + row * x.strides[1] + column * x.strides[2]) * size_;
  }

  [[nodiscard]] bool b_is_row_major() const { return n_ == 1 || b_.strides[2] == 1; }

  void pack(const char* b, int64_t columns, char* to) const {
    const VectorKernels& kernels = vector_kernels();
    for (int64_t j = 0; j < columns; j += panel_, to += k_ * panel_ * size_) {
      const int64_t width = std::min(panel_, columns - j);
      const char* from = b + j * b_.strides[2] * size_;
      if (width < panel_) std::memset(to, 0, k_ * panel_ * size_);
      if (b_is_row_major()) {
        kernels.copy_rows(k_, width * size_, to, panel_ * size_, from, b_.strides[1] * size_);
      } else {
        kernels.transpose(static_cast<int>(size_), width, k_, to, panel_, from, b_.strides[2]);
      }
    }
  }

  void list_columns(const char* b, int64_t columns, PrefetchList& list) const {
    const int64_t lines = b_is_row_major() ? k_ : columns;
    const int64_t stride = b_.strides[b_is_row_major() ? 1 : 2] * size_;
    for (int64_t i = 0; i < lines; ++i)
      list.add(b + i * stride, (b_is_row_major() ? columns : k_) * size_);
  }

  void multiply(const Item& item, Buffers buffers, TileProgram::Runner& runner,
                char* product) const {
    thread_local AlignedMemory memory;
    thread_local PrefetchList upcoming;
    const int64_t packed_bytes = k_ * block_ * size_;
    const int64_t strip_bytes = kStripRows * block_ * size_;
    char* packed = memory.reserve(packed_bytes + 2 * strip_bytes + kStripRows * k_ * size_);
    char* strip = packed + packed_bytes;
    char* tight = strip + strip_bytes;
    char* packed_a = tight + strip_bytes;

    const VectorKernels& kernels = vector_kernels();
    const int64_t columns = std::min(block_, n_ - item.column);
    pack(element(buffers, b_, item.batch, 0, item.column), columns, packed);
    upcoming.clear();
    if (item.next_block_follows) {
      list_columns(element(buffers, b_, item.batch, 0, item.column + block_),
                   std::min(block_, n_ - item.column - block_), upcoming);
    }
    Upcoming pieces = upcoming.pieces();

    const int64_t last = std::min(m_, item.row + rows_);
    for (int64_t row = item.row; row < last; row += kStripRows) {
      const int64_t rows = std::min(kStripRows, last - row);
      const int64_t position = (item.batch * m_ + row) * n_ + item.column;
      if (blocks_ == 1) {
        upcoming.clear();
        epilogue_.list_loads(buffers, position, position + rows * n_, upcoming);
        pieces = upcoming.pieces();
      }
      Gemm g{rows,
             0,
             k_,
             element(buffers, a_, item.batch, row, 0),
             a_.strides[1],
             a_.strides[2],
             nullptr,
             panel_,
             nullptr,
             block_,
             false,
             &pieces};
      if (a_.strides[1] == 1 &&
          columns > panel_) {  // A cache line for each step down would be slow.
        kernels.copy_rows(k_, rows * size_, packed_a, rows * size_, static_cast<const char*>(g.a),
                          g.a_column * size_);
        g.a = packed_a;
        g.a_column = rows;
      }
      for (int64_t j = 0; j < columns; j += panel_) {
        g.n = std::min(panel_, columns - j);
        g.b = packed + j * k_ * size_;
        g.c = strip + j * size_;
        kernels.gemm(dtype_, g);
      }
      if (block_ != n_) {
        kernels.copy_rows(rows, columns * size_, blocks_ > 1 ? product + position * size_ : tight,
                          n_ * size_, strip, block_ * size_);
      }
      if (blocks_ == 1) runner.run(position, position + rows * n_, block_ == n_ ? strip : tight);
    }
  }

  backend::Operand a_, b_;
  TileProgram epilogue_;
  backend::Fault& fault_;
  DType dtype_;
  int64_t size_, batch_, m_, n_, k_;
  int64_t panel_;           // In columns.
  int64_t block_, blocks_;  // The columns that are packed at once, and how many such there are.
  int64_t rows_;            // That one thread takes past them.
};

std::string refusal(const ir::Node& node) {
  const Shape& shape = node.shape();
  const int64_t depth = node.inputs[0]->shape()[2];
  if (!is_floating(node.dtype())) return "it multiplies only floats";
  if (depth > kDeepest ||
      static_cast<double>(shape[1] * shape[2]) * static_cast<double>(depth) > kMostWork) {
    return "the product is large";
  }
  // Packing would be all of the work, or most of each vector would be padding.
  const bool is_gemv = shape[1] < 4 || shape[2] < 4;
  return is_gemv && shape[1] * shape[2] * depth > 1 << 14 ? "an operand is nearly a vector" : "";
}

}  // namespace

backend::Implementation panel_matmul(backend::Fault& fault) {
  return {.name = "panel matmul",
          .op = ir::Op::Matmul,
          .refusal = refusal,
          .make_kernel =
              [&fault](const backend::Task& task) {
                return std::make_unique<PanelMatmul>(task, fault);
              },
          .takes_strides = true,
          .takes_epilogue = true};
}

}  // namespace tindra::cpu
