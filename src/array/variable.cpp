#include "array/contexts.h"
#include "array/evaluate.h"
#include "array/tape.h"
#include "array/trace.h"
#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/weak.h"

namespace tindra {
namespace {

thread_local Trace* innermost = nullptr;

// The variables that have been assigned lazy values, in the order of their first. The engine's
// lock guards it.
std::vector<std::weak_ptr<detail::VariableState>> waiting;

// An eager loop that reads nothing must not keep all of its steps as a graph. A step may assign a
// variable more than once.
constexpr int kMostLazyAssignments = 4;

void require_value(const Array& value) {
  if (value.is_traced()) {
    fail<TypeError>("a variable cannot take a traced ", node_of(value)->type,
                    " array outside the function being traced, where it has no value");
  }
}

}  // namespace

Trace::Trace(bool owns_new_variables)
    : outer_(std::exchange(innermost, this)), owns_new_variables_(owns_new_variables) {}

Trace::~Trace() { innermost = outer_; }

const Trace* Trace::current() { return innermost; }

bool is_tracing() { return innermost != nullptr; }

std::vector<Trace::Use> Trace::run(FunctionRef<void()> f) {
  for (bool again = false;; again = true) {
    Trace trace(again);
    f();
    if (trace.made_variables_) continue;
    std::erase_if(trace.uses_, [](const Use& use) { return !use.parameter; });
    return std::move(trace.uses_);
  }
}

void Trace::notice(const Variable& variable) {
  const detail::VariableState& state = *detail::Access::state(variable);
  if (owns_new_variables_) {
    positions_[&state] = uses_.size();
    uses_.push_back({variable, nullptr, state.value});
    return;
  }
  made_variables_ = true;
  if (outer_) outer_->notice(variable);
}

Trace::Use& Trace::use(const Variable& variable) {
  const detail::VariableState& state = *detail::Access::state(variable);
  const auto [found, added] = positions_.try_emplace(&state, uses_.size());
  if (added) {
    const ir::Value parameter = ir::parameter(state.type);
    uses_.push_back({variable, parameter, parameter});
  }
  return uses_[found->second];
}

void evaluate_with_variables(const ir::Values& nodes, int fallback) {
  std::vector<std::pair<std::shared_ptr<detail::VariableState>, ir::Value>> earlier;
  ir::Values values;
  for (const auto& weak : std::exchange(waiting, {})) {
    if (const auto state = weak.lock()) {
      state->lazy_assignments = 0;
      values.push_back(state->value);
      earlier.emplace_back(state, std::move(state->earlier));
    }
  }
  try {
    evaluate_nodes(joined(nodes, values), fallback, History::Shared);
  } catch (const MemoryError&) {
    try {
      evaluate_nodes(values, fallback);
    } catch (const MemoryError&) {
      for (const auto& [state, value] : earlier) {
        if (!state->value->data) state->value = value;
      }
    }
    throw;
  }
}

std::shared_ptr<runtime::Storage> settle(detail::VariableState& state, bool assigned, int device) {
  runtime::Context& context = context_of(device);
  const ir::Node& value = *state.value;
  const bool at_home = value.data == state.home;
  const bool usable_in_place =
      value.op == ir::Op::Data && &value.data->context() == &context &&
      (!assigned || (state.value.use_count() == 1 && value.data.use_count() == 1 + at_home));
  if (usable_in_place && at_home) return state.home;
  if (state.home.use_count() != 1 || &state.home->context() != &context) {
    state.home = usable_in_place ? value.data
                                 : std::make_shared<runtime::Storage>(context, state.type.bytes());
  }
  if (state.home != value.data) state.home->copy_from(*value.data);
  state.value =
      data_node(state.type, state.home, value.placement == device ? device : ir::kAnywhere);
  return state.home;
}

void set_value(const Variable& variable, const ir::Value& value) {
  const auto lock = lock_engine();
  (innermost ? innermost->use(variable).value : detail::Access::state(variable)->value) = value;
}

Variable::Variable(const Array& initial) : state_(std::make_shared<detail::VariableState>()) {
  state_->type = node_of(initial)->type;
  state_->value = ir::strong(node_of(initial));
  innermost ? innermost->notice(*this) : require_value(initial);
}

Array Variable::value() const {
  const auto lock = lock_engine();
  return array_of(Tape::read(*this, innermost ? innermost->use(*this).value : state_->value));
}

void Variable::assign(const Array& value) const {
  if (value.dtype() != dtype()) {
    fail<TypeError>("assign: received ", value.dtype(), ", expected the variable's ", dtype());
  }
  if (value.shape() != shape()) {
    fail("assign: received shape ", value.shape(), ", expected the variable's ", shape());
  }
  ir::Value node = node_of(value);
  // To a tape, each value of a variable is a new source.
  if (node->is_watched && Tape::is_recording()) node = ir::unary(ir::Op::StopGradient, node);
  if (!innermost) {
    require_value(value);
    // A bad index must not cost the variable its old value.
    settle_checks(node);
    const auto lock = lock_engine();
    if (state_->lazy_assignments >= kMostLazyAssignments) evaluate_with_variables({});
    if (!node->data && state_->lazy_assignments++ == 0) {
      waiting.push_back(state_);
      state_->earlier = state_->value;
    }
  }
  set_value(*this, ir::strong(node));
}

const Shape& Variable::shape() const { return state_->type.shape; }
DType Variable::dtype() const { return state_->type.dtype; }

}  // namespace tindra
