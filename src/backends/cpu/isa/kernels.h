// The one source of vector_kernels.h, which each file beside it compiles with its own flags.
#pragma once

#include "backends/cpu/isa/codes.h"
#include "backends/cpu/isa/depthwise.h"
#include "backends/cpu/isa/erf.h"
#include "backends/cpu/isa/fourier.h"
#include "backends/cpu/isa/gamma.h"
#include "backends/cpu/isa/gemm.h"
#include "backends/cpu/isa/gemv.h"
#include "backends/cpu/isa/scalar_math.h"
#include "backends/cpu/isa/trigonometry.h"
#include "core/dispatch.h"
#include "core/float16.h"

namespace tindra::cpu {
namespace {

using ir::Domain;
using ir::Op;
using std::int64_t;

// Loops over bools vectorise only as bytes.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

template <class T>
constexpr bool is_in(Domain domain) {
  if (domain == Domain::Word) return std::is_same_v<T, std::uint64_t>;
  if (domain == Domain::Float) return kIsFloat<T>;
  return !kIsFloat<T> || domain == Domain::Any || domain == Domain::Number;
}

using enum ir::Trait;

template <Op op>
struct Primitive;

#define TINDRA_ELEMENTWISE(op, name, arity, domain, traits, cost, cpu, ...)     \
  template <>                                                                   \
  struct Primitive<Op::op> {                                                    \
    static constexpr int kArity = arity;                                        \
    static constexpr Domain kDomain = Domain::domain;                           \
    template <class T>                                                          \
    using Out = std::conditional_t<((traits)&kCompares) != 0, std::uint8_t, T>; \
    template <class T, class First>                                             \
    [[gnu::always_inline]] static Out<T> apply(First a, [[maybe_unused]] T b,   \
                                               [[maybe_unused]] T c) {          \
      return cpu;                                                               \
    }                                                                           \
  };
#include "ir/elementwise.def"

// Some primitives vectorise only for operands of moderate size. This does a tile that has no
// others, with the same results, and returns whether it was one.
template <Op op, class T>
bool map_moderate(int64_t count, T* out, const T* a, const T* b) {
  if constexpr ((op == Op::Sin || op == Op::Cos) && sizeof(T) == 4) {
    int large = 0;
    for (int64_t i = 0; i < count; ++i) large |= !(fabs(a[i]) < kLargeAngle);
    if (large != 0) return false;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) out[i] = moderate_sine<op == Op::Cos>(a[i]);
    return true;
  } else if constexpr ((op == Op::Div || op == Op::Rem) && !kIsFloat<T> && sizeof(T) >= 4) {
    // A float64 quotient of 31-bit integers has the right whole part.
    constexpr Word<T> kShift = std::is_signed_v<T> ? 1 << 30 : 0;
    Word<T> bits = 0;
    for (int64_t i = 0; i < count; ++i) bits |= (Word<T>(a[i]) + kShift) | (Word<T>(b[i]) + kShift);
    if (count < 8 || bits >> 31 != 0) return false;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) {
      const auto x = static_cast<std::int32_t>(a[i]), y = static_cast<std::int32_t>(b[i]);
      const auto quotient = static_cast<std::int32_t>(static_cast<double>(x) / (y | (y == 0)));
      out[i] = static_cast<T>((op == Op::Div ? quotient : x - quotient * y) & -(y != 0));
    }
    return true;
  }
  return false;
}

template <Op op, class T>
void map_tile(int64_t count, void* out, const void* a, const void* b, const void* c) {
  using P = Primitive<op>;
  using First = std::conditional_t<op == Op::Select, std::uint8_t, T>;
  const auto apply_at = [&](int64_t i) __attribute__((always_inline)) {
    static_cast<typename P::template Out<T>*>(out)[i] = P::template apply<T>(
        static_cast<const First*>(a)[i], P::kArity > 1 ? static_cast<const T*>(b)[i] : T{},
        P::kArity > 2 ? static_cast<const T*>(c)[i] : T{});
  };
  // Bytecode has many scalars, for which setting up the loop would be most of the work.
  if (op != Op::Sin && op != Op::Cos && count == 1) return apply_at(0);
  if (map_moderate<op>(count, static_cast<T*>(out), static_cast<const T*>(a),
                       static_cast<const T*>(b)))
    return;
  int64_t first = 0;
#if defined(__AVX2__) && !defined(__AVX512F__)
  if constexpr (op == Op::Philox) {
    for (FourWords keys, words; first + 4 <= count; first += 4) {
      __builtin_memcpy(&keys, static_cast<const T*>(a) + first, sizeof keys);
      __builtin_memcpy(&words, static_cast<const T*>(b) + first, sizeof words);
      words = philox(keys, words);
      __builtin_memcpy(static_cast<T*>(out) + first, &words, sizeof words);
    }
  }
#endif
#pragma omp simd
  for (int64_t i = first; i < count; ++i) apply_at(i);
}

template <Op op>
TileFunction tile_function(DType dtype) {
  return dispatch(dtype, []<class T>(T) -> TileFunction {
    if constexpr (is_in<T>(Primitive<op>::kDomain)) return map_tile<op, Stored<T>>;
    return nullptr;
  });
}

inline TileFunction elementwise(Op op, DType dtype) {
  if (is_half(dtype)) dtype = DType::UInt16;  // They are only ever moved.
#define TINDRA_ELEMENTWISE(name, ...) \
  if (op == Op::name) return tile_function<Op::name>(dtype);
#include "ir/elementwise.def"
  return nullptr;
}

template <class From, class To>
void cast_tile(int64_t count, void* out, const void* in, const void*, const void*) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const From x = static_cast<const From*>(in)[i];
    if constexpr (std::is_same_v<To, bool>) {
      static_cast<std::uint8_t*>(out)[i] = x != 0;
    } else {
      static_cast<To*>(out)[i] = convert<To>(x);
    }
  }
}

template <class From, class To, DType half>
void half_tile(int64_t count, void* out, const void* in, const void*, const void*) {
  int64_t first = 0;
#ifdef __aarch64__
  for (; half == DType::Float16 && first + 4 <= count; first += 4) {
    if constexpr (kIsFloat<From>) {
      vst1_f16(static_cast<float16_t*>(out) + first,
               vcvt_f16_f32(vld1q_f32(static_cast<const float*>(in) + first)));
    } else {
      vst1q_f32(static_cast<float*>(out) + first,
                vcvt_f32_f16(vld1_f16(static_cast<const float16_t*>(in) + first)));
    }
  }
#endif
#pragma omp simd
  for (int64_t i = first; i < count; ++i) {
    const From x = static_cast<const From*>(in)[i];
    if constexpr (kIsFloat<From>) {
      static_cast<To*>(out)[i] = half == DType::Float16 ? narrow_float16(x) : narrow_bfloat16(x);
    } else {
      static_cast<To*>(out)[i] = half == DType::Float16 ? widen_float16(x) : widen_bfloat16(x);
    }
  }
}

inline TileFunction cast(DType from, DType to) {
  if (from == DType::Float16) return half_tile<std::uint16_t, float, DType::Float16>;
  if (from == DType::BFloat16) return half_tile<std::uint16_t, float, DType::BFloat16>;
  if (to == DType::Float16) return half_tile<float, std::uint16_t, DType::Float16>;
  if (to == DType::BFloat16) return half_tile<float, std::uint16_t, DType::BFloat16>;
  return dispatch(from, [&]<class From>(From) {
    return dispatch(to, []<class To>(To) -> TileFunction { return cast_tile<Stored<From>, To>; });
  });
}

template <Op op, class T>
void fold_rows(int64_t rows, int64_t width, void* out, const void* in) {
  // The same on every instruction set, and so is the order of the sum.
  constexpr int kLanes = 16;
  const auto combine = [](T a, T b) { return Primitive<op>::template apply<T>(a, b, b); };
  for (int64_t r = 0; r < rows; ++r) {
    const T* row = static_cast<const T*>(in) + r * width;
    T total = row[0];
    int64_t i = 1;
    if (width >= 2 * kLanes) {
      T lanes[kLanes];
      for (int j = 0; j < kLanes; ++j) lanes[j] = row[j];
      for (i = kLanes; i + kLanes <= width; i += kLanes) {
#pragma omp simd
        for (int j = 0; j < kLanes; ++j) lanes[j] = combine(lanes[j], row[i + j]);
      }
      for (int half = kLanes / 2; half > 0; half /= 2) {
        for (int j = 0; j < half; ++j) lanes[j] = combine(lanes[j], lanes[j + half]);
      }
      total = lanes[0];
    }
#pragma GCC unroll 1
    for (; i < width; ++i) total = combine(total, row[i]);
    static_cast<T*>(out)[r] = total;
  }
}

inline FoldFunction fold(Op combiner, DType dtype) {
  return dispatch(dtype, [&]<class T>(T) -> FoldFunction {
    switch (combiner) {
      case Op::Add: return fold_rows<Op::Add, Stored<T>>;
      case Op::Mul: return fold_rows<Op::Mul, Stored<T>>;
      case Op::Max: return fold_rows<Op::Max, Stored<T>>;
      default: return fold_rows<Op::Min, Stored<T>>;
    }
  });
}

inline void any_gemm(DType dtype, const Gemm& product) {
  dtype == DType::Float32 ? gemm<float>(product) : gemm<double>(product);
}

// Rows of at least `Bytes`, in pieces of that size, the last of which overlaps the one before.
template <int Bytes = kVectorBytes>
void copy_rows(int64_t rows, int64_t width, char* to, int64_t to_stride, const char* from,
               int64_t from_stride) {
  if constexpr (Bytes > 1) {
    if (width < Bytes) return copy_rows<Bytes / 2>(rows, width, to, to_stride, from, from_stride);
  }
  for (int64_t r = 0; r < rows; ++r, to += to_stride, from += from_stride) {
    for (int64_t i = 0; i < width - Bytes; i += Bytes) __builtin_memcpy(to + i, from + i, Bytes);
    __builtin_memcpy(to + width - Bytes, from + width - Bytes, Bytes);
  }
}

#ifdef __AVX2__
// Eight rows, whose lines any first-level cache holds together even if they share a set.
inline void transpose_eight(int64_t columns, float* to, int64_t to_stride, const float* from,
                            int64_t from_stride) {
  for (int64_t j = 0; j < columns; j += 4, from += 4, to += 4 * to_stride) {
    const auto both = [&](int r) {
      return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(from + r * from_stride)),
                                  _mm_loadu_ps(from + (r + 4) * from_stride), 1);
    };
    const __m256 a = both(0), b = both(1), c = both(2), d = both(3);
    const __m256 low_ab = _mm256_unpacklo_ps(a, b), high_ab = _mm256_unpackhi_ps(a, b);
    const __m256 low_cd = _mm256_unpacklo_ps(c, d), high_cd = _mm256_unpackhi_ps(c, d);
    _mm256_storeu_ps(to, _mm256_shuffle_ps(low_ab, low_cd, 0x44));
    _mm256_storeu_ps(to + to_stride, _mm256_shuffle_ps(low_ab, low_cd, 0xEE));
    _mm256_storeu_ps(to + 2 * to_stride, _mm256_shuffle_ps(high_ab, high_cd, 0x44));
    _mm256_storeu_ps(to + 3 * to_stride, _mm256_shuffle_ps(high_ab, high_cd, 0xEE));
  }
}
#endif

template <class T>
void transpose_as(int64_t rows, int64_t columns, T* to, int64_t to_stride, const T* from,
                  int64_t from_stride) {
#ifdef __AVX2__
  if constexpr (sizeof(T) == 4) {
    for (; rows >= 8; rows -= 8, to += 8, from += 8 * from_stride) {
      transpose_eight(columns / 4 * 4, to, to_stride, from, from_stride);
      for (int64_t j = columns / 4 * 4; j < columns; ++j) {
        for (int i = 0; i < 8; ++i) to[j * to_stride + i] = from[i * from_stride + j];
      }
    }
  }
#endif
  // NOLINTNEXTLINE(modernize-use-using): an alias would lose the attributes.
  typedef T Four __attribute__((vector_size(4 * sizeof(T)), aligned(1), may_alias));
  // Sixteen rows at a time fill whole cache lines of `to`.
  for (int64_t first = 0; first + 4 <= rows; first += 16) {
    for (int64_t j = 0; j + 4 <= columns; j += 4) {
      for (int64_t i = first; i < first + 16 && i + 4 <= rows; i += 4) {
        const auto in = [&](int r) { return from + (i + r) * from_stride + j; };
        const Four a = *reinterpret_cast<const Four*>(in(0)),
                   b = *reinterpret_cast<const Four*>(in(1));
        const Four c = *reinterpret_cast<const Four*>(in(2)),
                   d = *reinterpret_cast<const Four*>(in(3));
        const Four low_ab{a[0], b[0], a[1], b[1]}, high_ab{a[2], b[2], a[3], b[3]};
        const Four low_cd{c[0], d[0], c[1], d[1]}, high_cd{c[2], d[2], c[3], d[3]};
        T* out = to + j * to_stride + i;
        *reinterpret_cast<Four*>(out) = Four{low_ab[0], low_ab[1], low_cd[0], low_cd[1]};
        *reinterpret_cast<Four*>(out + to_stride) =
            Four{low_ab[2], low_ab[3], low_cd[2], low_cd[3]};
        *reinterpret_cast<Four*>(out + 2 * to_stride) =
            Four{high_ab[0], high_ab[1], high_cd[0], high_cd[1]};
        *reinterpret_cast<Four*>(out + 3 * to_stride) =
            Four{high_ab[2], high_ab[3], high_cd[2], high_cd[3]};
      }
    }
  }
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = i < rows / 4 * 4 ? columns / 4 * 4 : 0; j < columns; ++j)
      to[j * to_stride + i] = from[i * from_stride + j];
  }
}

inline void transpose(int size, int64_t rows, int64_t columns, void* to, int64_t to_stride,
                      const void* from, int64_t from_stride) {
  if (size == 4) {
    transpose_as(rows, columns, static_cast<float*>(to), to_stride, static_cast<const float*>(from),
                 from_stride);
  } else {
    transpose_as(rows, columns, static_cast<double*>(to), to_stride,
                 static_cast<const double*>(from), from_stride);
  }
}

inline void count_from(int64_t count, int64_t* out, int64_t first, int64_t step) {
  for (int64_t i = 0; i < count; ++i) out[i] = first + i * step;
}

template <class T>
void fill_with(int64_t count, void* to, const void* element) {
  T value;
  __builtin_memcpy(&value, element, sizeof value);
  for (int64_t i = 0; i < count; ++i) static_cast<T*>(to)[i] = value;
}

inline void fill(int64_t count, int size, void* to, const void* element) {
  switch (size) {
    case 1: return fill_with<std::uint8_t>(count, to, element);
    case 2: return fill_with<std::uint16_t>(count, to, element);
    case 4: return fill_with<std::uint32_t>(count, to, element);
    case 8: return fill_with<std::uint64_t>(count, to, element);
    default: refuse_size(size);
  }
}

inline bool check_index(int64_t count, int64_t* out, const int64_t* in, int64_t low, int64_t size,
                        int64_t& index) {
  int64_t bad = 0;
  for (int64_t i = 0; i < count; ++i) bad += (in[i] < low) | (in[i] >= size);
  for (int64_t i = bad ? count : 0; i-- > 0;) {
    if (in[i] < low || in[i] >= size) index = in[i];
  }
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const int64_t x = (in[i] < low) | (in[i] >= size) ? 0 : in[i];
    out[i] = x < 0 ? x + size : x;
  }
  return bad != 0;
}

constexpr VectorKernels kernels_named(const char* name) {
  return {name,        elementwise, cast,          fold,
          any_gemm,    any_gemv,    any_depthwise, times_codes,
          decode,      any_fourier, copy_rows<>,   transpose,
          count_from,  fill,        check_index,   kTileVectors * kVectorBytes,
          kVectorBytes};
}

}  // namespace
}  // namespace tindra::cpu
