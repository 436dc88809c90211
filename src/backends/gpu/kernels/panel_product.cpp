// Hopper's product of 16-bit floats or TF32: which shapes it suits, its tiles, and its launch.
#include <algorithm>

#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/panel_product.cuh.h"
#include "backends/gpu/kernels/sizes.h"
#include "backends/gpu/kernels/tiled_product.h"
#include "backends/gpu/kernels/tiles.h"
#include "core/float16.h"

namespace tindra::gpu {
namespace {

constexpr int kPanelThreads = 512;
constexpr int64_t kPanelTileRows = 2 * kPanelRows;

// The width of tile that finishes first.
int64_t panel_columns(const ir::Node& node, int64_t multiprocessors) {
  const Shape& shape = node.shape();
  const auto time = [&](int64_t columns) {
    const int64_t tiles =
        shape[0] * ceil_div(shape[1], kPanelTileRows) * ceil_div(shape[2], columns);
    // A narrow tile waits for shared memory, and the last tile's epilogue overlaps with nothing.
    return 2 * ceil_div(tiles, multiprocessors) * (columns + 48) + columns;
  };
  int64_t best = 64;
  for (int64_t columns = 128; columns <= (is_half(node.dtype()) ? 256 : 128); columns += 64)
    if (time(columns) <= time(best)) best = columns;
  return best;
}

struct MappedFactor {
  int buffer;
  MatrixMap map;
  bool along_depth;
};

// An operand as the copy engine can read it, which may take a copy in the first pass.
MappedFactor mapped(StageSource& stage, const backend::Operand& operand, const ir::Type& type,
                    int depth_axis) {
  const bool lies_along_depth = matrix_factor(operand, type, depth_axis).along_depth;
  // Tensor cores transpose only 16-bit floats.
  const bool along_depth = lies_along_depth || !is_half(type.dtype);
  const int inner = along_depth ? depth_axis : 3 - depth_axis;
  const Shape shape{operand.strides[0] == 0 ? 1 : type.shape[0], type.shape[3 - inner],
                    type.shape[inner]};
  const Shape strides{operand.strides[0], operand.strides[3 - inner], operand.strides[inner]};
  const int64_t size = ir::Type{type.dtype, {}}.bytes(), run = 16 / size;
  if (along_depth == lies_along_depth && (operand.offset | strides[0] | strides[1]) % run == 0) {
    const Shape apart{shape[0] == 1 ? strides[1] : strides[0], strides[1], 1};
    return {operand.buffer, {0, type.dtype, operand.offset, shape, apart}, along_depth};
  }
  const Shape padded = row_major_strides({shape[0], shape[1], round_up(shape[2], run)});
  const int copy = stage.scratch(size * shape[0] * padded[0]);
  add_loop(stage,
           {.loop = {.extents = shape,
                     .instructions = {{.kind = backend::Instruction::Kind::Load,
                                       .dtype = type.dtype,
                                       .access = {operand.buffer, operand.offset, strides}}},
                     .stores = {{{copy, 0, padded}, 0}},
                     .reach = std::max(operand_reach(operand, type.shape), shape[0] * padded[0])}});
  return {copy, {0, type.dtype, 0, shape, padded}, along_depth};
}

void write_panel_product(StageSource& stage, const backend::Task& task) {
  const backend::DeviceProperties& properties = stage.properties();
  const ir::Node& node = *task.node;
  const MappedFactor a = mapped(stage, task.operands[0], node.inputs[0]->type, 2),
                     b = mapped(stage, task.operands[1], node.inputs[1]->type, 1);
  const int64_t m = node.shape()[1], n = node.shape()[2], size = ir::Type{node.dtype(), {}}.bytes();
  const int64_t columns = panel_columns(node, properties.multiprocessors);
  const int64_t down = ceil_div(m, kPanelTileRows), across = ceil_div(n, columns),
                tiles = node.shape()[0] * down * across;
  const int64_t stage_bytes = (kPanelTileRows + columns) / kPanelRows * kPanelBytes + 16;
  const int64_t staged_bytes = kPanelTileRows * (size * columns + 16) + 16;
  const int64_t stages =
      (properties.shared_bytes + properties.more_shared_bytes - staged_bytes) / stage_bytes;
  const int64_t instruction_columns = columns > 192 ? columns / 2 : columns;

  const backend::Loop& epilogue = task.epilogue.value();
  const bool in_fours = n % 4 == 0 && epilogue.extents.back() % 4 == 0;
  KernelSource& k = stage.own_kernel(a.buffer < kFault || b.buffer < kFault, kPanelThreads);
  k.share_registers_among(1);
  k.begin_part(std::max(epilogue.reach, node.size()));
  const std::string text = fill_in(
      panel_product_cuh::kText,
      {{"BN", columns},
       {"stages", stages},
       {"tiles", tile_library(properties, TileLayout::Panels, instruction_columns, node.dtype())},
       {"T", type_name(node.dtype())},
       {"widen", widening_code(node.dtype())},
       {"a", k.matrix_map(a.buffer, a.map)},
       {"b", k.matrix_map(b.buffer, b.map)},
       {"a_deep", int{a.along_depth}},
       {"b_deep", int{b.along_depth}},
       {"a_moves", k.word(a.map.shape[0] > 1)},
       {"b_moves", k.word(b.map.shape[0] > 1)},
       {"m", k.index(m)},
       {"n", k.index(n)},
       {"steps", k.word(ceil_div(node.inputs[0]->shape()[2] * size, 128))},
       {"all_tiles", k.index(tiles)},
       {"matrix_tiles", k.index(down * across)},
       {"by_tiles", k.quotient("index", down * across)},
       {"across", k.index(across)},
       {"by_band", k.quotient("within", 16 * across)},
       {"down", k.index(down)},
       {"instruction_columns", instruction_columns},
       {"prefetch", prefetch_code(k, epilogue)},
       {"quarters", in_fours ? 4 : 1},
       {"unrolled", epilogue.instructions.size() > 24 ? 2 : 4},
       {"epilogue", row_loop_code(k, epilogue, in_fours, {n})}});
  k.end_part("matmul", std::min<int64_t>(tiles, properties.multiprocessors),
             stages * stage_bytes + staged_bytes, text);
  k.describe_part(cat(kPanelTileRows, 'x', columns, " tiles on tensor cores",
                      is_half(node.dtype()) ? "" : ", rounded"));
}

}  // namespace

Template panel_matmul(const backend::DeviceProperties& properties) {
  const auto refusal = [&properties](const ir::Node& node) -> std::string {
    const Shape& shape = node.shape();
    const int64_t depth = node.inputs[0]->shape()[2];
    // TF32 would need a transposed copy of the larger operand, too.
    const bool rounds = node.dtype() == DType::Float32 && !is_transposed(*node.inputs[0]) &&
                        (properties.uses_tf32 || node.as<ir::Precision>().allows_tf32);
    const int64_t tiles = shape[0] * ceil_div(shape[1], kPanelTileRows) * ceil_div(shape[2], 64);
    if (!properties.has_warp_groups() || !(is_half(node.dtype()) || rounds) ||
        std::min(shape[1], shape[2]) < 48 || depth < 16 || 2 * tiles < properties.multiprocessors ||
        std::ranges::max(shape) > INT32_MAX)
      return backend::kNotItsKind;
    return depth <= 2048 ? "" : "its epilogue would gain little on so deep a product";
  };
  return {{.name = "matmul on tensor cores",
           .op = ir::Op::Matmul,
           .refusal = refusal,
           .takes_strides = true,
           .takes_epilogue = true,
           .takes_16_bits = true,
           .is_checked_at_first_use = true},
          write_panel_product};
}

}  // namespace tindra::gpu
