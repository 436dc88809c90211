// Turns work on whole arrays that changes little of them into Scatters, which can be done in place.
// Each takes simplified results, and returns the same nodes if it finds nothing to do.
#pragma once

#include "compiler/simplify.h"
#include "device/properties.h"

namespace tindra::compiler {

// An array that is combined with a Segment of few rows, as in `x - rate * gradient of a lookup`,
// gets just those rows written.
ir::Values scatter_sparse_rows(const ir::Values& results,
                               const backend::DeviceProperties& properties);

// Slices of an array that are scattered into and joined again, as the layers of a key-value cache
// are, become scatters into the array itself.
ir::Values scatter_through_slices(const ir::Values& results);

// A choice by one flag between an array and scatters into it, as `cond` and a bounded loop make,
// becomes scatters that write only if the flag says so.
ir::Values scatter_conditionally(const ir::Values& results);

// All three, simplified.
inline ir::Values with_scatters(ir::Values results, const backend::DeviceProperties& properties) {
  const auto take = [&](const ir::Values& next) {
    if (next != results) results = simplify(next);
  };
  take(scatter_sparse_rows(results, properties));
  take(scatter_through_slices(results));
  take(scatter_conditionally(results));
  return results;
}

}  // namespace tindra::compiler
