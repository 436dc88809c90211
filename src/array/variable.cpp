#include "array/contexts.h"
#include "array/evaluate.h"
#include "array/trace.h"
#include "core/text.h"
#include "ir/builder.h"

namespace tindra {
namespace {

thread_local Trace* innermost = nullptr;

// A variable that is assigned in an eager loop must not hold the whole loop as a graph.
constexpr int kDeepestLazyValue = 64;

void require_value(const Array& value) {
  if (value.is_traced()) {
    fail<TypeError>("a variable cannot take a traced ", node_of(value)->type,
                    " array, which has no "
                    "value, other than by assignment inside the function being traced");
  }
}

}  // namespace

Trace::Trace() : outer_(std::exchange(innermost, this)) {}
Trace::~Trace() { innermost = outer_; }
Trace* Trace::current() { return innermost; }
bool is_tracing() { return innermost != nullptr; }

Trace::Use& Trace::use(const Variable& variable) {
  const detail::VariableState& state = *detail::Access::state(variable);
  const auto [found, added] = positions_.try_emplace(&state, uses_.size());
  if (added) {
    const ir::Value parameter = ir::parameter(state.type);
    uses_.push_back({variable, parameter, parameter});
  }
  return uses_[found->second];
}

void set_value(const Variable& variable, const ir::Value& value) {
  const auto lock = lock_engine();
  (innermost ? innermost->use(variable).value : detail::Access::state(variable)->value) = value;
}

Variable::Variable(const Array& initial) : state_(std::make_shared<detail::VariableState>()) {
  require_value(initial);
  state_->type = node_of(initial)->type;
  state_->value = node_of(initial);
}

Array Variable::value() const {
  const auto lock = lock_engine();
  return array_of(innermost ? innermost->use(*this).value : state_->value);
}

void Variable::assign(const Array& value) const {
  if (value.dtype() != dtype()) {
    fail<TypeError>("assign: received ", value.dtype(), ", expected the variable's ", dtype());
  }
  if (value.shape() != shape()) {
    fail("assign: received shape ", value.shape(), ", expected the variable's ", shape());
  }
  if (!innermost) {
    require_value(value);
    if (node_of(value)->depth > kDeepestLazyValue) evaluate({value});
  }
  set_value(*this, node_of(value));
}

const Shape& Variable::shape() const { return state_->type.shape; }
DType Variable::dtype() const { return state_->type.dtype; }

}  // namespace tindra
