#include "ir/ranks.h"

#include "ir/builder.h"

namespace tindra::ir {

void CollectiveOrder::describe(Fields& fields) const {
  fields.local("depth", depth);
  fields.local("number", number);
  fields.number("purpose", purpose);
}

Value split(const Value& x) { return make_node(Op::Split, x->type, {x}); }

Value sum_over_ranks(const Value& x, int64_t number, int64_t depth, int64_t purpose) {
  return make_node(Op::AllReduce, x->type, {x}, CollectiveOrder{depth, number, purpose});
}

Values start_sum(const Value& vector, const Value& token) {
  return make_results(Op::StartSum, {vector->type, token->type}, {vector, token}, {}, nullptr);
}

Values await_sum(const Value& started, const Value& token, bool shares_fault) {
  return make_results(Op::AwaitSum, {started->type, token->type}, {started, token},
                      SumEnding{shares_fault}, nullptr);
}

Value nothing_to_add(const Type& type) { return full(type, -0.0); }

}  // namespace tindra::ir
