#include "array/pure_trace.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/custom.h"
#include "ir/graph.h"
#include "tindra/transforms.h"

namespace tindra {
namespace {

using namespace ir;

// Counts the rules that this thread is tracing inside each other.
class RuleScope {
 public:
  RuleScope() { ++depth; }
  ~RuleScope() { --depth; }
  RuleScope(const RuleScope&) = delete;
  RuleScope& operator=(const RuleScope&) = delete;

  static inline thread_local int depth = 0;
};

Values trace_rule(const PullBack& rule, const Values& arguments, const Values& cotangents) {
  const RuleScope scope;
  Values pulled =
      trace_pure("custom_vjp", [&] { return rule(arrays_of(arguments), arrays_of(cotangents)); });
  for (std::size_t i = 0; i < std::min(pulled.size(), arguments.size()); ++i) {
    if (!is_floating(arguments[i]->dtype())) pulled[i] = like(arguments[i], 0);
  }
  require_same_types("custom_vjp: what the rule returns", pulled, arguments);
  return pulled;
}

Arrays call_custom(const Function& f, const PullBack& rule, const Values& given) {
  const Values arguments = parameters_like(given);
  const Values results = trace_pure("custom_vjp", [&] { return f(arrays_of(arguments)); });
  const Values cotangents = parameters_like(results);
  const bool has_rule = RuleScope::depth < kMostCustomOrders;
  const Values pulled = has_rule ? trace_rule(rule, arguments, cotangents) : arguments;
  return arrays_of(custom(given, joined(cotangents, arguments), joined(results, pulled),
                          has_rule ? CustomKind::WithRule : CustomKind::WithoutRule));
}

}  // namespace

Function custom_vjp(Function f, PullBack rule) {
  return [f = std::move(f), rule = std::move(rule)](const Arrays& arguments) {
    return call_custom(f, rule, nodes_of(arguments));
  };
}

}  // namespace tindra
