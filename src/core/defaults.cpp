#include "tindra/defaults.h"

#include "core/text.h"

namespace tindra {
namespace {

thread_local DType current = DType::Float32;

}  // namespace

DType default_float() { return current; }

DefaultFloatScope::DefaultFloatScope(DType dtype) : outer_(current) {
  if (!is_floating(dtype))
    fail<TypeError>("default_float: received ", dtype, ", expected float32 or float64");
  current = dtype;
}

DefaultFloatScope::~DefaultFloatScope() { current = outer_; }

}  // namespace tindra
