// The attention primitives: for each query, the mean of the values, weighted by the softmax of its
// scores. A score is `scale` times a query's product with a key, plus the bias, or kMaskedScore.
// Consecutive heads of the queries may share one of the keys and values.
//
// Dropout then zeroes a share `rate` of the weights, and scales the others to keep their mean. Each
// query and each key has a random odd word, and a weight is kept if their product, modulo 2^32, is
// above a threshold. That is multiply-shift hashing (Dietzfelbinger et al., 1997), which needs no
// stored mask, and costs the same whichever way a kernel walks the scores.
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
  kQuery,       // (batch, queries, heads, width)
  kKey,         // (batch, keys, key heads, width)
  kValue,       // (batch, keys, key heads, value width)
  kBias,        // Broadcasts to (batch, heads, queries, keys), and is of the working type.
  kSeen,        // The same, of bools.
  kQueryDraws,  // Of uint32, and broadcasts to (batch, heads, queries, 1).
  kKeyDraws,    // The same, to (batch, heads, 1, keys).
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
  double rate = 0;
  bool wants_bias = false;

  void describe(Fields& fields) const;
};

struct Attention : AttentionOptions {
  DType dtype = DType::Float32;
  int64_t batch = 0, heads = 0, key_heads = 0, queries = 0, keys = 0, width = 0, value_width = 0;
  // False if the operand is a constant that changes nothing.
  bool has_bias = false, has_mask = false;

  [[nodiscard]] Shape scores() const { return {batch, heads, queries, keys}; }
  [[nodiscard]] int64_t group() const { return heads / key_heads; }
  [[nodiscard]] double gain() const { return rate < 1 ? 1 / (1 - rate) : 1; }
  [[nodiscard]] std::uint32_t threshold() const {
    return rate < 1 ? static_cast<std::uint32_t>(rate * 0x1p32) : UINT32_MAX;
  }
};

Attention attention_of(const Node& node);

// No operand may be empty.
Values attention(Values operands, const AttentionOptions& options);
Values attention_grad(const Value& forward, const Value& cotangent, bool wants_bias);

// Throws unless a node of either is well formed.
void verify_attention(const Node& node);

}  // namespace tindra::ir
