// Results from counts of negatives and positives by score.
#pragma once

#include <vector>

namespace tindra::nn {

// `counts` has the negatives in each bin of scores, lowest first, and then the positives likewise.

double roc_area(const std::vector<double>& counts);
// Between two thresholds the true and the false positives grow in proportion, as Davis and Goadrich
// (2006) have them.
double precision_recall_area(const std::vector<double>& counts);
double average_precision(const std::vector<double>& counts);

}  // namespace tindra::nn
