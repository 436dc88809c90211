// How traced functions see variables.
#pragma once

#include <unordered_map>

#include "array/access.h"
#include "core/function_ref.h"

namespace tindra {

struct detail::VariableState {
  ir::Type type;
  ir::Value value;
  // The memory that compiled functions know it by. It outlasts assignments, so that their
  // recordings, which hold addresses, stay good.
  std::shared_ptr<runtime::Storage> home;
  // Since it was last computed: how often it has been assigned, and its value before that.
  int lazy_assignments = 0;
  ir::Value earlier;
};

// While one lives, this thread's variables are stand-ins: each is a new parameter from its first
// use, and assigning it changes only the stand-in.
class Trace {
 public:
  struct Use {
    Variable variable;
    ir::Value parameter;
    ir::Value value;

    [[nodiscard]] bool is_assigned() const { return value != parameter; }
  };

  explicit Trace(bool owns_new_variables = false);
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  // Traces `f`, and returns the variables from outside that it used, in the order of first use.
  //
  // If `f` makes variables it is traced again. Those that it kept, as a layer keeps the weights it
  // builds, are not made again. Those that are start afresh at each run, as they would untraced.
  static std::vector<Use> run(FunctionRef<void()> f);

  // This thread's innermost, if it has one.
  static const Trace* current();

  Use& use(const Variable& variable);
  // Tells this trace, and those around it, of a variable that has just been made.
  void notice(const Variable& variable);

 private:
  Trace* outer_;
  bool owns_new_variables_;
  bool made_variables_ = false;
  std::vector<Use> uses_;  // One that it owns has no parameter.
  std::unordered_map<const detail::VariableState*, std::size_t> positions_;
};

// Computes `nodes`, and in the same program the lazy values that variables have been assigned.
// Those share most of their work, and one left behind would keep every earlier step alive. If they
// do not fit in memory, they go back to their earlier values. The caller holds the engine's lock.
void evaluate_with_variables(const ir::Values& nodes, int fallback = ir::kAnywhere);

// The variable's evaluated value, in its home on `device`. If `assigned`, no array shares that
// memory. The caller holds the engine's lock.
std::shared_ptr<runtime::Storage> settle(detail::VariableState& state, bool assigned, int device);

// Makes `value`, which has the variable's type, its value here, and evaluates nothing.
void set_value(const Variable& variable, const ir::Value& value);

}  // namespace tindra
