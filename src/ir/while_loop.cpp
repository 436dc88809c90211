#include "ir/while_loop.h"

#include "core/vectors.h"
#include "ir/bodies.h"

namespace tindra::ir {

Values while_loop(const Values& carries, const Values& parameters, const Values& next) {
  const Closure body = close_body(parameters, next);
  return make_results(Op::While, types_of(carries), joined(carries, body.captured), {}, body.graph);
}

}  // namespace tindra::ir
