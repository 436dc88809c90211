#include "compiler/biased_products.h"

#include <algorithm>

#include "compiler/choose.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"

namespace tindra::compiler {
namespace {

using namespace ir;

// What `x` is a reshaping or a widening of, or null.
Value same_values(const Value& x) {
  const bool widens =
      x->op == Op::Cast && is_half(x->inputs[0]->dtype()) && x->dtype() == DType::Float32;
  return x->op == Op::Reshape || widens ? x->inputs[0] : nullptr;
}

// The vector that `x` repeats in each row of `product`, in the product's type, or null.
Value bias_of(Value x, const Node& product) {
  while (const Value source = same_values(x)) x = source;
  if (x->op != Op::Broadcast) return nullptr;
  Value bias = x->inputs[0];
  const Shape& shape = bias->shape();
  const auto first = std::ranges::find_if(shape, [](int64_t extent) { return extent != 1; });
  if (bias->size() != product.shape()[2] ||
      !std::equal(first, shape.end(), x->shape().end() - (shape.end() - first)))
    return nullptr;
  while (const Value source = same_values(bias)) bias = source;
  return bias->dtype() == product.dtype() ? reshape(bias, {bias->size()}) : nullptr;
}

class BiasFinder {
 public:
  BiasFinder(const Values& results, const backend::Device& device) : device_(device) {
    for (const Value& result : results) readers_[result.get()].push_back(nullptr);
    for (const Value& node : topological_order(results))
      for (const Value& input : node->inputs) readers_[input.get()].push_back(node.get());
  }

  // What stands for `sum`, which is `old` on new inputs, if its operand `side` is such a product.
  [[nodiscard]] Value fused(const Value& old, const Value& sum, std::size_t side) const {
    Value original = old->inputs[side], product = sum->inputs[side];
    for (; is_read_once(original) && same_values(original); product = product->inputs[0]) {
      original = original->inputs[0];
      if (product->inputs.empty()) return nullptr;
    }
    if (original->op != Op::Matmul || product->op != Op::Matmul || !is_read_once(original) ||
        !stays_in(product->dtype(), old))
      return nullptr;
    const Value bias = bias_of(sum->inputs[1 - side], *product);
    const backend::Implementation* plain = bias ? implementation_for(*product, device_) : nullptr;
    if (!plain || plain->takes_epilogue) return nullptr;
    const Value both = make_node(Op::BiasedMatmul, product->type,
                                 joined(product->inputs, Values{bias}), product->attributes);
    return implementation_for(*both, device_) ? cast(reshape(both, sum->shape()), sum->dtype())
                                              : nullptr;
  }

 private:
  [[nodiscard]] bool is_read_once(const Value& x) const { return readers_.at(x.get()).size() == 1; }

  // Whether `sum` is rounded to `dtype` wherever it is used.
  [[nodiscard]] bool stays_in(DType dtype, const Value& sum) const {
    return sum->dtype() == dtype ||
           std::ranges::all_of(readers_.at(sum.get()), [&](const Node* reader) {
             return reader != nullptr && reader->op == Op::Cast && reader->dtype() == dtype;
           });
  }

  const backend::Device& device_;
  NodeMap<std::vector<const Node*>> readers_;  // Null stands for the caller.
};

}  // namespace

Values with_biased_products(const Values& results, const backend::Device& device) {
  if (std::ranges::count(device.implementations(), Op::BiasedMatmul,
                         &backend::Implementation::op) == 0)
    return results;
  const BiasFinder finder(results, device);
  return rewrite(results, [&](const Value& old, const Value& node) -> Values {
    for (std::size_t side = 0; side < 2 && old->op == Op::Add && node->op == Op::Add; ++side)
      if (const Value both = finder.fused(old, node, side)) return {both};
    return {};
  });
}

}  // namespace tindra::compiler
