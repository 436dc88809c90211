// The kernel templates. Each `add_*` writes the kernels of one task into its stage.
#pragma once

#include "backends/gpu/codegen/loop_code.h"

namespace tindra::gpu {

// An implementation whose kernels are generated.
struct Template {
  backend::Implementation implementation;
  void (*write)(StageSource& stage, const backend::Task& task);
};

// Products of shapes that square tiles, ours or a vendor's, suit badly.
Template gemv();
Template packed_gemv();
Template tiled_matmul();
Template tiled_convolution();
Template depthwise_convolution(const backend::DeviceProperties& properties);
// For float32 on tensor cores. The second turns an input's gradient into a convolution for the
// third.
Template split_matmul(const backend::DeviceProperties& properties);
Template convolution_by_phases(const backend::DeviceProperties& properties);
Template split_convolution(const backend::DeviceProperties& properties);
// The tiled ones on AMD's matrix instructions.
Template matrix_core_matmul(const backend::DeviceProperties& properties);
Template matrix_core_convolution(const backend::DeviceProperties& properties);
// For 16-bit floats and TF32 on Hopper.
Template panel_matmul(const backend::DeviceProperties& properties);
// `op` is Attention or AttentionGrad.
Template fused_attention(ir::Op op, const backend::DeviceProperties& properties);
// For a few queries, as in decoding.
Template decoding_attention(const backend::DeviceProperties& properties);
Template radix_argsort();
// Whether a matmul's operand is a view whose last axis is not the contiguous one.
bool is_transposed(const ir::Node& operand);

void add_loop(StageSource& stage, const backend::Task& task);
// One Reduce, or a chain whose loops go in step.
void add_reductions(StageSource& stage, const Tasks& tasks);
void add_row_chain(StageSource& stage, const Tasks& tasks);
void add_cumulative(StageSource& stage, const backend::Task& task);
void add_segment(StageSource& stage, const backend::Task& task);
void add_matmul(StageSource& stage, const backend::Task& task);
// All of a stage's, so that those that fit side by side run at once.
void add_sweeps(StageSource& kernels, const std::vector<const backend::Task*>& tasks);

// From `pass` on, combines the yields of `input`, taken as (outer, length, inner), along the
// middle.
void add_reduction(StageSource& stage, int pass, ir::Op combiner, const Shape& shape,
                   const backend::Loop& input, const backend::Loop& epilogue);

// A block that combines the yields of `input` at position `at`, or at four, into the array `sums`.
std::string accumulation_code(Spelling& kernel, ir::Op combiner, const backend::Loop& input,
                              bool in_fours, std::string_view sums, const RowView& rows = {});

// Scans `in`, taken as (outer, length, inner), into `out` from `pass` on. Returns the next free
// pass.
int add_scan(StageSource& stage, int pass, ir::Op combiner, const ir::Type& type, int in, int out);

// Recurrence and RecurrenceGrad, as matrix products around a sweep, and the sweeps.
std::vector<backend::Implementation> fused_recurrence(const backend::DeviceProperties& properties);

}  // namespace tindra::gpu
