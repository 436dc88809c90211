// Choosing the arrays of an .npz so that inputs and targets are of one split: train, val or test.
#pragma once

#include "data_sources.h"

namespace tindra::cli {

// Names the arrays of `selection`, if `source` is an .npz and the command line has named none.
void choose_arrays(const DataSource& source, Selection& selection);

// The same for both sides, of which one follows the other's split. Throws if it cannot.
void choose_paired_arrays(const DataSource& x_source, Selection& x, const DataSource& y_source,
                          Selection& y);

}  // namespace tindra::cli
