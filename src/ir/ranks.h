// The primitives of a program that several ranks run.
#pragma once

#include "ir/node.h"

namespace tindra::ir {

// `x` itself, with leave for the ranks to divide the work on it by its first axis.
Value split(const Value& x);

// An Exchange: the sum of the ranks' `x`, which for bools is whether any holds. Its attributes
// order it among the others: by `depth`, and then by `number`, which no two in a graph share.
// The last is a `purpose`, in which the ranks must agree.
Value sum_over_ranks(const Value& x, int64_t number, int64_t depth = 0, int64_t purpose = 0);

// The compiler's form of that sum, in two halves, between which other work goes on. Each takes and
// gives a vector and a token. The token holds nothing: passing it on keeps every rank to one order.
// An AwaitSum's attribute says whether it also raises the fault of every rank if any has one.
Values start_sum(const Value& vector, const Value& token);
Values await_sum(const Value& started, const Value& token, bool shares_fault);

// What adds nothing to any element of `type`, not even a sign to a zero.
Value nothing_to_add(const Type& type);

}  // namespace tindra::ir
