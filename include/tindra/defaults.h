/// The floating-point type that arrays get when nothing else decides it.
#pragma once

#include "tindra/dtype.h"

namespace tindra {

/// The type of the innermost DefaultFloatScope of this thread, else float32. It is the type of a
/// floating-point number that stands alone or beside integers, of `zeros` and its kin, of random
/// draws, and of a real function of integers.
DType default_float();

/// While one lives, `dtype` is this thread's default float. Arrays keep the types that they have.
class DefaultFloatScope {
 public:
  /// Throws TypeError unless `dtype` is floating.
  explicit DefaultFloatScope(DType dtype);
  ~DefaultFloatScope();
  DefaultFloatScope(const DefaultFloatScope&) = delete;
  DefaultFloatScope& operator=(const DefaultFloatScope&) = delete;

 private:
  DType outer_;
};

}  // namespace tindra
