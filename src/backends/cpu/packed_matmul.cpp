// Products with a matrix that is stored in 16, 8 or 4 bits. A few rows decode it in registers. More
// share tiles of it that are decoded into the cache, so no wide copy of it reaches memory.
//
// Integers are multiplied as floats too, which is exact for a limited depth at a time.
#include "ir/packed_matmul.h"

#include <algorithm>
#include <array>

#include "backends/cpu/aligned_memory.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/vector_kernels.h"
#include "core/float16.h"
#include "core/interrupts.h"

namespace tindra::cpu {
namespace {

using backend::Buffers;
using namespace ir;

constexpr int64_t kWidestTile = 2048;

struct Span {
  int64_t first, count;
  [[nodiscard]] int64_t last() const { return first + count; }
};

Span span_of(int64_t number, int64_t length, int64_t extent) {
  return {number * length, std::min(length, extent - number * length)};
}

// The fewest even lengths of at most about `most` that cover `extent`.
int64_t even_length(int64_t extent, int64_t most) {
  return round_up(ceil_div(extent, ceil_div(extent, most)), 32);
}

// The right factor, which it hands to the vector kernels a tile at a time.
class PackedMatrix {
 public:
  explicit PackedMatrix(const backend::Task& task) : operands_(task.operands) {
    const Value& codes = task.node->inputs[kCodes];
    const auto& [pairs, is_signed] = task.node->as<Packing>();
    const Shape& strides = operands_[kCodes].strides;
    size_ = static_cast<int64_t>(itemsize(codes->dtype()));
    form_.along_depth = codes->shape()[2] == 1 ? strides[1] == 1 : strides[2] != 1;
    form_.line_bytes = strides[form_.along_depth ? 2 : 1] * size_;
    form_.is_signed = is_signed;
    form_.bits = pairs == Packing::Pairs::None ? 8 : 4;
    const bool pairs_lines =
        pairs == (form_.along_depth ? Packing::Pairs::AlongColumns : Packing::Pairs::AlongDepth);
    form_.line_step = pairs_lines ? 2 : 1;
    using enum Codes::Kind;
    if (is_half(codes->dtype())) {
      form_.kind = codes->dtype() == DType::Float16 ? Float16 : BFloat16;
    } else if (form_.bits == 4 && !pairs_lines) {
      form_.kind = Nibbles;
    } else {
      form_.kind = form_.bits == 8 && is_signed && !is_scaled() ? Int8 : Field;
    }
  }

  [[nodiscard]] bool along_depth() const { return form_.along_depth; }
  // The depth to which a float holds the sum of its products with int8.
  [[nodiscard]] int64_t exact_depth() const {
    return (int64_t{1} << 17) >> (form_.bits - form_.is_signed);
  }

  // Calls `f` for pieces that cover a tile, each with its first line, counted from the tile's.
  // Elements are counted from the tile's first too, which is even along each axis.
  void for_each_piece(Buffers buffers, Span depth, Span columns,
                      FunctionRef<void(const Codes&, int64_t)> f) const {
    const int64_t* groups = is_scaled() ? elements<int64_t>(buffers, operands_[kGroups].buffer) +
                                              operands_[kGroups].offset
                                        : nullptr;
    const auto group = [&](int64_t k) {
      return groups ? groups[k * operands_[kGroups].strides[2]] : 0;
    };
    const Span lines = along_depth() ? columns : depth, along = along_depth() ? depth : columns;
    const char* start = buffers[operands_[kCodes].buffer].pointer() +
                        (operands_[kCodes].offset +
                         (form_.kind == Codes::Kind::Nibbles ? along.first / 2 : along.first)) *
                            size_;
    std::array<float, kWidestTile> scale_room, zero_room;
    for (Span run{depth.first, 0}; run.first < depth.last(); run = {run.last(), 0}) {
      const int64_t own = group(run.first);
      run.count = groups ? 1 : depth.count;
      while (run.last() < depth.last() && group(run.last()) == own) ++run.count;
      Codes piece = form_;
      piece.first = along_depth() ? run.first - depth.first : 0;
      piece.last = along_depth() ? run.last() - depth.first : columns.count;
      // Along the depth, the next tile follows in memory.
      piece.ahead = (along_depth() ? lines.count / piece.line_step : 8) * piece.line_bytes;
      const auto [scales, scale_step] = numbers(buffers, kScales, own, columns, scale_room.data());
      const auto [zeros, zero_step] = numbers(buffers, kZeros, own, columns, zero_room.data());
      piece.scale_step = scale_step * piece.line_step;
      piece.zero_step = zero_step * piece.line_step;
      const Span some = along_depth() ? columns : run;
      for (int64_t i = 0; i < std::min(piece.line_step, some.count); ++i) {
        const int64_t line = some.first + i;
        piece.data = start + line / piece.line_step * piece.line_bytes;
        piece.lines = ceil_div(some.count - i, piece.line_step);
        piece.shift = static_cast<int>(line % piece.line_step) * 4;
        piece.scales = scales + (along_depth() ? i * scale_step : 0);
        piece.zeros = zeros + (along_depth() ? i * zero_step : 0);
        f(piece, line - lines.first);
      }
    }
  }

 private:
  [[nodiscard]] bool is_scaled() const { return operands_.size() > kScales; }

  // A group's scales or zeros for some columns, and the step between them.
  std::pair<const float*, int64_t> numbers(Buffers buffers, int which, int64_t group, Span columns,
                                           float* room) const {
    if (!is_scaled()) {
      if (form_.bits == 4 || !form_.is_signed)
        std::fill_n(room, along_depth() ? 1 : columns.count, which == kScales ? 1.0F : 0.0F);
      return {room, 0};
    }
    const auto& [buffer, offset, strides] = operands_[which];
    const float* first =
        elements<float>(buffers, buffer) + offset + group * strides[1] + columns.first * strides[2];
    if (along_depth() || strides[2] == 1) return {first, strides[2]};
    for (int64_t j = 0; j < columns.count; ++j) room[j] = first[j * strides[2]];
    return {room, 1};
  }

  std::vector<backend::Operand> operands_;
  Codes form_;
  int64_t size_;
};

// The depth is cut by the shape alone, so the sums do not depend on the number of threads.
class PackedKernel final : public backend::Kernel {
 public:
  explicit PackedKernel(const backend::Task& task)
      : matrix_(task),
        left_(task.operands[kPackedRows]),
        result_(task.results[0]),
        is_exact_(task.node->dtype() == DType::Int32),
        m_(task.node->shape()[1]),
        n_(task.node->shape()[2]),
        k_(task.node->inputs[kPackedRows]->shape()[2]),
        packs_(is_exact_ || left_.strides[2] != 1),
        cut_(k_) {
    if (m_ > kFewRows) {
      width_ = even_length(n_, std::min<int64_t>(256, ceil_div(n_, 2 * thread_count())));
    } else if (matrix_.along_depth()) {
      width_ = 32;
    } else {
      width_ = even_length(n_, kWidestTile);
      cut_ = even_length(k_, std::max<int64_t>(96, k_ * ceil_div(n_, width_) / 16));
    }
    if (is_exact_) cut_ = even_length(k_, std::min(cut_, matrix_.exact_depth()));
    cuts_ = m_ > kFewRows ? 1 : ceil_div(k_, cut_);
    scratch_bytes = 4 * ((packs_ ? m_ * k_ : 0) + (cuts_ - 1) * m_ * n_);
  }

  void launch(Buffers buffers, backend::Address scratch) override {
    auto* others = reinterpret_cast<float*>(scratch.pointer());
    const Rows rows = left_rows(buffers, others + (cuts_ - 1) * m_ * n_);
    auto* out = elements<float>(buffers, result_);
    const int64_t across = ceil_div(n_, width_);
    if (m_ > kFewRows) {
      const int64_t height = round_up(ceil_div(m_, ceil_div(m_, kTallestTile)), 6);
      return parallel_for(ceil_div(m_, height) * across, [&](int64_t i) {
        check_for_interrupt();
        by_tiles(buffers, rows, span_of(i / across, height, m_), span_of(i % across, width_, n_),
                 out);
      });
    }
    const int64_t cost = m_ * std::min(width_, n_) * std::min(cut_, k_) / 2;
    parallel_ranges(across * cuts_, cost, 1, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        const int64_t cut = i % cuts_;
        in_registers(buffers, rows, span_of(cut, cut_, k_), span_of(i / cuts_, width_, n_),
                     cut == 0 ? out : others + (cut - 1) * m_ * n_);
      }
    });
    for (int64_t cut = 1; cut < cuts_; ++cut)
      add_(m_ * n_, out, out, others + (cut - 1) * m_ * n_, nullptr);
  }

 private:
  static constexpr int64_t kFewRows = 3, kTallestTile = 192, kDeepestTile = 128;

  struct Rows {
    const float* data;
    int64_t stride;
  };

  // As floats, each row contiguous.
  Rows left_rows(Buffers buffers, float* room) const {
    if (!packs_) return {elements<float>(buffers, left_.buffer) + left_.offset, left_.strides[1]};
    const auto pack = [&](const auto* from) {
      parallel_ranges(m_, k_, 1, [&](int64_t first, int64_t last) {
        for (int64_t i = first; i < last; ++i) {
          const auto* row = from + left_.offset + i * left_.strides[1];
          for (int64_t k = 0; k < k_; ++k) room[i * k_ + k] = row[k * left_.strides[2]];
        }
      });
    };
    is_exact_ ? pack(elements<std::int8_t>(buffers, left_.buffer))
              : pack(elements<float>(buffers, left_.buffer));
    return {room, k_};
  }

  void in_registers(Buffers buffers, Rows rows, Span depth, Span columns, float* out) const {
    out += columns.first;
    for (int64_t i = 0; i < m_; ++i) std::fill_n(out + i * n_, columns.count, 0.0F);
    matrix_.for_each_piece(buffers, depth, columns, [&](const Codes& piece, int64_t line) {
      for (int64_t i = 0; i < m_; ++i) {
        const float* row = rows.data + i * rows.stride + depth.first;
        kernels_.times_codes(piece, row + (piece.along_depth ? 0 : line),
                             out + i * n_ + (piece.along_depth ? line : 0));
      }
    });
    for (int64_t i = 0; is_exact_ && i < m_; ++i)
      to_integers_(columns.count, out + i * n_, out + i * n_, nullptr, nullptr);
  }

  void by_tiles(Buffers buffers, Rows rows, Span some, Span columns, float* out) const {
    // The padding keeps a tile's rows from sharing sets of the cache.
    const int64_t pitch = width_ + kGemmPadding, tile_size = kDeepestTile * pitch;
    thread_local AlignedMemory memory;
    auto* tile = reinterpret_cast<float*>(memory.reserve(4 * (2 * tile_size + some.count * pitch)));
    float *turned = tile + tile_size, *sums = turned + tile_size;
    if (columns.count % kGemmPadding != 0) std::fill_n(tile, tile_size, 0.0F);
    for (int64_t cut = 0; cut * cut_ < k_; ++cut) {
      const Span whole = span_of(cut, cut_, k_);
      for (int64_t k = whole.first; k < whole.last(); k += kDeepestTile) {
        const Span depth{k, std::min(kDeepestTile, whole.last() - k)};
        matrix_.for_each_piece(buffers, depth, columns, [&](const Codes& piece, int64_t line) {
          piece.along_depth ? kernels_.decode(piece, turned + line * kDeepestTile, kDeepestTile)
                            : kernels_.decode(piece, tile + line * pitch, pitch);
        });
        if (matrix_.along_depth())
          kernels_.transpose(4, columns.count, depth.count, tile, pitch, turned, kDeepestTile);
        kernels_.gemm(DType::Float32, {some.count, columns.count, depth.count,
                                       rows.data + some.first * rows.stride + k, rows.stride, 1,
                                       tile, pitch, sums, pitch, k > whole.first});
      }
      for (int64_t i = 0; i < some.count; ++i) {
        float *from = sums + i * pitch, *to = out + (some.first + i) * n_ + columns.first;
        if (is_exact_) to_integers_(columns.count, from, from, nullptr, nullptr);
        (cut == 0 ? copy_ : add_)(columns.count, to, from, to, nullptr);
      }
    }
  }

  const VectorKernels& kernels_ = vector_kernels();
  PackedMatrix matrix_;
  backend::Operand left_;
  int result_;
  bool is_exact_;
  int64_t m_, n_, k_;
  bool packs_;
  int64_t cut_;    // The depth that is summed at once.
  int64_t cuts_;   // How many of those threads take apart.
  int64_t width_;  // Of a tile.
  TileFunction to_integers_ = kernels_.cast(DType::Float32, DType::Int32);
  TileFunction copy_ = kernels_.elementwise(Op::Copy, DType::Int32);
  TileFunction add_ = kernels_.elementwise(Op::Add, is_exact_ ? DType::Int32 : DType::Float32);
};

}  // namespace

backend::Implementation packed_weights_matmul() {
  return {
      .name = "packed matmul",
      .op = Op::PackedMatmul,
      .refusal =
          [](const Node& node) {
            // Widening 16 bits is cheap beside many rows' work, or for a matrix in the cache.
            const Value& codes = node.inputs[kCodes];
            const bool is_plain =
                is_half(codes->dtype()) && (node.shape()[1] > 256 || codes->size() < 1 << 16);
            const Value& rows = node.inputs[0];
            const bool is_native =
                codes->dtype() == DType::BFloat16 && rows->op == Op::Cast &&
                rows->inputs[0]->dtype() == DType::BFloat16 &&
                multiplies_bfloat16(rows->shape()[1], rows->shape()[2], node.shape()[2]);
            return is_plain || is_native ? backend::kNotItsKind : "";
          },
      .make_kernel = [](const backend::Task& task) { return std::make_unique<PackedKernel>(task); },
      .takes_strides = true,
      .reference =
          [](const Node& node, const Values& operands) {
            return backend::ReferenceResults{{unpacked_matmul(node, operands)}, {nullptr}};
          }};
}

}  // namespace tindra::cpu
