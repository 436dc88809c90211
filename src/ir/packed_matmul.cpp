#include "ir/packed_matmul.h"

#include "ir/builder.h"
#include "ir/graph.h"

namespace tindra::ir {

void Packing::describe(Fields& fields) const {
  fields.number("pairs", static_cast<int64_t>(pairs));
  fields.number("is_signed", is_signed);
}

Value packed_matmul(Values operands, int64_t columns, const Packing& packing) {
  const Type& rows = operands.at(kPackedRows)->type;
  const Type type{rows.dtype == DType::Int8 ? DType::Int32 : DType::Float32,
                  {1, rows.shape.at(1), columns}};
  return make_node(Op::PackedMatmul, type, std::move(operands), packing);
}

Value unpacked(const Value& bytes, const Packing& packing, int64_t depth, int64_t columns) {
  if (is_half(bytes->dtype())) return bytes;
  Value codes = cast(bytes, packing.is_signed ? DType::Int8 : DType::UInt8);
  if (packing.pairs == Packing::Pairs::None) return codes;
  const std::size_t axis = packing.pairs == Packing::Pairs::AlongDepth ? 1 : 2;
  Shape apart = bytes->shape(), together = apart;
  apart.insert(apart.begin() + static_cast<std::ptrdiff_t>(axis) + 1, 1);
  together[axis] *= 2;
  codes = reshape(codes, apart);
  const Value four = like(codes, 4);
  const Value both = concat({binary(Op::ShiftRight, binary(Op::ShiftLeft, codes, four), four),
                             binary(Op::ShiftRight, codes, four)},
                            axis + 1);
  return slice(reshape(both, together), {0, 0, 0}, {1, 1, 1}, {1, depth, columns});
}

Value unpacked_matmul(const Node& node, const Values& operands) {
  const int64_t depth = operands[kPackedRows]->shape()[2], columns = node.shape()[2];
  Value weights =
      cast(unpacked(operands[kCodes], node.as<Packing>(), depth, columns), node.dtype());
  if (operands.size() > kScales) {
    const auto spread = [&](const Value& table) {
      return gather(reshape(table, without_leading(table->shape())),
                    reshape(operands[kGroups], {1, depth}));
    };
    weights = binary(Op::Mul, binary(Op::Sub, weights, spread(operands[kZeros])),
                     spread(operands[kScales]));
  }
  return matmul(cast(operands[kPackedRows], node.dtype()), weights);
}

bool is_packed_matmul(const Node& node) {
  const std::vector<Type> in = types_of(node.inputs);
  if (in.size() <= kCodes || node.shape().size() != 3 || in[kPackedRows].shape.size() != 3)
    return false;
  const bool is_exact = node.dtype() == DType::Int32;
  const int64_t depth = in[kPackedRows].shape[2], columns = node.shape()[2];
  const auto stored = [&](int64_t extent, Packing::Pairs axis) {
    return node.as<Packing>().pairs == axis ? ceil_div(extent, 2) : extent;
  };
  const DType codes = in[kCodes].dtype;
  if (in[kPackedRows] !=
          Type{is_exact ? DType::Int8 : DType::Float32, {1, node.shape()[1], depth}} ||
      in[kCodes].shape != Shape{1, stored(depth, Packing::Pairs::AlongDepth),
                                stored(columns, Packing::Pairs::AlongColumns)} ||
      (codes != DType::Int8 && codes != DType::UInt8 && !is_half(codes)))
    return false;
  if (in.size() == kScales) return true;
  return in.size() == kGroups + 1 && !is_exact && !is_half(codes) && in[kZeros] == in[kScales] &&
         in[kScales] == Type{DType::Float32, {1, in[kScales].size() / columns, columns}} &&
         in[kGroups] == Type{DType::Int64, {1, 1, depth}};
}

}  // namespace tindra::ir
