#include "compiler/packed_weights.h"

#include <algorithm>

#include "compiler/choose.h"
#include "compiler/simplify.h"
#include "compiler/stored_matrix.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/scan.h"
#include "ir/while_loop.h"

namespace tindra::compiler {
namespace {

using namespace ir;

// A smaller matrix costs less to decode than a kernel does to start.
constexpr int64_t kLeastPacked = 1024;

// The int8 that `x` is widened from, in its shape, or null.
Value as_int8(const Value& x) {
  if (x->op == Op::Cast && x->inputs[0]->dtype() == DType::Int8) return x->inputs[0];
  const Value source = is_view(x->op) ? as_int8(x->inputs[0]) : nullptr;
  return source ? make_node(x->op, {DType::Int8, x->shape()}, {source}, x->attributes) : nullptr;
}

Value packed_product(const Value& left, const Value& right, const backend::Device& device) {
  const int64_t depth = right->shape()[1], columns = right->shape()[2];
  const std::optional<StoredMatrix> stored =
      right->size() < kLeastPacked ? std::nullopt : stored_matrix(right, depth, columns);
  if (!stored) return nullptr;
  const Value rows = is_floating(left->dtype()) ? widened(left) : as_int8(left);
  if (!rows) return nullptr;
  const Value product =
      packed_matmul(joined(Values{rows}, stored->operands), columns, stored->packing);
  return implementation_for(*product, device) ? cast(product, left->dtype()) : nullptr;
}

Value packed_product(const Node& node, const backend::Device& device) {
  constexpr int64_t kFewColumns = 8;
  if (node.shape()[0] != 1 || node.size() == 0 ||
      (working_type(node.dtype()) != DType::Float32 && node.dtype() != DType::Int32))
    return nullptr;
  const Value &a = node.inputs[0], &b = node.inputs[1];
  if (node.shape()[2] <= kFewColumns && a->size() > b->size()) {
    if (const Value turned = packed_product(matrix_transpose(b), matrix_transpose(a), device))
      return matrix_transpose(turned);
  }
  return packed_product(a, b, device);
}

Value packed_lookup(const Node& node) {
  const Value &table = node.inputs[0], &indices = node.inputs[1];
  if (itemsize(node.dtype()) != 1 || table->size() < std::max(kLeastPacked, node.size()) ||
      node.size() == 0)
    return nullptr;
  const int64_t rows = table->shape()[0], columns = table->size() / rows;
  const std::optional<StoredMatrix> stored = stored_matrix(table, rows, columns);
  if (!stored || stored->packing.pairs != Packing::Pairs::AlongColumns) return nullptr;
  const Value& codes = stored->operands[0];
  const Value bytes = gather(reshape(codes, without_leading(codes->shape())),
                             reshape(indices, {1, indices->size()}));
  return reshape(cast(unpacked(bytes, stored->packing, indices->size(), columns), node.dtype()),
                 node.shape());
}

Values packed_since(std::uint64_t first, const Values& results, const backend::Device& device);

// The body is rewritten on the loop's own operands, and then leaves outside what it still needs.
Values packed_loop(const Node& node, const backend::Device& device) {
  const ScanLayout layout =
      node.op == Op::Scan ? node.as<ScanLayout>() : ScanLayout{.carries = node.results.size()};
  const std::size_t own = layout.carries + layout.inputs;
  const Values shared = part(node.inputs, own), carries = part(node.inputs, 0, layout.carries);
  // The decoding is before the loop, unless a custom derivative has kept it in the body.
  const auto may_be_stored = [](const Value& x) {
    return x->size() >= kLeastPacked && (!x->inputs.empty() || itemsize(x->dtype()) == 1);
  };
  if (std::ranges::none_of(shared, may_be_stored)) return {};
  const std::uint64_t first = next_serial();
  const Values parameters = parameters_like(part(node.body->parameters, 0, own));
  const Values body = instantiate({node.body->parameters, simplify(node.body->results)},
                                  joined(parameters, shared));
  const Values packed = packed_since(first, body, device);
  if (packed == body) return {};
  if (node.op == Op::While) return while_loop(carries, parameters, packed);
  const Values inputs = part(node.inputs, layout.carries, layout.inputs);
  return results_of(scan(layout, carries, inputs, parameters, packed)[0]->inputs[0]);
}

// Nodes older than `first` are looked into, but stay as they are.
Values packed_since(std::uint64_t first, const Values& results, const backend::Device& device) {
  const auto is_older = [&](const Node& node) { return node.serial < first; };
  return rewrite(results, is_older, [&](const Value& old, const Value& node) -> Values {
    if (is_older(*old)) return {};
    if (node->op == Op::Scan || node->op == Op::While) return packed_loop(*node, device);
    const Value packed = node->op == Op::Matmul   ? packed_product(*node, device)
                         : node->op == Op::Gather ? packed_lookup(*node)
                                                  : nullptr;
    return packed ? Values{packed} : Values{};
  });
}

}  // namespace

Values with_packed_weights(const Values& results, const backend::Device& device) {
  const auto& all = device.implementations();
  const bool has_one = std::ranges::count(all, Op::PackedMatmul, &backend::Implementation::op) > 0;
  return has_one ? packed_since(0, results, device) : results;
}

}  // namespace tindra::compiler
