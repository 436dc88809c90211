// A matrix product whose right factor is read as it is stored: as 16-bit floats, or as integer
// codes of 8 or 4 bits. Only the compiler makes one; see compiler/packed_weights.h.
//
// Element (k, n) of that factor is (code - zeros[groups[k], n]) * scales[groups[k], n], or the code
// itself if the node has only two operands. With float32 rows the result is float32. With int8 rows
// it is int32 and exact, and there are no scales.
#pragma once

#include "ir/node.h"

namespace tindra::ir {

// The positions of the operands. Each has a first axis of extent 1, as a Matmul's batch.
enum PackedOperand : std::uint8_t {
  kPackedRows,  // (rows, depth)
  kCodes,       // (depth, columns), with the axis of `Packing::pairs` halved and rounded up.
  kScales,      // (groups, columns) of float32.
  kZeros,       // The same.
  kGroups,      // (1, depth) of int64, each in range.
};

struct Packing {
  // The axis along which two codes of 4 bits share a byte, the first in its low half.
  enum class Pairs : std::uint8_t { None, AlongDepth, AlongColumns };

  Pairs pairs = Pairs::None;
  bool is_signed = true;  // Of integer codes, whatever the type of their bytes.

  void describe(Fields& fields) const;
};

Value packed_matmul(Values operands, int64_t columns, const Packing& packing);

// The (1, depth, columns) codes of `bytes`, one in each element, as int8 or uint8.
Value unpacked(const Value& bytes, const Packing& packing, int64_t depth, int64_t columns);

// What `node` computes from these operands, by a plain Matmul.
Value unpacked_matmul(const Node& node, const Values& operands);

// Whether a node is well formed.
bool is_packed_matmul(const Node& node);

}  // namespace tindra::ir
