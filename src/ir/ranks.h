// The primitives of a program that several ranks run.
#pragma once

#include "ir/node.h"

namespace tindra::ir {

// `x` itself, with leave for the ranks to divide the work on it by its first axis.
Value split(const Value& x);

struct CollectiveOrder {
  int64_t depth, number;  // These order it among the others. No two in a graph share a number.
  int64_t purpose;        // The ranks must agree in it.

  void describe(Fields& fields) const;
};

// An AllReduce: the sum of the ranks' `x`, which for bools is whether any holds.
Value sum_over_ranks(const Value& x, int64_t number, int64_t depth = 0, int64_t purpose = 0);

struct SumEnding {
  bool shares_fault;  // Whether it also raises the fault of every rank if any has one.
  void describe(Fields& fields) const { fields.number("shares_fault", shares_fault); }
};

// The compiler's form of that sum, in two halves, between which other work goes on. Each takes and
// gives a vector and a token. The token holds nothing: passing it on keeps every rank to one order.
Values start_sum(const Value& vector, const Value& token);
Values await_sum(const Value& started, const Value& token, bool shares_fault);

// What adds nothing to any element of `type`, not even a sign to a zero.
Value nothing_to_add(const Type& type);

}  // namespace tindra::ir
