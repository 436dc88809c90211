#include "array/contexts.h"
#include "array/pure_trace.h"
#include "array/trace.h"
#include "array/watch.h"
#include "core/interrupts.h"
#include "core/text.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "tindra/transforms.h"
#include "transforms/autodiff.h"

namespace tindra {
namespace {

using namespace ir;

const Values& add_all(Watch& watch, const Arrays& arrays) {
  for (const Array& array : arrays) watch.add(node_of(array));
  return watch.values();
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
  WatchedVariables(Watch& watch, const Variables& variables) : variables_(variables) {
    std::unordered_map<const void*, Value> seen;  // A variable may be listed twice.
    for (const Variable& variable : variables) {
      originals_.push_back(node_of(variable.value()));
      watched_.push_back(
          seen.try_emplace(detail::Access::state(variable).get(), watch.add(originals_.back()))
              .first->second);
    }
    const auto lock = lock_engine();
    for (std::size_t i = 0; i < variables.size(); ++i) set_value(variables[i], watched_[i]);
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): only an interrupt could, and none is let in.
  ~WatchedVariables() {
    const Uninterrupted whole;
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
  Watch watch;
  const Values& watched = add_all(watch, arguments);
  return differentiate_first(f(arrays_of(watched)), watched);
}

Differentiated value_and_grad(const std::function<Arrays()>& f, const Variables& variables) {
  Watch watch;
  const WatchedVariables scope(watch, variables);
  return differentiate_first(f(), scope.watched());
}

Differentiated vjp(const Function& f, const Arrays& arguments, const Arrays& cotangents) {
  Watch watch;
  const Values& watched = add_all(watch, arguments);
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
  Watch watch;
  const Values& watched = add_all(watch, arguments);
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
