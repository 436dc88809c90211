// Joining the convolutions of one input, such as a ConvLSTM's four gates, into a wider one.
#pragma once

#include "ir/node.h"

namespace tindra::transforms {

// The results of a loop's body, in which convolutions that differ only in filters that no iteration
// changes are slices of one. It reads the input once, and fills wider tiles, as do its derivatives.
ir::Values with_joined_convolutions(const ir::Graph& body);

}  // namespace tindra::transforms
