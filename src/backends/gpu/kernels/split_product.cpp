// Writes the kernels of a float32 product on tensor cores.
#include <algorithm>

#include "backends/gpu/kernels/split_product.cuh.h"
#include "backends/gpu/kernels/split_tiling.h"
#include "backends/gpu/kernels/tiles.h"

namespace tindra::gpu {
namespace {

constexpr int kSplitThreads = 256;

// What both kernels start with.
std::string columns_code(KernelSource& k, const SplitTiling& t, const Factor& b,
                         const TiledProduct& product, const backend::DeviceProperties& properties) {
  return fill_in(split_product_cuh::kColumns,
                 {{"BN", t.columns},
                  {"tiles", tile_library(properties, TileLayout::CoreMatrices, t.columns)},
                  {"b", b.places(k, "b")},
                  {"b_deep", int{b.along_depth}},
                  {"b_vector", b.is_in_fours ? 4 : 1},
                  {"n", k.index(t.n)},
                  {"live", product.live_code(k)},
                  {"k", product.skips_depth ? "live_steps" : k.index(product.k)}});
}

}  // namespace

void add_split_product(StageSource& stage, const backend::Task& task, const TiledProduct& product) {
  const backend::DeviceProperties& properties = stage.properties();
  const SplitTiling t = choose_split_tiling(product, properties);
  const Factor &a = t.is_transposed ? product.b : product.a,
               &b = t.is_transposed ? product.a : product.b;
  const int64_t size = task.node->size(),
                pitch = product.is_side_by_side ? t.batch * product.n : product.n;
  const int64_t blocks = t.streamed > 0 ? properties.multiprocessors
                                        : std::min<int64_t>(t.tiles(), properties.multiprocessors);

  // The stages' images, then a flag for each warp, and then the totals that blocks hand over.
  const int64_t image_words = t.images() * t.stage_bytes() / 4, flags = blocks * kSplitThreads / 32;
  int ahead = backend::kNone, handed = backend::kNone, pass = product.first_pass();
  if (t.is_split_ahead) {
    ahead = stage.scratch(4 * (image_words + flags));
    handed = stage.scratch(t.streamed > 0 ? 4 * blocks * kTileRows * t.columns : 1);
    KernelSource& k = stage.own_kernel(pass++, kSplitThreads);
    k.begin_part(std::max(b.reach, image_words + flags));
    std::string text = columns_code(k, t, b, product, properties);
    text += fill_in(split_product_cuh::kSplitAhead,
                    {{"ahead", k.output(ahead, DType::UInt32)},
                     {"steps", k.index(t.splits * t.steps)},
                     {"by_steps", k.quotient("index", t.splits * t.steps)},
                     {"across", k.index(t.across())},
                     {"by_across", k.quotient("panel", t.across())},
                     {"first_flag", k.index(image_words)},
                     {"flags", k.word(flags)}});
    k.end_part("split", t.images(), t.stage_bytes(), text);
    k.describe_part("split a factor", false);
  }

  const ir::Type partial{DType::Float32, {1, t.splits, size}};
  const int partials = t.splits > 1 ? stage.scratch(partial.bytes()) : backend::kNone;
  const backend::Loop epilogue =
      t.splits > 1 ? storing_loop(partials, partial.dtype, partial.size()) : task.epilogue.value();
  const bool in_fours = !t.is_transposed && t.n % 4 == 0 && epilogue.extents.back() % 4 == 0;
  KernelSource& k = stage.own_kernel(pass++, kSplitThreads);
  k.share_registers_among(1);
  if (t.streamed > 0) k.run_blocks_together();
  k.begin_part(std::max(
      {a.reach, b.reach, epilogue.reach, image_words + flags, (t.tiles() + 2 * blocks) * t.steps}));
  std::string text = columns_code(k, t, b, product, properties);
  const std::string prefetch = t.is_transposed ? "" : prefetch_code(k, epilogue);
  const auto live_share = [&](int64_t divisor) {
    return cat("(max(live_steps, (idx)1) - 1) / ", k.index(divisor), " + 1");
  };
  text += fill_in(
      split_product_cuh::kProduct,
      {{"stages", t.stages()},
       {"zero", k.word(0)},
       {"is_split_ahead", int{t.is_split_ahead}},
       {"ahead", t.is_split_ahead ? k.output(ahead, DType::UInt32) : ""},
       {"handed", t.is_split_ahead ? k.output(handed, DType::Float32) : ""},
       {"first_flag", k.index(image_words)},
       {"a", a.places(k, "a")},
       {"a_deep", int{a.along_depth}},
       {"a_vector", !a.is_in_fours  ? 1
                    : a.along_depth ? 4
                                    : 2},
       {"m", k.index(t.m)},
       {"steps", product.skips_depth ? live_share(kStepDepth * t.splits) : k.index(t.steps)},
       {"by_steps", product.skips_depth ? "at / steps" : k.quotient("at", t.steps)},
       {"skipped", product.skips_depth ? "LIVE_AT(at) - at" : "(idx)0"},
       {"row", product.skips_rows ? "LIVE_AT(row)" : "row"},
       {"splits", k.index(t.splits)},
       {"all_steps", cat("down * steps * ", k.index(t.tiles() / t.down()))},
       {"streamed_steps", k.index(t.streamed * t.steps)},
       {"quota", k.index(t.quota)},
       {"matrix_tiles", k.index(t.down() * t.across())},
       {"by_tiles", k.quotient("index", t.down() * t.across())},
       {"batch", k.index(t.batch)},
       {"by_batch", k.quotient("matrix", t.batch)},
       {"across", k.index(t.across())},
       {"by_band", k.quotient("within", 8 * t.across())},
       {"down", product.skips_rows ? live_share(kTileRows) : k.index(t.down())},
       {"split_pitch", k.index(size)},
       {"batch_pitch", k.index(product.is_side_by_side ? product.n : t.m * t.n)},
       {"row_pitch", k.index(t.is_transposed ? 1 : pitch)},
       {"column_pitch", k.index(t.is_transposed ? pitch : 1)},
       {"is_transposed", int{t.is_transposed}},
       {"prefetches", int{!prefetch.empty()}},
       {"prefetch", prefetch},
       {"in_fours", int{in_fours}},
       // Several rows' loads are then in flight at once. Long code would gain nothing.
       {"unrolled", epilogue.instructions.size() > 24 ? 2 : 4},
       {"epilogue", (in_fours ? four_loop_code : loop_code)(k, epilogue)}});
  if (t.is_split_ahead) {
    k.share_between_threads(ahead);
    k.share_between_threads(handed);
  }
  k.end_part(product.label, blocks, t.shared_bytes(), text);
  k.describe_part(
      cat(t.is_transposed ? cat(t.columns, 'x', kTileRows) : cat(kTileRows, 'x', t.columns),
          " tiles on tensor cores", t.splits > 1 ? cat(", depth cut in ", t.splits) : "",
          t.streamed > 0 ? cat(", ", t.streamed, " shared out") : ""),
      t.splits == 1);
  if (t.splits > 1) {
    add_reduction(stage, pass, ir::Op::Add, partial.shape,
                  loading_loop(partials, partial.dtype, partial.size()), task.epilogue.value());
  }
}

}  // namespace tindra::gpu
