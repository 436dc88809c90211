#include "nn/training/class_weights.h"

#include <cmath>

#include "core/dispatch.h"
#include "core/float16.h"
#include "core/text.h"
#include "tindra/ops/creation.h"

namespace tindra::nn {

Classes classes_of(const void* targets, DType dtype, std::size_t count, std::int64_t width) {
  if (width < 1) fail("With class_weight, targets need a last axis that is not empty");
  Classes classes(count / width);
  dispatch(dtype, [&]<class T>(T) {
    const T* row = static_cast<const T*>(targets);
    for (std::int64_t& found : classes) {
      std::int64_t largest = 0;
      for (std::int64_t i = 1; i < width; ++i) {
        if (row[i] > row[largest] || std::isnan(row[i])) largest = i;
      }
      const auto value = static_cast<double>(row[largest]);
      if (width > 1 ? std::isnan(value) : value != std::floor(value) || std::abs(value) >= 0x1p63) {
        fail<IndexError>("With class_weight, labels must be whole numbers, but one is ", value,
                         ". A masked or missing label counts as NaN.");
      }
      found = width > 1 ? largest : static_cast<std::int64_t>(*row);
      row += width;
    }
  });
  return classes;
}

Classes classes_of(const Array& targets, std::int64_t width) {
  const Array readable = astype(targets, working_type(targets.dtype()));
  std::vector<std::byte> bytes(readable.size() * itemsize(readable.dtype()));
  readable.copy_to(bytes.data());
  return classes_of(bytes.data(), readable.dtype(), readable.size(), width);
}

std::vector<double> weights_of(const Classes& classes, const ClassWeights& by_class) {
  std::vector<double> weights;
  weights.reserve(classes.size());
  for (const std::int64_t label : classes) {
    const auto listed = by_class.find(label);
    weights.push_back(listed == by_class.end() ? 1 : listed->second);
  }
  return weights;
}

}  // namespace tindra::nn
