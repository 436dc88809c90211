// The code generator: from a Loop to statements.
#pragma once

#include "backends/gpu/codegen/kernel_source.h"

namespace tindra::gpu {

// A block that does position `at` of `loop`, an idx. An epilogue reads the variable `total`, and a
// yield is assigned to the variable `value`.
std::string loop_code(Spelling& kernel, const backend::Loop& loop);

// A block that assigns the results of a graph of scalars. Arguments are variables or expressions.
std::string scalar_code(const ir::Graph& graph, const std::vector<std::string>& arguments,
                        const std::vector<std::string>& results);

// An element-wise primitive on the variables `operands`.
std::string primitive_code(ir::Op op, DType dtype, const std::vector<std::string>& operands);

// The identity of a reduction's combiner.
std::string identity_code(ir::Op combiner, DType dtype);

// The loops that yield the elements of a buffer, and that store `total` in one.
backend::Loop loading_loop(int buffer, DType dtype, int64_t size);
backend::Loop storing_loop(int buffer, DType dtype, int64_t size);

}  // namespace tindra::gpu
