// The primitive that calls a function of the host.
#pragma once

#include <cstddef>
#include <functional>

#include "ir/node.h"

namespace tindra::ir {

using Bytes = std::vector<std::byte>;

// It is given the row-major elements of each operand, and fills in those of each result.
struct HostFunction {
  std::function<void(const std::vector<Bytes>& operands, std::vector<Bytes>& results)> call;
  std::uint64_t id = next_serial();

  void describe(Fields& fields) const { fields.local("id", static_cast<int64_t>(id)); }
};

// The node's first operand is a scalar bool, without which it calls nothing and gives zeros.
Values callback(HostFunction function, Values operands, std::vector<Type> results);

}  // namespace tindra::ir
