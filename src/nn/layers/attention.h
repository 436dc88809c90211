// What the attention layers share.
#pragma once

#include "nn/layers/builtin.h"

namespace tindra::nn {

// For `LayerState::keywords`.
Json attention_keywords(bool use_causal_mask = false, bool return_attention_scores = false);

// How many steps before each query each key is, as (1, queries, keys).
Array steps_back(int64_t queries, int64_t keys);
// Leaves in `mask` only what `other` has too. No mask has everything.
void narrow(std::optional<Array>& mask, const Array& other);

}  // namespace tindra::nn
