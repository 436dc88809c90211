// One call in a saved graph: how its arguments become the inputs, masks and flags of a layer.
#pragma once

#include "core/function_ref.h"
#include "nn/access.h"

namespace tindra::nn {

// Finds the symbol of a tensor, or none if the call that gives it has yet to be read.
using FindTensor = FunctionRef<std::optional<Symbol>(const Json&)>;

// `node` is a call of `layer`, or with none, of the operation that `entry` describes. The result is
// none if one of its tensors is not yet known.
std::optional<Application> read_call(const Json& entry, const std::optional<Layer>& layer,
                                     const Json& node, FindTensor find, bool is_before_3_16);

}  // namespace tindra::nn
