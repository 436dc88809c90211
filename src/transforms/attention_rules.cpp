#include "transforms/attention_rules.h"

#include "core/vectors.h"
#include "ir/attention.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/scan.h"
#include "transforms/autodiff.h"
#include "transforms/batching.h"

namespace tindra::transforms {
namespace {

using namespace ir;

// The scores that exist at once, unless a single query of each head has more.
constexpr int64_t kMostScores = 1 << 25;

// Between the operands' layout and (batch, heads, steps, width), which all arrays here have.
Value by_head(const Value& x) { return transpose(x, {0, 2, 1, 3}); }

Value with_stretched(Op op, const Value& a, const Value& b) {
  return binary(op, a, broadcast(b, a->shape()));
}

Value along_keys(Op combiner, const Value& x) {
  return reshape(reduce(combiner, x, {3}), joined(part(x->shape(), 0, 3), Shape{1}));
}

Value times_by_head(const Value& a, const Value& b, bool is_coarse = false) {
  return reshape((is_coarse ? coarse_matmul : matmul)(merge_leading(a), merge_leading(b)),
                 joined(part(a->shape(), 0, 3), Shape{b->shape()[3]}));
}

// Of some of the queries: results for each of them, and results that add up over them.
struct Share {
  Values rows, sums;
};

// The operands of a block of queries are in the node's order, but two places hold something else.
constexpr int kPositions = kKey;  // Of the queries.
constexpr int kMean = kAttended;  // The weighted mean of the weights' cotangents.

class Definition {
 public:
  explicit Definition(const Node& node)
      : a_(attention_of(node)),
        in_(node.inputs),
        keys_(for_all_heads(in_[kKey])),
        values_(for_all_heads(in_[kValue])),
        by_query_(part(in_, 0, kAttentionCotangent)) {
    by_query_[kQuery] = by_head(in_[kQuery]);
    by_query_[kPositions] = by_query_[kValue] = reshape(iota(a_.queries), {1, 1, a_.queries, 1});
  }

  [[nodiscard]] Values forward() const {
    Values results = in_blocks(by_query_, [&](const Values& x) -> Share {
                       const Value s = scores(x);
                       const Value top = unary(Op::StopGradient, along_keys(Op::Max, s));
                       const Value total =
                           along_keys(Op::Add, unary(Op::Exp, with_stretched(Op::Sub, s, top)));
                       const Value p = cast(dropped(x, weights(s, top, total)), a_.dtype);
                       return {{times_by_head(p, values_), top, total}};
                     }).rows;
    const Shape statistic = part(a_.scores(), 0, 3);
    return {by_head(results[0]), reshape(results[1], statistic), reshape(results[2], statistic)};
  }

  [[nodiscard]] Values gradient() const {
    const Shape column = joined(part(a_.scores(), 0, 3), Shape{1});
    const Value& g = in_[kAttentionCotangent];
    const Value mean =
        by_head(along_keys(Op::Add, binary(Op::Mul, widened(g), widened(in_[kAttended]))));
    const Values operands = joined(
        by_query_,
        Values{by_head(g), mean, reshape(in_[kTopScores], column), reshape(in_[kTotals], column)});
    const Share all = in_blocks(operands, [&](const Values& x) { return pull(x); });
    Values results{by_head(all.rows[0]), by_key_head(all.sums[0]), by_key_head(all.sums[1])};
    if (a_.wants_bias) results.push_back(all.rows.size() > 1 ? all.rows[1] : all.sums[2]);
    return results;
  }

 private:
  [[nodiscard]] Value for_all_heads(const Value& x) const {
    const int64_t width = x->shape()[3];
    const Value each = reshape(by_head(x), {a_.batch, a_.key_heads, 1, a_.keys, width});
    return reshape(broadcast(each, {a_.batch, a_.key_heads, a_.group(), a_.keys, width}),
                   {a_.batch, a_.heads, a_.keys, width});
  }

  // The transpose of that.
  [[nodiscard]] Value by_key_head(const Value& x) const {
    const Shape grouped{a_.batch, a_.key_heads, a_.group(), a_.keys, x->shape()[3]};
    return by_head(cast(reduce(Op::Add, reshape(x, grouped), {2}), a_.dtype));
  }

  // In the working type, as a 16-bit score would overflow or lose its differences.
  [[nodiscard]] Value products(const Value& a, const Value& b) const {
    return times_by_head(widened(a), matrix_transpose(widened(b)), is_half(a_.dtype));
  }

  [[nodiscard]] Value where_seen(const Values& x, const Value& s, double otherwise) const {
    Value seen = broadcast(x[kSeen], s->shape());
    if (a_.is_causal) {
      seen = binary(
          Op::And, seen,
          with_stretched(Op::LessEqual, broadcast(iota(a_.keys), s->shape()), x[kPositions]));
    }
    return select(seen, s, like(s, otherwise));
  }

  [[nodiscard]] Value dropped(const Values& x, const Value& p) const {
    if (a_.rate == 0) return p;
    const Value hash = with_stretched(Op::Mul, broadcast(x[kQueryDraws], p->shape()), x[kKeyDraws]);
    return select(binary(Op::Less, like(hash, a_.threshold()), hash),
                  binary(Op::Mul, p, like(p, a_.gain())), like(p, 0));
  }

  [[nodiscard]] Value scores(const Values& x) const {
    const Value q = widened(x[kQuery]), s = products(binary(Op::Mul, q, like(q, a_.scale)), keys_);
    return where_seen(x, a_.has_bias ? with_stretched(Op::Add, s, x[kBias]) : s, kMaskedScore);
  }

  // In a single block these are the same nodes in both passes, so they are computed once. They
  // share no exponential with the total, as that would have to be stored.
  static Value weights(const Value& s, const Value& top, const Value& total) {
    return unary(Op::Exp,
                 with_stretched(Op::Sub, with_stretched(Op::Sub, s, top), unary(Op::Log, total)));
  }

  [[nodiscard]] Share pull(const Values& x) const {
    const Value& g = x[kAttentionCotangent];
    const Value whole = weights(scores(x), x[kTopScores], x[kTotals]);
    const Value p = cast(dropped(x, whole), a_.dtype);
    const Value to_weights = dropped(x, products(g, values_));
    const Value to_scores = where_seen(x,
                                       binary(Op::Mul, widened(cast(whole, a_.dtype)),
                                              with_stretched(Op::Sub, to_weights, x[kMean])),
                                       0);
    const Value to_products = cast(binary(Op::Mul, to_scores, like(to_scores, a_.scale)), a_.dtype);
    Share share{{times_by_head(to_products, keys_)},
                {widened(times_by_head(matrix_transpose(to_products), x[kQuery])),
                 widened(times_by_head(matrix_transpose(p), g))}};
    if (!a_.wants_bias) return share;
    std::vector<int64_t> shared;
    for (int axis = 0; axis < 4; ++axis) {
      if (in_[kBias]->shape()[axis] == 1) shared.push_back(axis);
    }
    (in_[kBias]->shape()[2] == 1 ? share.sums : share.rows)
        .push_back(reshape(reduce(Op::Add, to_scores, shared), x[kBias]->shape()));
    return share;
  }

  // Each of `operands` has a row for each query, or one for all.
  [[nodiscard]] Share in_blocks(const Values& operands, FunctionRef<Share(const Values&)> f) const {
    const int64_t length = std::max<int64_t>(kMostScores / (a_.batch * a_.heads * a_.keys), 1);
    if (length >= a_.queries) return f(operands);
    const int64_t blocks = a_.queries / length, rest = a_.queries % length;
    Values inputs, rows, of_block = operands, of_rest = operands;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Shape& s = operands[i]->shape();
      if (s[2] == 1) continue;
      const Value whole = slice_axis(operands[i], 2, 0, blocks * length);
      inputs.push_back(
          transpose(reshape(whole, {s[0], s[1], blocks, length, s[3]}), {2, 0, 1, 3, 4}));
      rows.push_back(of_block[i] = parameter({whole->dtype(), {s[0], s[1], length, s[3]}}));
      of_rest[i] = slice_axis(operands[i], 2, blocks * length, rest);
    }
    const Share one = f(of_block);
    const Share last =
        rest > 0 ? f(of_rest) : Share{{}, with_zeros(Values(one.sums.size()), one.sums)};
    const Values carries = parameters_like(one.sums);
    Values next;
    for (std::size_t i = 0; i < carries.size(); ++i)
      next.push_back(binary(Op::Add, carries[i], one.sums[i]));
    const Values looped =
        scan({blocks}, last.sums, inputs, joined(carries, rows), joined(next, one.rows));
    Share all{part(looped, carries.size()), part(looped, 0, carries.size())};
    for (std::size_t i = 0; i < all.rows.size(); ++i) {
      const Shape& s = one.rows[i]->shape();
      Value& y = all.rows[i];
      y = reshape(transpose(y, {1, 2, 0, 3, 4}), {s[0], s[1], blocks * length, s[3]});
      if (rest > 0) y = concat({y, last.rows[i]}, 2);
    }
    return all;
  }

  Attention a_;
  Values in_;
  Value keys_, values_;
  Values by_query_;  // The operands, with each query's position in place of the keys and values.
};

}  // namespace

Values attention_derivatives(const Value& node, const Values& cotangents,
                             const std::vector<bool>& wanted) {
  if (node->op == Op::Attention)
    return cotangents[0] ? attention_grad(node, cotangents[0], wanted[kBias]) : Values{};
  // The saved results depend on the operands, so a second derivative starts again from those.
  Values operands;
  for (const Value& input : part(node->inputs, 0, kAttended))
    operands.push_back(unary(Op::Copy, input));
  Attention form = attention_of(*node);
  form.wants_bias = false;
  const Value forward = attention(part(operands, 0, kAttentionCotangent), form)[0]->inputs[0];
  const Values first = part(operands, 0, cotangents.size());
  const Values gradients = pull_back({decompose_attention(*forward)[0]}, {operands.back()}, first);
  return pull_back(with_zeros(gradients, first), cotangents, operands);
}

Values batch_attention(const Node& node, Values operands, const std::vector<bool>& shared,
                       int64_t count) {
  const Attention a = attention_of(node);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    Value& x = operands[i];
    const bool broadcasts = i >= (a.wants_bias ? kSeen : kBias) && i <= kKeyDraws;
    if (shared[i] && broadcasts && x->shape()[0] == 1) continue;
    const Shape one = with_leading(a.batch, without_leading(node.inputs[i]->shape()));
    x = merge_leading(broadcast(x, with_leading(count, one)));
  }
  std::vector<Type> types = node.results;
  for (Type& type : types) type.shape[0] = count * a.batch;
  Values results = make_results(node.op, types, operands, node.attributes, nullptr);
  for (std::size_t i = 0; i < results.size(); ++i) {
    Value& y = results[i];
    y = reshape(y, joined(Shape{count, a.batch}, without_leading(y->shape())));
    if (node.results[i].shape[0] != a.batch)
      y = reshape(reduce(Op::Add, y, {1}), with_leading(count, node.results[i].shape));
  }
  return results;
}

Values decompose_attention(const Node& node) {
  return node.op == Op::Attention ? Definition(node).forward() : Definition(node).gradient();
}

}  // namespace tindra::transforms
