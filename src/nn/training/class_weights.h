// The rule by which both trainers weigh rows by their classes. It runs on the host and takes no
// lock, since a dataset's workers call it for each batch, from other threads and processes.
#pragma once

#include <map>

#include "tindra/array.h"

namespace tindra::nn {

using Classes = std::vector<std::int64_t>;
using ClassWeights = std::map<std::int64_t, double>;

// The classes that `count` targets name. With a `width` of 1 they are labels, and else each run of
// that many names the first of its largest. A NaN, or a label that is a fraction, is an IndexError.
Classes classes_of(const void* targets, DType dtype, std::size_t count, std::int64_t width);
// The same for an array, which is read.
Classes classes_of(const Array& targets, std::int64_t width);

// A class that is not listed weighs 1.
std::vector<double> weights_of(const Classes& classes, const ClassWeights& by_class);

}  // namespace tindra::nn
