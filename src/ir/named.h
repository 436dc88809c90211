// An operation that is kept whole while a function is traced, such as a softmax or an LSTM.
//
// A Named's operands are one for each role, and then whatever else its decomposition needs. Its
// body is that decomposition, by which `legalise` replaces it.
#pragma once

#include "ir/node.h"
#include "tindra/json.h"

namespace tindra::ir {

struct NamedOperation {
  std::string name;
  std::vector<std::string> roles;  // Such as "x" and "bias". An absent operand has none.
  Json options;                    // An object.

  void describe(Fields& fields) const {
    fields.json("roles", roles);
    for (const auto& [option, value] : options.as_object()) fields.json(option, value);
  }
};

// A named operation's own name, or any other node's primitive's.
inline std::string_view name_of(const Node& node) {
  return node.op == Op::Named ? node.as<NamedOperation>().name : op_name(node.op);
}

}  // namespace tindra::ir
