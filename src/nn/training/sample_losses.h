// How far predictions are from their targets, row by row: what losses and metrics average.
#pragma once

#include "nn/settings.h"
#include "tindra/nn/objectives.h"

namespace tindra::nn {

// From targets and predictions. The result's mask marks the labels that count.
using SampleLoss = std::function<Tensor(const Array&, const Array&)>;

struct SampleLossKind {
  const char* loss_class;
  const char* metric_class;  // Empty if Keras has none.
  const char* short_name;
  SampleLoss (*make)(Settings&);
};
// By any of its names, in either case. Null if there is none.
const SampleLossKind* find_sample_loss(const std::string& name);

// A measure of the user's. Left as they are, targets of (n) would broadcast with predictions of (n,
// 1).
SampleLoss aligned(const Measure& own);

// `targets`, in the type and the shape of `predictions`. Nothing is broadcast.
Array matched(const Array& targets, const Array& predictions);
// Integer `targets`, in the shape of `predictions` without its last axis.
Array labels_for(const Array& targets, const Array& predictions);
// Whether `targets` are such labels, and not a distribution for each row.
bool are_labels(const Shape& targets, const Shape& predictions);

// `x`, scaled to length 1 along its last axis. Zeros stay zeros.
Array unit_vectors(const Array& x, const Shape& axes = {-1}, std::optional<double> epsilon = {});

}  // namespace tindra::nn
