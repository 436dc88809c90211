// A function that carries its own derivative.
//
// A Custom's operands are its arguments and then the values that it captures. Its body takes a
// cotangent for each result and then the operands. It returns the results, which depend on no
// cotangent, and then a cotangent for each argument. The compiler replaces it by those results.
#pragma once

#include "ir/node.h"

namespace tindra::ir {

// A rule that calls its own function would be traced for ever, so it is followed only this deep.
constexpr int kMostCustomOrders = 3;

enum class CustomKind : std::uint8_t {
  WithRule,
  WithoutRule,  // It lies too deep in other rules. Its body's cotangents mean nothing.
  Unknown,      // A derivative of one without a rule. It is an error only to compute it.
};

struct CustomLayout {
  std::size_t arguments = 0;
  CustomKind kind = CustomKind::WithRule;

  void describe(Fields& fields) const;
};

// `parameters` stand for the cotangents and then for `arguments`, and `results` are the body's.
Values custom(const Values& arguments, const Values& parameters, const Values& results,
              CustomKind kind = CustomKind::WithRule);

// The results of a Custom's function for these operands, without the rule.
Values inline_custom(const Node& node, const Values& operands);

}  // namespace tindra::ir
