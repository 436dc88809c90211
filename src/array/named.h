// Composing an operation that a traced function keeps whole, under its name.
#pragma once

#include "array/access.h"
#include "ir/named.h"

namespace tindra {

// Pass each operand through `operand`, compose the results from what that returns, and pass those
// through `finish`. If no operand is traced, both return what they are given.
class Named {
 public:
  explicit Named(std::string_view name) : operation_{std::string(name)} {}

  Array operand(std::string_view role, const Array& x);
  std::optional<Array> operand(std::string_view role, const std::optional<Array>& x) {
    return x ? std::optional(operand(role, *x)) : x;
  }

  Arrays finish(const Arrays& results, const Json& options);
  Array finish(const Array& result, const Json& options) {
    return finish(Arrays{result}, options)[0];
  }

 private:
  ir::NamedOperation operation_;
  std::uint64_t start_ = ir::next_serial();
  ir::Values operands_, stand_ins_;
  bool is_kept_ = false;
};

}  // namespace tindra
