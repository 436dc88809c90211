// Tracing a function into a closed graph, for `trace` and `jit`.
#pragma once

#include "array/access.h"
#include "tindra/trace.h"

namespace tindra {

struct detail::TracedFunction {
  // It takes the arguments, the variables and the constants, and returns the function's results
  // and then the new values of the assigned variables.
  ir::Graph graph;
  std::size_t arguments = 0;
  Variables variables;
  std::vector<int> assigned;  // Positions among the parameters.
  ir::Values constants;
};

// With `captures_traced`, the arrays of an outer trace may be among its constants.
detail::TracedFunction trace_function(const Function& f, const ir::Values& arguments,
                                      bool captures_traced = false);

// What is still to be computed of `x`, which is not traced. The arrays that are known are its
// constants.
Traced pending_work(const Array& x);

}  // namespace tindra
