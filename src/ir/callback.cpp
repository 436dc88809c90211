#include "ir/callback.h"
#include "ir/builder.h"

namespace tindra::ir {

Values callback(HostFunction function, Values operands, std::vector<Type> results) {
  operands.insert(operands.begin(), constant(DType::Bool, 1));
  return make_results(Op::Callback, std::move(results), std::move(operands), std::move(function),
                      nullptr);
}

}  // namespace tindra::ir
