#include "core/dtype_traits.h"
#include "core/text.h"
#include "core/vectors.h"
#include "doctor/probes.h"

namespace tindra::health {

std::vector<ProbeGroup> all_probes(const backend::DeviceProperties& properties) {
  std::vector<DType> floats{DType::Float32};
  if (properties.has_float64) floats.push_back(DType::Float64);
  std::vector<ProbeGroup> groups;
  const auto for_each = [&](const char* name, const std::vector<DType>& dtypes,
                            const std::function<Probes(DType)>& make) {
    for (const DType dtype : dtypes)
      groups.push_back({cat(name, ", ", dtype), std::bind_front(make, dtype)});
  };
  const auto elementwise = [](DType dtype) { return elementwise_probes(dtype); };
  for_each("element-wise", floats, elementwise);
  for (const DTypeTraits& type : kDTypes) {
    if (!is_floating(type.dtype)) for_each("element-wise", {type.dtype}, elementwise);
  }
  groups.push_back({"conversions", std::bind_front(conversion_probes, properties.has_float64)});
  groups.push_back({"conversions, 16-bit floats", half_probes});
  groups.push_back({"views and gathers", movement_probes});
  floats.push_back(DType::Int32);
  for_each("reductions", floats, combining_probes);
  groups.push_back({"sorting", sorting_probes});
  const std::vector halves{DType::Float16, DType::BFloat16};
  for_each("matmul", joined(floats, halves),
           [properties](DType dtype) { return matmul_probes(dtype, properties); });
  floats.pop_back();
  for_each("convolution", joined(floats, halves), [](DType dtype) {
    return dtype == DType::Float64 ? convolution_probes(dtype, 2, 5)
                                   : large_convolution_probes(dtype);
  });
  groups.push_back({"convolution, small", [] { return convolution_probes(DType::Float32, 2, 5); }});
  groups.push_back(
      {"convolution, depthwise", [] { return convolution_probes(DType::Float32, 2, 12, true); }});
  for_each("attention", joined(std::vector{DType::Float32}, halves), [](DType dtype) {
    return joined(attention_probes(dtype), Probes{decoding_probe(dtype)});
  });
  groups.push_back({"Fourier transforms", std::bind_front(fourier_probes, DType::Float32)});
  for_each("factorisations", floats, factorisation_probes);
  if (properties.name.starts_with("cuda")) {
    groups.push_back({"factorisations, large", [] {
                        Probes probes;
                        for (const ir::Op op :
                             {ir::Op::Cholesky, ir::Op::Lu, ir::Op::Qr, ir::Op::Eigh, ir::Op::Svd})
                          probes.push_back(large_factorisation_probe(op, DType::Float32));
                        return probes;
                      }});
  }
  groups.push_back({"loops", loop_probes});
  // One block holds the weights of the smaller ones, and the largest takes all blocks.
  groups.push_back({"recurrences", [] {
                      return Probes{recurrence_probe(Cell::Lstm, 100, true),
                                    recurrence_probe(Cell::Gru, 37, true),
                                    recurrence_probe(Cell::Lstm, 771, true)};
                    }});
  if (properties.splits_float32 != backend::TensorCores::None)
    groups.push_back({"recurrences on tensor cores",
                      [] { return Probes{recurrence_probe(Cell::Lstm, 250, true)}; }});
  groups.push_back({"training", [] { return Probes{training_probe()}; }});
  return groups;
}

}  // namespace tindra::health
