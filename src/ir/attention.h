// The attention primitives: for each query, the mean of the values, weighted by the softmax of its
// scores. A score is `scale` times a query's product with a key, plus the bias, or kMaskedScore.
// Dropout then zeroes the weights that are not kept, and multiplies the others by `gain`.
//
// Attention's results are the output (batch, queries, heads, value width), and for its derivative
// two statistics of (batch, heads, queries) in the working type: the top score, and the sum of the
// exponentials of the scores less that.
// AttentionGrad takes Attention's operands, the output's cotangent, and Attention's results, which
// only save it from computing them. It gives the cotangents of the query, key, value and, if
// `wants_bias`, bias.
#pragma once

#include "ir/node.h"

namespace tindra::ir {

// The positions of the operands.
enum AttentionOperand : std::uint8_t {
  kQuery,  // (batch, queries, heads, width)
  kKey,    // (batch, keys, heads, width)
  kValue,  // (batch, keys, heads, value width)
  kBias,   // Broadcasts to (batch, heads, queries, keys), and is of the working type.
  kSeen,   // The same, of bools.
  kKept,   // Likewise.
  kAttentionCotangent,
  kAttended,
  kTopScores,
  kTotals,
};

// Finite, so that a query which sees no key weighs them all alike.
constexpr double kMaskedScore = -0x1p127;

struct AttentionOptions {
  double scale = 1;
  bool is_causal = false;  // Whether query i sees only the keys up to i.
  double gain = 1;
  bool wants_bias = false;

  void describe(Fields& fields) const;
};

struct Attention : AttentionOptions {
  DType dtype = DType::Float32;
  int64_t batch = 0, heads = 0, queries = 0, keys = 0, width = 0, value_width = 0;
  // False if the operand is a constant that changes nothing.
  bool has_bias = false, has_mask = false, has_dropout = false;

  [[nodiscard]] Shape scores() const { return {batch, heads, queries, keys}; }
};

Attention attention_of(const Node& node);

// No operand may be empty.
Values attention(Values operands, const AttentionOptions& options);
Values attention_grad(const Value& forward, const Value& cotangent, bool wants_bias);

// Throws unless a node of either is well formed.
void verify_attention(const Node& node);

}  // namespace tindra::ir
