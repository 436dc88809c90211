// The probes that there are.
#pragma once

#include "doctor/probe.h"

namespace tindra::health {

// Values that depend only on `seed`: floats in [-scale, scale], integers in [0, scale).
runtime::HostValue noise(DType dtype, const Shape& shape, int seed, double scale = 1);

// Each element-wise primitive that takes `dtype` and costs at most `most_cost`.
Probes elementwise_probes(DType dtype, int most_cost = INT32_MAX);
Probes conversion_probes(bool has_float64);
Probes half_probes();
// Views, gathers and joins.
Probes movement_probes();

// Reduce, Cumulative or Segment of an operand of `shape`, in the primitive's own form.
Probe combining_probe(ir::Op op, ir::Op combiner, DType dtype, const Shape& shape);
Probes combining_probes(DType dtype);
Probes sorting_probes();

struct Product {
  int64_t batch, m, k, n;
  bool is_a_turned = false, is_b_turned = false;
};
Probe matmul_probe(DType dtype, const Product& product);
// The same with a vector added to each row.
Probe biased_matmul_probe(DType dtype, const Product& product);
// Shapes that reach the edges of each of the device's kernels.
Probes matmul_probes(DType dtype, const backend::DeviceProperties& properties);
// All three arrays of a convolution of so many images.
Probes convolution_probes(DType dtype, int64_t batch, int64_t channels, bool is_depthwise = false);
// Of a size that a vendor's library takes.
Probes large_convolution_probes(DType dtype);
// Its output and its gradients, with a bias and a mask.
Probes attention_probes(DType dtype);
Probe decoding_probe(DType dtype);
Probes factorisation_probes(DType dtype);
// These two are of sizes that a vendor's library takes.
Probes fourier_probes(DType dtype);
Probe large_factorisation_probe(ir::Op op, DType dtype);

enum class Cell : std::uint8_t { Plain, Lstm, Gru };
// A masked recurrence's last state, or with `differentiates` its sequence and its gradients.
Probe recurrence_probe(Cell cell, int64_t units, bool differentiates);
Probes loop_probes();
// Steps of gradient descent on a small classifier.
Probe training_probe();

// What `tindra doctor` runs, in the order in which later ones rest on earlier ones.
struct ProbeGroup {
  std::string name;
  std::function<Probes()> make;
};
std::vector<ProbeGroup> all_probes(const backend::DeviceProperties& properties);

}  // namespace tindra::health
