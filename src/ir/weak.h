// Weak float32 values: those that are float32 only by default, as a Python float or a list of them
// is. They stand for their float64 values, which a cast to float64 gives in place of rounded ones.
// What is computed from weak values alone is weak too, up to some depth. That includes comparisons
// and indices, so that the exact value is that of the same work done wholly in float64.
#pragma once

#include "ir/node.h"

namespace tindra::ir {

Value weak_constant(double value);
// `x`, of another type, as a weak value.
Value weak_cast(const Value& x);
// Says that the float32 data of a new node are the rounded elements of `exact`.
void make_weak(Node& data, Value exact);

// A parameter for one row of `whole`, which is weak if that is.
Value row_parameter(const Value& whole);
// Adds the exact counterparts of those of `rows` whose exact values `results` use.
void add_exact_rows(Values& wholes, Values& rows, const Values& results);

// The weakness that a new node takes from its inputs.
Weakness inherited_weakness(const Node& node);

// The float64 value that weak `x` stands for.
Value exact_value(const Value& x);
// Lets weak `x` keep that value after it has lost its inputs.
void remember_exact_value(const Value& x);

// `x` as the float32 elements that it has, and nothing more.
Value strong(const Value& x);

}  // namespace tindra::ir
