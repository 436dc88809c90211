// The depthwise convolution of vector_kernels.h. See scalar_math.h for why it is local.
#pragma once

#include "backends/cpu/isa/gemm.h"

namespace tindra::cpu {
namespace {

// V is a vector of channels, or one. Several places at a time share each load of the weights.
template <class T, class V, int Places>
[[gnu::always_inline]] inline void convolve_places(const Depthwise& d, std::int64_t place,
                                                   std::int64_t channel) {
  // NOLINTNEXTLINE(modernize-use-using): an alias would lose the attributes.
  typedef V Loose __attribute__((aligned(1), may_alias));
  V sums[Places] = {};
  for (std::int64_t t = 0; t < d.taps; ++t) {
    const V weight = *reinterpret_cast<const Loose*>(static_cast<T*>(d.each[t].weights) + channel);
    const T* in = static_cast<const T*>(d.each[t].in) + place * d.in_step + channel;
#pragma GCC unroll 8
    for (int i = 0; i < Places; ++i)
      sums[i] += weight * *reinterpret_cast<const Loose*>(in + i * d.in_step);
  }
#pragma GCC unroll 8
  for (int i = 0; i < Places; ++i)
    *reinterpret_cast<Loose*>(static_cast<T*>(d.out) + (place + i) * d.out_step + channel) =
        sums[i];
}

template <class T, class V, int Places>
[[gnu::always_inline]] inline void add_to_weights(const Depthwise& d, std::int64_t place,
                                                  std::int64_t channel) {
  // NOLINTNEXTLINE(modernize-use-using): an alias would lose the attributes.
  typedef V Loose __attribute__((aligned(1), may_alias));
  V outs[Places];
#pragma GCC unroll 8
  for (int i = 0; i < Places; ++i)
    outs[i] = *reinterpret_cast<const Loose*>(static_cast<T*>(d.out) + (place + i) * d.out_step +
                                              channel);
  for (std::int64_t t = 0; t < d.taps; ++t) {
    const T* in = static_cast<const T*>(d.each[t].in) + place * d.in_step + channel;
    V sum{};
#pragma GCC unroll 8
    for (int i = 0; i < Places; ++i)
      sum += outs[i] * *reinterpret_cast<const Loose*>(in + i * d.in_step);
    *reinterpret_cast<Loose*>(static_cast<T*>(d.each[t].weights) + channel) += sum;
  }
}

template <class T, int Places = 8>
void depthwise(const Depthwise d, std::int64_t place = 0) {
  // NOLINTNEXTLINE(modernize-use-using): an alias would lose the attribute.
  typedef T Vector __attribute__((vector_size(kVectorBytes)));
  for (; place + Places <= d.places; place += Places) {
    std::int64_t c = 0;
    for (; c + Lanes<T>::kCount <= d.channels; c += Lanes<T>::kCount) {
      d.gives_weights ? add_to_weights<T, Vector, Places>(d, place, c)
                      : convolve_places<T, Vector, Places>(d, place, c);
    }
    for (; c < d.channels; ++c) {
      d.gives_weights ? add_to_weights<T, T, Places>(d, place, c)
                      : convolve_places<T, T, Places>(d, place, c);
    }
  }
  if constexpr (Places > 1) {
    if (place < d.places) depthwise<T, Places / 2>(d, place);
  }
}

inline void any_depthwise(DType dtype, const Depthwise& line) {
  dtype == DType::Float32 ? depthwise<float>(line) : depthwise<double>(line);
}

}  // namespace
}  // namespace tindra::cpu
