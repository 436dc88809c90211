#include "tindra/defaults.h"

#include "core/text.h"

namespace tindra {
namespace {

thread_local DType current = DType::Float32;

}  // namespace

DType default_float() { return current; }

DefaultFloatScope::DefaultFloatScope(DType dtype) : outer_(current) {
  if (dtype != DType::Float32 && dtype != DType::Float64)
    fail<TypeError>("default_float: received ", dtype, ", expected float32 or float64");
  current = dtype;
}

DefaultFloatScope::~DefaultFloatScope() { current = outer_; }

}  // namespace tindra
