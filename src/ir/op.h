// The primitives. Every other operation is composed from them.
#pragma once

#include <cstdint>
#include <string_view>

#include "tindra/dtype.h"

namespace tindra::ir {

// builder.h and the headers beside it give each primitive's meaning and attributes.
enum class Op : std::uint8_t {
#define TINDRA_ELEMENTWISE(op, ...) op,
#include "ir/elementwise.def"
  // Element-wise, but with attributes, so outside the table.
  Cast,
  Bitcast,
  CheckIndex,
  // Leaves.
  Parameter,
  Data,
  Constant,
  Iota,
  // Views, which only move elements.
  Reshape,
  Transpose,
  Broadcast,
  Slice,
  Gather,
  Concat,
  Split,
  Reduce,
  Cumulative,
  Segment,
  Argsort,
  Matmul,
  Convolution,
  Exchange,
  Cholesky,
  TriangularSolve,
  // These have several results, which Get picks from.
  Lu,
  Qr,
  Eigh,
  Svd,
  Scan,
  Recurrence,
  RecurrenceGrad,
  Attention,
  AttentionGrad,
  Callback,
  While,
  Custom,
  Get,
  // Only the compiler makes these, so they have no derivative.
  Repeat,
  WriteRow,
  Sweep,
  ForwardSweep,
  BackwardSweep,
  StartSum,
  AwaitSum,
};

// The types that an element-wise primitive takes.
enum class Domain : std::uint8_t { Any, Number, Float, Integer, Bits, Word };
// Its result's type: that of its last operand, or bool.
enum class Result : std::uint8_t { Same, Bool };

struct ElementwiseInfo {
  std::string_view name;
  int arity;
  Domain domain;
  Result result;
  int cost;
};

constexpr bool in_table(Op op) { return op < Op::Cast; }
constexpr bool is_elementwise(Op op) { return op <= Op::CheckIndex; }
constexpr bool is_view(Op op) { return op >= Op::Reshape && op <= Op::Slice; }
// Those of linalg.h. Each operand and result has a first axis of independent problems.
constexpr bool is_linalg(Op op) { return op >= Op::Cholesky && op <= Op::Svd; }
constexpr bool has_several_results(Op op) {
  return (op >= Op::Lu && op < Op::Get) || (op > Op::Get && op != Op::WriteRow);
}

// Whether it may take or give 16-bit floats as they are. The builder widens them for the others.
constexpr bool keeps_halves(Op op) {
  if (in_table(op)) return op == Op::Copy || op == Op::StopGradient || op == Op::Select;
  return (op < Op::Reduce || op > Op::Argsort) && !is_linalg(op) && op != Op::Recurrence;
}

// Requires in_table(op).
const ElementwiseInfo& elementwise_info(Op op);
std::string_view op_name(Op op);
bool in_domain(Domain domain, DType dtype);
// Roughly the additions that one element of an element-wise primitive or a gather costs.
int element_cost(Op op);

}  // namespace tindra::ir
