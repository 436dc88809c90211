// The passes of a radix sort, least significant digit first. A row of one tile is sorted in one
// launch. To find a few greatest keys, each tile keeps its own, until those fit in one tile.
#include "backends/gpu/kernels/sort.h"

#include <algorithm>
#include <array>

#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/sizes.h"
#include "backends/gpu/kernels/sort.cuh.h"

namespace tindra::gpu {
namespace {

// Up to so many tiles, each adds up the counts of the others itself.
constexpr int64_t kMostUnscanned = 128;

class SortWriter {
 public:
  SortWriter(StageSource& stage, const Sorting& sorting)
      : stage_(stage),
        s_(sorting),
        key_type_(sorting.bits > 32 ? DType::UInt64 : DType::UInt32),
        threads_(stage.threads()),
        length_(sorting.length) {
    const bool is_small = length_ <= 4 * threads_ || s_.rows * length_ < 1 << 17;
    items_ = is_small ? 4 : s_.bits > 32 ? 8 : 16;
  }

  int write() {
    if (s_.is_whole_task && length_ <= 128) {
      add_ranking();
      return pass_;
    }
    const int64_t tile = threads_ * items_;
    while (length_ > tile && 2 * s_.kept <= tile) {
      const int64_t whole = length_ / tile;
      add_move("greatest of each tile", 0, s_.bits, s_.kept,
               whole * s_.kept + std::min(length_ - whole * tile, s_.kept));
    }
    if (length_ <= tile) {
      add_move("sort in one tile", 0, s_.bits, tile, kLast);
      return pass_;
    }
    const int digit = log2_of(threads_);
    for (int shift = 0; shift < s_.bits; shift += digit) {
      add_move(cat("sort by digits at bit ", shift), shift, shift + 1, tile,
               shift + digit < s_.bits ? length_ : kLast, add_counts(shift));
    }
    return pass_;
  }

 private:
  static constexpr int64_t kLast = 0;

  struct Buffers {
    int keys = backend::kNone, positions = backend::kNone;
  };

  [[nodiscard]] int64_t tiles() const { return ceil_div(length_, threads_ * items_); }

  KernelSource& begin() {
    KernelSource& k =
        items_ > 4 ? stage_.own_kernel(pass_, stage_.threads()) : stage_.shared_kernel(pass_);
    ++pass_;
    k.begin_part(s_.rows * std::max(s_.length, tiles() * threads_));
    return k;
  }

  std::string read_code(KernelSource& k) const {
    if (from_.keys == backend::kNone) return cat("key = ", s_.key(k), ", position = (u32)i");
    return cat("key = ", k.input(from_.keys, key_type_),
               "[row * length + i], position = ", k.input(from_.positions, DType::UInt32),
               "[row * length + i]");
  }

  std::string tile_code(KernelSource& k) const {
    return fill_in(sort_cuh::kTile, {{"threads", threads_},
                                     {"items", items_},
                                     {"K", type_name(key_type_)},
                                     {"by_tiles", k.quotient("index", tiles())},
                                     {"tiles", k.index(tiles())},
                                     {"length", k.index(length_)},
                                     {"read", read_code(k)}});
  }

  void add_ranking() {
    KernelSource& k = begin();
    k.end_part("rank", ceil_div(s_.rows * length_, threads_), 0,
               fill_in(sort_cuh::kRank, {{"threads", threads_},
                                         {"K", type_name(key_type_)},
                                         {"length", k.index(length_)},
                                         {"by_length", k.quotient("at", length_)},
                                         {"size", k.index(s_.rows * length_)},
                                         {"read", read_code(k)},
                                         {"write", s_.store(k, length_ - s_.kept)}}));
    k.describe_part("count the smaller keys");
  }

  // Returns the buffer of each tile's counts, or if they are many, of their running totals.
  int add_counts(int shift) {
    const ir::Type type{DType::UInt32, {s_.rows, tiles(), threads_}};
    for (int& buffer : counts_)
      if (buffer == backend::kNone) buffer = stage_.scratch(type.bytes());
    KernelSource& k = begin();
    std::string text = tile_code(k);
    text += fill_in(sort_cuh::kCount,
                    {{"shift", k.word(shift)}, {"counts", k.output(counts_[0], DType::UInt32)}});
    k.end_part("count", s_.rows * tiles(), 4 * threads_, text);
    k.describe_part(cat("count digits at bit ", shift), false);
    if (tiles() <= kMostUnscanned) return counts_[0];
    pass_ = add_scan(stage_, pass_, ir::Op::Add, type, counts_[0], counts_[1]);
    return counts_[1];
  }

  // `next` is the length of the rows that it leaves.
  void add_move(const std::string& method, int shift, int end, int64_t kept, int64_t next,
                int counts = backend::kNone) {
    const int64_t counted = counts == backend::kNone ? 0 : tiles();
    if (next != kLast && spare_.keys == backend::kNone)
      spare_ = {stage_.scratch(ir::Type{key_type_, {s_.rows, next}}.bytes()),
                stage_.scratch(4 * s_.rows * next)};
    KernelSource& k = begin();
    std::string text = tile_code(k);
    const std::string write =
        next == kLast
            ? s_.store(k, length_ - s_.kept)
            : fill_in("$keys[row * $next + to] = key, $places[row * $next + to] = position",
                      {{"keys", k.output(spare_.keys, key_type_)},
                       {"next", k.index(next)},
                       {"places", k.output(spare_.positions, DType::UInt32)}});
    text += fill_in(sort_cuh::kMove,
                    {{"K", type_name(key_type_)},
                     {"counts", k.input(counted ? counts : stage_.scratch(4), DType::UInt32)},
                     {"counted", k.word(counted)},
                     {"is_scanned", k.word(counted > kMostUnscanned)},
                     {"shift", k.word(shift)},
                     {"end", k.word(end)},
                     {"digit_bits", log2_of(threads_)},
                     {"kept", k.word(kept)},
                     {"write", write}});
    const int64_t tile_bytes = ir::Type{key_type_, {threads_, items_}}.bytes();
    k.end_part("sort", s_.rows * tiles(),
               4 * (threads_ + 32) + std::max(tile_bytes, 12 * threads_ * (threads_ / 32)), text);
    k.describe_part(method, next == kLast && s_.is_whole_task);
    std::swap(from_, spare_);
    length_ = next;
  }

  StageSource& stage_;
  const Sorting& s_;
  DType key_type_;
  int64_t threads_, items_ = 0;
  int64_t length_;  // Of the rows in `from_`.
  Buffers from_, spare_;
  std::array<int, 2> counts_{backend::kNone, backend::kNone};
  int pass_ = 0;
};

}  // namespace

int add_sort(StageSource& stage, const Sorting& sorting) {
  return SortWriter(stage, sorting).write();
}

}  // namespace tindra::gpu
