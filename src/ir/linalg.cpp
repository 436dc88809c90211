#include "ir/linalg.h"

#include <algorithm>

#include "core/text.h"
#include "ir/builder.h"
#include "ir/graph.h"

namespace tindra::ir {
namespace {

// Throws if the operands do not suit `op`.
std::vector<Type> result_types(Op op, const Values& inputs, const Attributes& attributes) {
  const auto expect = [&](bool condition, std::string_view what) {
    if (condition) return;
    std::string received;
    for (const Value& input : inputs) received += cat(input->type, ", ");
    fail(op_name(op), ": received ", received, "expected ", what);
  };
  expect(inputs.size() == (op == Op::TriangularSolve ? 2 : 1), "another number of operands");
  const Type& x = inputs[0]->type;
  for (const Value& input : inputs) {
    expect(input->shape().size() == 3 && is_floating(x.dtype) && input->dtype() == x.dtype,
           "stacks of matrices of one floating-point type");
  }
  const int64_t count = x.shape[0], m = x.shape[1], n = x.shape[2];
  if (op == Op::Qr) {
    const int64_t width = attributes.as<QrMode>().complete ? m : std::min(m, n);
    return {{x.dtype, {count, m, width}}, {x.dtype, {count, width, n}}};
  }
  if (op == Op::Lu || op == Op::Svd) {
    expect(m >= n, "no more columns than rows");
    if (op == Op::Lu) return {x, {DType::Int64, {count, m}}, {x.dtype, {count}}};
    return {x, {x.dtype, {count, n}}, {x.dtype, {count, n, n}}};
  }
  expect(m == n, "square matrices");
  if (op == Op::Eigh) return {{x.dtype, {count, n}}, x};
  const Type& b = inputs.back()->type;
  expect(b.shape[0] == count && b.shape[1] == n, "as many problems and rows in both");
  return {b};
}

// With nothing to factor, a matrix is the identity, a permutation moves nothing and a sign is 1.
Value trivial_result(const Type& type) {
  if (type.size() == 0 || type.shape.size() == 1) return full(type, 1);
  Value columns = broadcast(iota(type.shape.back()), type.shape);
  if (type.shape.size() == 2) return columns;
  return cast(binary(Op::Equal, columns, matrix_transpose(columns)), type.dtype);
}

Values build(Op op, const Values& inputs, const Attributes& attributes = {}) {
  std::vector<Type> types = result_types(op, inputs, attributes);
  if (inputs.back()->size() == 0) {
    Values results;
    for (const Type& type : types) results.push_back(trivial_result(type));
    return results;
  }
  if (is_half(inputs[0]->dtype())) {
    Values wide;
    for (const Value& input : inputs) wide.push_back(widened(input));
    Values results = build(op, wide, attributes);
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = cast(results[i], types[i].dtype);
    return results;
  }
  if (has_several_results(op)) return make_results(op, std::move(types), inputs, attributes, {});
  return {make_node(op, types[0], inputs, attributes)};
}

}  // namespace

Value cholesky(const Value& x) { return build(Op::Cholesky, {x})[0]; }

void Triangle::describe(Fields& fields) const {
  fields.number("lower", lower);
  fields.number("transpose", transpose);
  fields.number("unit", unit);
}

Value triangular_solve(const Value& a, const Value& b, Triangle triangle) {
  return build(Op::TriangularSolve, {a, b}, triangle)[0];
}

Values lu(const Value& x) { return build(Op::Lu, {x}); }
Values qr(const Value& x, bool complete) { return build(Op::Qr, {x}, QrMode{complete}); }
Values eigh(const Value& x) { return build(Op::Eigh, {x}); }
Values svd(const Value& x) { return build(Op::Svd, {x}); }

void verify_linalg(const Node& node) {
  const std::vector<Type> types = result_types(node.op, node.inputs, node.attributes);
  if (has_several_results(node.op) ? node.results != types : node.type != types[0]) {
    fail(op_name(node.op), ": received ", node.inputs[0]->type, ", expected a first result of ",
         types[0], " and others to match");
  }
}

}  // namespace tindra::ir
