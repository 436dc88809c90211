// Layers that join several inputs.
#include <algorithm>

#include "core/shape.h"
#include "core/text.h"
#include "core/vectors.h"
#include "nn/layers/builtin.h"
#include "nn/training/sample_losses.h"
#include "tindra/linalg.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

void require_two(const Tensors& inputs) {
  if (inputs.size() != 2) fail("received ", inputs.size(), " inputs, expected two");
}

// Rows broadcast against rows, so the axes that one lacks go after the batch.
Tensors of_one_rank(Tensors inputs) {
  int rank = 0;
  for (const Tensor& x : inputs) rank = std::max(rank, x.values.ndim());
  for (Tensor& x : inputs) {
    while (x.values.ndim() < rank) {
      x.values = expand_dims(x.values, 1);
      if (x.mask) x.mask = expand_dims(*x.mask, 1);
    }
  }
  return inputs;
}

using Join = Array (*)(const Operand&, const Operand&);

// A step is kept if any input keeps it. With `skips_masked`, the others have no part in it.
Tensor fold(const Tensors& given, Join join, bool skips_masked) {
  const Tensors inputs = of_one_rank(given);
  Tensor total = inputs[0];
  for (const Tensor& x : part(inputs, 1)) {
    Array both = join(total.values, x.values);
    if (skips_masked && total.mask)
      both = where(aligned(*total.mask, total.values), both, x.values);
    if (skips_masked && x.mask) both = where(aligned(*x.mask, x.values), both, total.values);
    total = {both, total.mask && x.mask ? std::optional(*total.mask | *x.mask) : std::nullopt};
  }
  return total;
}

template <Join kJoin, bool kSkipsMasked>
Layer folding(Settings& settings) {
  return stateless(
      settings, [](const Tensors& inputs) { return Tensors{fold(inputs, kJoin, kSkipsMasked)}; });
}

Layer subtraction(Settings& settings) {
  return stateless(settings, [](const Tensors& inputs) {
    require_two(inputs);
    return Tensors{fold(inputs, subtract, false)};
  });
}

Layer product(Settings& settings) {
  return stateless(settings, [](const Tensors& inputs) {
    const auto [x, mask] = fold(inputs, multiply, true);
    return Tensors{{mask ? where(aligned(*mask, x), x, 0) : x, mask}};
  });
}

Layer average(Settings& settings) {
  return stateless(settings, [](const Tensors& inputs) {
    const auto [x, mask] = fold(inputs, add, false);
    return Tensors{{x / inputs.size(), mask}};
  });
}

Layer concatenation(Settings& settings) {
  return stateless(
      settings, [given = settings.integer("axis", -1, -32, 32)](const Tensors& inputs) {
        const int64_t axis = inner_axis(given, inputs[0].values.ndim());
        Arrays values;
        for (const Tensor& x : inputs) values.push_back(x.values);
        const Array all = concat(values, axis);
        if (std::ranges::none_of(inputs, [](const Tensor& x) { return x.mask.has_value(); }))
          return Tensors{{all}};
        Arrays masks;
        for (const auto& [x, mask] : inputs) {
          const Array kept = mask ? any(aligned(*mask, x), -1, true) : asarray(true);
          masks.push_back(broadcast_to(kept, joined(part(x.shape(), 0, x.ndim() - 1), Shape{1})));
        }
        return Tensors{{all, any(concat(masks, axis), -1)}};
      });
}

Layer dot(Settings& settings) {
  const Shape axes = settings.integers("axes");
  if (axes.empty() || axes.size() > 2) settings.expected("axes", "one axis or two");
  const bool normalize = settings.flag("normalize", false);
  return stateless(settings, [=](const Tensors& inputs) {
    require_two(inputs);
    Arrays matrices;  // Each is (batch, the other axes, the summed axis).
    Shape shape;
    for (std::size_t i = 0; i < 2; ++i) {
      const Array& given = inputs[i].values;
      Array x = moveaxis(given, inner_axis(i ? axes.back() : axes[0], given.ndim()), -1);
      if (normalize) x = unit_vectors(x);
      const Shape others = part(x.shape(), 1, x.ndim() - 2);
      extend(shape, others);
      matrices.push_back(reshape(x, {x.shape()[0], element_count(others), x.shape().back()}));
    }
    const Array products = matmul(matrices[0], matrix_transpose(matrices[1]));
    if (shape.empty()) shape = {1};
    return Tensors{{reshape(products, with_leading(products.shape()[0], shape))}};
  });
}

}  // namespace

LayerKinds merging_kinds() {
  return {{"Add", folding<add, false>},
          {"Subtract", subtraction},
          {"Multiply", product},
          {"Average", average},
          {"Maximum", folding<maximum, true>},
          {"Minimum", folding<minimum, true>},
          {"Concatenate", concatenation},
          {"Dot", dot}};
}

Layer Add(const LayerOptions& options) { return make_builtin("Add", options.name, {}); }
Layer Subtract(const LayerOptions& options) { return make_builtin("Subtract", options.name, {}); }
Layer Multiply(const LayerOptions& options) { return make_builtin("Multiply", options.name, {}); }
Layer Average(const LayerOptions& options) { return make_builtin("Average", options.name, {}); }
Layer Maximum(const LayerOptions& options) { return make_builtin("Maximum", options.name, {}); }
Layer Minimum(const LayerOptions& options) { return make_builtin("Minimum", options.name, {}); }

Layer Concatenate(int64_t axis, const LayerOptions& options) {
  return make_builtin("Concatenate", options.name, {{"axis", axis}});
}

Layer Dot(int64_t axis, bool normalize, const LayerOptions& options) {
  return make_builtin("Dot", options.name, {{"axes", axis}, {"normalize", normalize}});
}

}  // namespace tindra::nn
