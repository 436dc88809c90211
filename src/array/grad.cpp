#include "array/evaluate.h"
#include "array/pure_trace.h"
#include "array/trace.h"
#include "core/text.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "tindra/transforms.h"
#include "transforms/autodiff.h"

namespace tindra {
namespace {

using namespace ir;

// A node of its own, so that other uses of the same array are constants to this derivative.
Value watch(const Array& x) {
  if (!is_floating(x.dtype())) {
    fail<TypeError>("grad: cannot differentiate with respect to an array of ", x.dtype(),
                    "; expected a floating-point one");
  }
  return unary(Op::Copy, node_of(x));
}

Values watch_all(const Arrays& arrays) {
  Values watched;
  for (const Array& array : arrays) watched.push_back(watch(array));
  return watched;
}

Arrays gradients(const Values& outputs, const Values& cotangents, const Values& watched) {
  return arrays_of(
      transforms::with_zeros(transforms::pull_back(outputs, cotangents, watched), watched));
}

Differentiated differentiate_first(Arrays values, const Values& watched) {
  if (values.empty()) fail("grad: the function returned nothing, expected a scalar");
  const Value loss = node_of(values[0]);
  if (!is_floating(loss->dtype())) {
    fail<TypeError>("grad: the function returned ", loss->type,
                    ", expected a floating-point scalar");
  }
  if (!loss->shape().empty())
    fail("grad: the function returned ", loss->type, ", expected a scalar");
  return {std::move(values), gradients({loss}, {like(loss, 1)}, watched)};
}

// Gives variables watched values, and afterwards their own again unless they were assigned.
class WatchedVariables {
 public:
  explicit WatchedVariables(const Variables& variables) : variables_(variables) {
    std::unordered_map<const void*, Value> seen;  // A variable may be listed twice.
    for (const Variable& variable : variables) {
      originals_.push_back(node_of(variable.value()));
      watched_.push_back(
          seen.try_emplace(detail::Access::state(variable).get(), watch(variable.value()))
              .first->second);
    }
    for (std::size_t i = 0; i < variables.size(); ++i) set_value(variables[i], watched_[i]);
  }

  ~WatchedVariables() {
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      if (node_of(variables_[i].value()) == watched_[i]) set_value(variables_[i], originals_[i]);
    }
  }

  WatchedVariables(const WatchedVariables&) = delete;
  WatchedVariables& operator=(const WatchedVariables&) = delete;

  [[nodiscard]] const Values& watched() const { return watched_; }

 private:
  const Variables& variables_;
  Values originals_;
  Values watched_;
};

}  // namespace

Differentiated value_and_grad(const Function& f, const Arrays& arguments) {
  const KeepGraphs keep;
  const Values watched = watch_all(arguments);
  return differentiate_first(f(arrays_of(watched)), watched);
}

Differentiated value_and_grad(const std::function<Arrays()>& f, const Variables& variables) {
  const KeepGraphs keep;
  const WatchedVariables scope(variables);
  return differentiate_first(f(), scope.watched());
}

Differentiated vjp(const Function& f, const Arrays& arguments, const Arrays& cotangents) {
  const KeepGraphs keep;
  const Values watched = watch_all(arguments);
  Arrays values = f(arrays_of(watched));
  const Values outputs = nodes_of(values);
  const Values seeds = nodes_of(cotangents);
  if (outputs.size() != seeds.size()) {
    fail("vjp: received ", seeds.size(), " cotangents, expected one for each of ", outputs.size(),
         " results");
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (seeds[i]->type != outputs[i]->type) {
      fail("vjp: cotangent ", i, " is ", seeds[i]->type, ", expected its result's ",
           outputs[i]->type);
    }
  }
  return {std::move(values), gradients(outputs, seeds, watched)};
}

Linearised jvp(const Function& f, const Arrays& arguments, const Arrays& tangents) {
  const KeepGraphs keep;
  const Values watched = watch_all(arguments);
  const Values directions = nodes_of(tangents);
  require_same_types("jvp: the list of tangents", directions, watched);
  const Arrays values = f(arrays_of(watched));
  return {values, arrays_of(transforms::push_forward(nodes_of(values), watched, directions))};
}

Function grad(Function f) {
  return [f = std::move(f)](const Arrays& arguments) {
    return value_and_grad(f, arguments).gradients;
  };
}

Array stop_gradient(const Array& x) { return array_of(unary(Op::StopGradient, node_of(x))); }

}  // namespace tindra
