#include "array/pure_trace.h"

#include "array/trace.h"
#include "core/text.h"
#include "ir/graph.h"

namespace tindra {

using namespace ir;

Values trace_pure(std::string_view operation, FunctionRef<Arrays()> f) {
  Values results, stand_ins, values;
  for (const Trace::Use& use : Trace::run([&] { results = nodes_of(f()); })) {
    if (use.is_assigned()) {
      fail<TypeError>(operation, ": the function assigns a Variable of ", use.parameter->type,
                      ", expected one that only reads variables; return the new value instead");
    }
    stand_ins.push_back(use.parameter);
    values.push_back(node_of(use.variable.value()));
  }
  return substitute(results, stand_ins, values);
}

void require_same_types(std::string_view what, const Values& received, const Values& expected) {
  if (received.size() != expected.size()) {
    fail(what, " has ", received.size(), " arrays, expected ", expected.size());
  }
  for (std::size_t i = 0; i < received.size(); ++i) {
    if (received[i]->type == expected[i]->type) continue;
    const std::string message =
        cat(what, " has ", received[i]->type, " at position ", i, ", expected ", expected[i]->type);
    if (received[i]->shape() == expected[i]->shape()) throw TypeError(message);
    throw ValueError(message);
  }
}

}  // namespace tindra
