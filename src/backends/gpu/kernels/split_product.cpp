// Chooses the tiles of a float32 product on tensor cores, and says which products gain from them.
#include <algorithm>
#include <cmath>

#include "backends/gpu/kernels/sizes.h"
#include "backends/gpu/kernels/split_product.cuh.h"
#include "backends/gpu/kernels/tiled_product.h"
#include "backends/gpu/kernels/tiles.h"

namespace tindra::gpu {
namespace {

constexpr int64_t kTileRows = 128, kStepDepth = 32, kSplitThreads = 256;

struct SplitTiling {
  int64_t columns = 0, splits = 1;
  bool is_transposed = false;  // Whether it computes the transpose of the product.
  double cycles = HUGE_VAL;

  [[nodiscard]] int64_t shared_bytes() const {
    return 3 * 6 * columns * kStepDepth + 4 * kTileRows * (columns + 4) + 32;
  }
};

double cycles_of(const SplitTiling& t, const TiledProduct& p, int64_t multiprocessors) {
  const auto [m, n] = t.is_transposed ? std::pair(p.n, p.m) : std::pair(p.m, p.n);
  const int64_t tiles = p.batch * ceil_div(m, kTileRows) * ceil_div(n, t.columns);
  const int64_t steps = ceil_div(ceil_div(p.k, t.splits), kStepDepth);
  // As measured on an H200. Splitting the rows' operand costs the same under any width.
  const int64_t step = 1000 + 11 * t.columns, ending = (t.is_transposed ? 60 : 25) * t.columns;
  const int64_t partials = t.splits * p.batch * m * n / multiprocessors;
  return static_cast<double>(ceil_div(tiles * t.splits, multiprocessors) * (steps * step + ending) +
                             (t.splits > 1 ? 4000 + partials / 3 : 0));
}

SplitTiling choose_split_tiling(const TiledProduct& p,
                                const backend::DeviceProperties& properties) {
  // The error of a total grows with the number of steps that it takes in.
  constexpr int64_t kLongestSplit = 1 << 16, kShortestSplit = 64;
  const int64_t fewest = ceil_div(p.k, kLongestSplit);
  const int64_t most =
      std::max(fewest, std::min<int64_t>(p.k / kShortestSplit, 2 * properties.multiprocessors));
  SplitTiling best;
  for (const bool is_transposed : {false, true}) {
    for (const int64_t columns : {128, 96, 64, 32}) {
      for (int64_t splits = fewest; splits <= most; ++splits) {
        SplitTiling t{columns, splits, is_transposed};
        if (t.shared_bytes() > properties.shared_bytes + properties.more_shared_bytes) break;
        t.cycles = cycles_of(t, p, properties.multiprocessors);
        // Another tile is another kernel, which a near tie is not worth.
        const bool is_same_tile = columns == best.columns && is_transposed == best.is_transposed;
        if (t.cycles < best.cycles * (is_same_tile ? 1 : 0.94)) best = t;
      }
    }
  }
  return best;
}

}  // namespace

bool splits_floats(const backend::DeviceProperties& properties, DType dtype, int64_t m, int64_t n,
                   int64_t k, int64_t batch) {
  // Below this many multiply-adds, the plain kernel has finished before this one is under way.
  constexpr double kLeastProduct = 1e8;
  return properties.splits_float32 != backend::TensorCores::None && !properties.uses_tf32 &&
         dtype == DType::Float32 && std::min(m, n) >= 12 && std::max(m, n) >= 48 && k >= 16 &&
         static_cast<double>(batch * m * n) * static_cast<double>(k) >= kLeastProduct;
}

void add_split_product(StageSource& stage, const backend::Task& task, const TiledProduct& product) {
  const SplitTiling t = choose_split_tiling(product, stage.properties());
  const int64_t batch = product.batch, size = task.node->size();
  const int64_t split_depth = round_up(ceil_div(product.k, t.splits), kStepDepth);
  const int64_t splits = ceil_div(product.k, split_depth);
  int64_t m = product.m, n = product.n, column_pitch = 1;
  int64_t row_pitch = product.is_side_by_side ? batch * n : n;
  const int64_t batch_pitch = product.is_side_by_side ? n : m * n;
  const Factor *a = &product.a, *b = &product.b;
  if (t.is_transposed) std::swap(a, b), std::swap(m, n), std::swap(row_pitch, column_pitch);
  const int64_t down = ceil_div(m, kTileRows), across = ceil_div(n, t.columns);
  const int64_t items = splits * batch * down * across;

  const ir::Type partial{DType::Float32, {1, splits, size}};
  const int partials = splits > 1 ? stage.scratch(partial.bytes()) : backend::kNone;
  const backend::Loop epilogue =
      splits > 1 ? storing_loop(partials, partial.dtype, partial.size()) : task.epilogue.value();
  const bool in_fours = !t.is_transposed && n % 4 == 0 && epilogue.extents.back() % 4 == 0;
  KernelSource& k = stage.own_kernel(0, kSplitThreads);
  k.share_registers_among(1);
  k.begin_part(std::max({a->reach, b->reach, epilogue.reach}));
  k.end_part(
      product.label, std::min<int64_t>(items, stage.properties().multiprocessors), t.shared_bytes(),
      fill_in(split_product_cuh::kText,
              {{"BN", t.columns},
               {"tiles", tile_library(stage.properties().splits_float32, t.columns)},
               {"a", a->places(k, "a")},
               {"a_deep", int{a->along_depth}},
               {"a_vector", !a->is_in_fours  ? 1
                            : a->along_depth ? 4
                                             : 2},
               {"b", b->places(k, "b")},
               {"b_deep", int{b->along_depth}},
               {"b_vector", b->is_in_fours ? 4 : 1},
               {"m", k.index(m)},
               {"n", k.index(n)},
               {"k", k.index(product.k)},
               {"split_depth", k.index(split_depth)},
               {"items", k.index(items)},
               {"tile_count", k.index(down * across)},
               {"by_tiles", k.quotient("index", down * across)},
               {"batch", k.index(batch)},
               {"by_batch", k.quotient("matrix", batch)},
               {"band_tiles", k.index(8 * across)},
               {"by_band", k.quotient("within", 8 * across)},
               {"down", k.index(down)},
               {"split_pitch", k.index(size)},
               {"batch_pitch", k.index(batch_pitch)},
               {"row_pitch", k.index(row_pitch)},
               {"column_pitch", k.index(column_pitch)},
               {"is_transposed", int{t.is_transposed}},
               {"in_fours", int{in_fours}},
               // Several rows' loads are then in flight at once. Long code would gain nothing.
               {"unrolled", epilogue.instructions.size() > 24 ? 2 : 4},
               {"epilogue", (in_fours ? four_loop_code : loop_code)(k, epilogue)}}));
  k.describe_part(
      cat(t.is_transposed ? cat(t.columns, 'x', kTileRows) : cat(kTileRows, 'x', t.columns),
          " tiles on tensor cores", splits > 1 ? cat(", depth cut in ", splits) : ""),
      splits == 1);
  if (splits > 1) {
    add_reduction(stage, 1, ir::Op::Add, partial.shape,
                  loading_loop(partials, partial.dtype, partial.size()), task.epilogue.value());
  }
}

}  // namespace tindra::gpu
