#include "ir/callback.h"
#include "ir/builder.h"

namespace tindra::ir {

Values callback(HostFunction function, Values operands, std::vector<Type> results) {
  operands.insert(operands.begin(), constant(DType::Bool, 1));
  const Values made = make_results(Op::Callback, std::move(results), std::move(operands),
                                   {static_cast<int64_t>(next_serial())}, nullptr);
  made.at(0)->inputs[0]->function = std::make_shared<HostFunction>(std::move(function));
  return made;
}

}  // namespace tindra::ir
