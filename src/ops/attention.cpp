#include "ir/attention.h"

#include <cmath>

#include "ops/support.h"
#include "tindra/nn/functions.h"
#include "tindra/random.h"

namespace tindra::nn {
namespace {

// A random odd word for each query, and one for each key.
ir::Values dropout_draws(const std::optional<Array>& seed, const Shape& scores) {
  if (!seed) return ir::Values(2, ir::full({DType::UInt32, {1, 1, 1, 1}}, 1));
  const Arrays keys = unstack(random::split(*seed));
  const auto words = [](const Array& key, const Shape& shape) {
    return node_of(2 * random::randint(key, shape, 0, int64_t{1} << 31, DType::UInt32) + 1);
  };
  return {words(keys[0], {scores[0], scores[1], scores[2], 1}),
          words(keys[1], {1, 1, 1, scores[3]})};
}

}  // namespace

Array attention(const Array& query, const Array& key, const Array& value,
                const AttentionOptions& options) {
  const Shape &q = query.shape(), &k = key.shape(), &v = value.shape();
  if (q.size() != 4 || k.size() != 4 || v.size() != 4 || q[0] != k[0] || q[3] != k[3] ||
      part(k, 0, 3) != part(v, 0, 3) || k[2] == 0 || q[2] % k[2] != 0) {
    fail("attention: received a query of shape ", q, ", a key of ", k, " and a value of ", v,
         ", expected (batch, steps, heads, width) for each, with the query's batch and width for "
         "the key, and the key's steps and heads, which divide the query's, for the value");
  }
  const DType dtype = float_type(result_type({query, key, value}));
  const Shape scores{q[0], q[2], q[1], k[1]};
  const double rate = options.dropout;
  if (!(rate >= 0 && rate <= 1))
    fail("attention: received dropout ", rate, ", expected a rate from 0 to 1");
  if (rate > 0 && !options.seed)
    fail("attention: received dropout ", rate, ", expected a seed too");
  Named named("attention");
  const Arrays own{named.operand("query", query), named.operand("key", key),
                   named.operand("value", value)};
  const std::optional<Array> own_bias = named.operand("bias", options.bias),
                             own_mask = named.operand("mask", options.mask),
                             seed = named.operand("seed", options.seed);
  // It keeps the axes that it is the same along, which would make it quadratic.
  const auto over_scores = [&](const Operand& x, DType type) {
    stretch("attention", x, type, scores);
    return node_of(
        reshape(convert("attention", x, type), joined(Shape(4 - x.shape().size(), 1), x.shape())));
  };
  const ir::Value bias = over_scores(own_bias ? Operand(*own_bias) : 0, working_type(dtype));
  const ir::Value seen = over_scores(own_mask ? Operand(*own_mask) : true, DType::Bool);
  if (q[3] == 0)
    fail("attention: received a query of shape ", q, ", expected a width of 1 or more");
  if (key.size() == 0 || value.size() == 0 || query.size() == 0)
    return zeros({q[0], q[1], q[2], v[3]}, dtype);
  ir::Values operands =
      joined(nodes_of({astype(own[0], dtype), astype(own[1], dtype), astype(own[2], dtype)}),
             ir::Values{bias, seen}, dropout_draws(rate > 0 ? seed : std::nullopt, scores));
  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(q[3])));
  const ir::Values results = ir::attention(std::move(operands), {scale, options.is_causal, rate});
  return named.finish(
      array_of(results[0]),
      Json::object({{"scale", scale}, {"is_causal", options.is_causal}, {"dropout", rate}}));
}

}  // namespace tindra::nn
