// The code generator: from a Loop to statements.
#pragma once

#include "backends/gpu/codegen/kernel_source.h"

namespace tindra::gpu {

// A block that does position `at` of `loop`, an idx. An epilogue reads the variable `total`,
// which is of the working type, and a yield is assigned to the variable `value`.
std::string loop_code(Spelling& kernel, const backend::Loop& loop);

// The same for four positions from `at`, a multiple of four, with the arrays `four_totals` and
// `values`. Wide accesses and shared arithmetic let a large loop run at the speed of memory.
std::string four_loop_code(Spelling& kernel, const backend::Loop& loop);
// For code that goes through a loop by rows, and so has the idx `row` and `column` besides `at`.
struct RowView {
  int64_t width;
  // The variable that holds an element too, or "". In fours it may use `quarter`.
  std::function<std::string(const backend::Access&)> variable;
  std::string stores_if;  // A condition, where several threads compute the same.
};
std::string row_loop_code(Spelling& kernel, const backend::Loop& loop, bool in_fours,
                          const RowView& rows);

// Statements that start to bring into the cache what `loop` loads at position `at` of whole arrays.
std::string prefetch_code(Spelling& kernel, const backend::Loop& loop);

// Whether `loop` can go in fours, and is large enough to gain.
bool goes_in_fours(const StageSource& stage, const backend::Loop& loop, bool is_possible = true);

// A block that assigns the results of a graph of scalars. Arguments are variables or expressions.
std::string scalar_code(const ir::Graph& graph, const std::vector<std::string>& arguments,
                        const std::vector<std::string>& results);

// An element-wise primitive on the variables `operands`.
std::string primitive_code(ir::Op op, DType dtype, const std::vector<std::string>& operands);

// The function that takes an element to its working type, or "".
std::string widening_code(DType dtype);

// The identity of a reduction's combiner.
std::string identity_code(ir::Op combiner, DType dtype);

// The loops that yield the elements of a buffer, and that store `total` in one.
backend::Loop loading_loop(int buffer, DType dtype, int64_t size);
backend::Loop storing_loop(int buffer, DType dtype, int64_t size);

}  // namespace tindra::gpu
