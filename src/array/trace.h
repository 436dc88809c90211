// How traced functions see variables.
#pragma once

#include <unordered_map>

#include "array/access.h"

namespace tindra {

struct detail::VariableState {
  ir::Type type;
  ir::Value value;
  // The memory that compiled functions know it by. It outlasts assignments, so that their
  // recordings, which hold addresses, stay good.
  std::shared_ptr<runtime::Storage> home;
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

  Trace();
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  // This thread's innermost, or null.
  static Trace* current();

  Use& use(const Variable& variable);
  // In the order of first use.
  [[nodiscard]] const std::vector<Use>& uses() const { return uses_; }

 private:
  Trace* outer_;
  std::vector<Use> uses_;
  std::unordered_map<const detail::VariableState*, std::size_t> positions_;
};

// Makes `value`, which has the variable's type, its value here, and evaluates nothing.
void set_value(const Variable& variable, const ir::Value& value);

}  // namespace tindra
