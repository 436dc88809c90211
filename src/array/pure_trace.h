// Tracing functions that must have no effect.
#pragma once

#include <string_view>

#include "array/access.h"
#include "core/function_ref.h"

namespace tindra {

// What `f` returns, in terms of the values that variables have now. Throws if it assigns one.
ir::Values trace_pure(std::string_view operation, FunctionRef<Arrays()> f);

// Throws, starting with `what`, unless the types match one for one.
void require_same_types(std::string_view what, const ir::Values& received,
                        const ir::Values& expected);

}  // namespace tindra
