// The kernels of vector_kernels.h that decode a stored matrix in registers. See scalar_math.h for
// why they are local.
#pragma once

#include "backends/cpu/isa/gemm.h"
#include "core/float16.h"

#ifdef __AVX2__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace tindra::cpu {
namespace {

using Floats = Lanes<float>::Vector;
inline constexpr int kFloats = Lanes<float>::kCount;

template <class T>
struct Beside {  // One for each lane of Floats.
  // NOLINTNEXTLINE(modernize-use-using): an alias would lose the attributes.
  typedef T Vector __attribute__((vector_size(kFloats * sizeof(T)), aligned(1), may_alias));
};
using Words = Beside<std::int32_t>::Vector;

// GCC's own conversion takes several steps for what is one instruction.
template <class T>
[[gnu::always_inline]] inline Words load_as_words(const char* from) {
#if defined(__AVX512F__)
  const auto bytes = [&] { return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from)); };
  if constexpr (sizeof(T) == 1) return Words(_mm512_maskz_cvtepi8_epi32(0xFFFF, bytes()));
  return Words(_mm512_maskz_cvtepi16_epi32(
      0xFFFF, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))));
#elif defined(__AVX2__)
  const auto* at = reinterpret_cast<const __m128i*>(from);
  if constexpr (sizeof(T) == 1) return Words(_mm256_cvtepi8_epi32(_mm_loadl_epi64(at)));
  return Words(_mm256_cvtepi16_epi32(_mm_loadu_si128(at)));
#elif defined(__aarch64__)
  if constexpr (sizeof(T) == 1) {
    std::int32_t bytes = 0;
    __builtin_memcpy(&bytes, from, sizeof bytes);
    return Words(vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(bytes))))));
  }
  return Words(vmovl_s16(vld1_s16(reinterpret_cast<const std::int16_t*>(from))));
#else
  return __builtin_convertvector(*reinterpret_cast<const typename Beside<T>::Vector*>(from), Words);
#endif
}

// Gives the codes of a line from element `j` on, less their zero.
template <Codes::Kind kind>
class CodeReader {
 public:
  using enum Codes::Kind;
  static constexpr bool kIsScaled = kind == Field || kind == Nibbles;

  explicit CodeReader(const Codes& codes) : codes_(codes) {
    // A field stays where it is in its word, and its worth is divided out after the conversion.
    // With its top bit flipped, a signed one reads as unsigned; at the top of the word, the
    // reverse.
    for (int lane = 0; kIsScaled && lane < kFloats; ++lane) {
      const int shift = kind == Nibbles ? 4 * (lane % 8) : codes.shift,
                half = 1 << (codes.bits - 1);
      const bool flips = codes.is_signed != (shift == 28);
      mask_[lane] = (2 * half - 1) << shift;
      flip_[lane] = flips ? half << shift : 0;
      unit_[lane] = 1 / static_cast<float>(1 << shift);
      bias_[lane] = static_cast<float>(!flips ? 0 : codes.is_signed ? -half : half);
    }
  }

  static std::int64_t offset(std::int64_t j) {
    return kind == Nibbles ? j >> 1 : kind == Float16 || kind == BFloat16 ? 2 * j : j;
  }

  // What `vector` takes in place of the zeros.
  template <class Zeros>
  [[nodiscard]] Floats origin(Zeros zeros) const {
    return bias_ - zeros;
  }

  [[gnu::always_inline]] Floats vector(const char* at, Floats origin) const {
    if constexpr (kind == Float16) {
      return from_float16(at);
    } else if constexpr (kind == BFloat16) {
      return Floats(load_as_words<std::int16_t>(at) << 16);
    } else if constexpr (kind == Int8) {
      return __builtin_convertvector(load_as_words<std::int8_t>(at), Floats);
    } else {
      const Words words = kind == Field ? load_as_words<std::int8_t>(at) : repeated_words(at);
      return __builtin_convertvector((words & mask_) ^ flip_, Floats) * unit_ + origin;
    }
  }

  [[nodiscard]] float one(const char* line, std::int64_t j, float zero) const {
    if constexpr (kind == Float16 || kind == BFloat16) {
      std::uint16_t bits = 0;
      __builtin_memcpy(&bits, line + offset(j), sizeof bits);
      return kind == Float16 ? widen_float16(bits) : widen_bfloat16(bits);
    }
    const int byte = static_cast<unsigned char>(line[offset(j)]);
    if constexpr (kind == Int8) return static_cast<float>((byte ^ 128) - 128);
    const int half = 1 << (codes_.bits - 1);
    const int bits = byte >> (kind == Nibbles ? 4 * (j & 1) : codes_.shift) & (2 * half - 1);
    return static_cast<float>(codes_.is_signed ? (bits ^ half) - half : bits) - zero;
  }

 private:
  // Each eight lanes get the word that holds their nibbles.
  [[gnu::always_inline]] static Words repeated_words(const char* at) {
    std::int32_t first = 0;
    __builtin_memcpy(&first, at, kFloats < 8 ? 2 : 4);
#ifdef __AVX512F__
    std::int32_t second = 0;
    __builtin_memcpy(&second, at + 4, 4);
    return Words(_mm512_mask_set1_epi32(_mm512_set1_epi32(first), 0xFF00, second));
#else
    return Words{} + first;
#endif
  }

  [[gnu::always_inline]] static Floats from_float16(const char* at) {
#if defined(__AVX512F__)
    return _mm512_maskz_cvtph_ps(0xFFFF, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at)));
#elif defined(__AVX2__)
    return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(at)));
#elif defined(__aarch64__)
    return vcvt_f32_f16(vld1_f16(reinterpret_cast<const float16_t*>(at)));
#else
    const Words bits = load_as_words<std::int16_t>(at);
    Floats values;
    for (int i = 0; i < kFloats; ++i) values[i] = widen_float16(bits[i]);
    return values;
#endif
  }

  const Codes& codes_;
  Words mask_{}, flip_{};
  Floats unit_{}, bias_{};
};

inline Floats& floats_at(const float* at) {
  return *reinterpret_cast<Floats*>(const_cast<float*>(at));
}

// Calls `on_vector` for whole vectors of a piece's lines, and `on_one` for the elements around
// them.
template <class Reader, int Lines, class OnVector, class OnOne>
[[gnu::always_inline]] inline void walk_codes(const Codes& p, const char* line,
                                              const OnVector& on_vector, const OnOne& on_one) {
  const std::int64_t last = p.last, line_bytes = p.line_bytes;
  const char* next = line + p.ahead;
  std::int64_t j = p.first;
  if (Reader::offset(1) == 0 && j % 2 != 0) on_one(j++);
  while (j + kFloats <= last) {
#pragma GCC unroll 8
    for (int l = 0; l < Lines; ++l) __builtin_prefetch(next + l * line_bytes + Reader::offset(j));
    const std::int64_t cache_line = j + 128 / Reader::offset(2);
    for (const std::int64_t stop = cache_line < last ? cache_line : last; j + kFloats <= stop;
         j += kFloats)
      on_vector(j);
  }
#pragma GCC unroll 1
  for (; j < last; ++j) on_one(j);
}

template <class Reader, int Lines = 8>
void sum_codes(const Codes& p, const float* weights, float* totals, std::int64_t first = 0) {
  const Reader reader(p);
  const std::int64_t line_bytes = p.line_bytes;
  const float *zeros = p.zeros, *scales = p.scales;
  for (; first + Lines <= p.lines; first += Lines) {
    const char* line = p.data + first * line_bytes;
    float own[Lines];
    for (int l = 0; l < Lines; ++l) own[l] = weights[(first + l) * p.line_step];
    const auto on_vector = [&](std::int64_t j) {
      const Floats origin = Reader::kIsScaled ? reader.origin(floats_at(zeros + j)) : Floats{};
      const char* at = line + Reader::offset(j);
      Floats sum = own[0] * reader.vector(at, origin);
#pragma GCC unroll 8
      for (int l = 1; l < Lines; ++l) sum += own[l] * reader.vector(at + l * line_bytes, origin);
      floats_at(totals + j) += Reader::kIsScaled ? sum * floats_at(scales + j) : sum;
    };
    walk_codes<Reader, Lines>(p, line, on_vector, [&](std::int64_t j) {
      float sum = 0;
#pragma GCC unroll 1
      for (int l = 0; l < Lines; ++l)
        sum += own[l] * reader.one(line + l * line_bytes, j, Reader::kIsScaled ? zeros[j] : 0);
      totals[j] += Reader::kIsScaled ? sum * scales[j] : sum;
    });
  }
  if constexpr (Lines > 1) sum_codes<Reader, 1>(p, weights, totals, first);
}

inline float sum_of_lanes(Floats x) {
  // NOLINTNEXTLINE(modernize-use-using): an alias would lose the attributes.
  typedef float Four __attribute__((vector_size(16)));
  Four parts[kFloats / 4];
  __builtin_memcpy(parts, &x, sizeof x);
  for (int i = 1; i < kFloats / 4; ++i) parts[0] += parts[i];
  const Four pairs = parts[0] + Four{parts[0][2], parts[0][3], parts[0][2], parts[0][3]};
  return pairs[0] + pairs[1];
}

template <class Reader, int Lines = 4>
void dot_codes(const Codes& p, const float* vector, float* totals, std::int64_t first = 0) {
  const Reader reader(p);
  const std::int64_t line_bytes = p.line_bytes;
  for (; first + Lines <= p.lines; first += Lines) {
    const char* line = p.data + first * line_bytes;
    Floats sums[Lines] = {}, origins[Lines] = {};
    const float* zeros = p.zeros + (Reader::kIsScaled ? first * p.zero_step : 0);
    float rest[Lines] = {};
#pragma GCC unroll 4
    for (int l = 0; l < Lines; ++l)
      if constexpr (Reader::kIsScaled) origins[l] = reader.origin(zeros[l * p.zero_step]);
    const auto on_vector = [&](std::int64_t j) {
      const char* at = line + Reader::offset(j);
#pragma GCC unroll 4
      for (int l = 0; l < Lines; ++l)
        sums[l] += floats_at(vector + j) * reader.vector(at + l * line_bytes, origins[l]);
    };
    walk_codes<Reader, Lines>(p, line, on_vector, [&](std::int64_t j) {
#pragma GCC unroll 1
      for (int l = 0; l < Lines; ++l) {
        rest[l] += vector[j] * reader.one(line + l * line_bytes, j,
                                          Reader::kIsScaled ? zeros[l * p.zero_step] : 0);
      }
    });
#pragma GCC unroll 4
    for (int l = 0; l < Lines; ++l) {
      const float sum = sum_of_lanes(sums[l]) + rest[l];
      totals[(first + l) * p.line_step] +=
          Reader::kIsScaled ? sum * p.scales[(first + l) * p.scale_step] : sum;
    }
  }
  if constexpr (Lines > 1) dot_codes<Reader, 1>(p, vector, totals, first);
}

template <class Reader, bool ByLine>
void decode_codes(const Codes& p, float* to, std::int64_t to_line) {
  const Reader reader(p);
  for (std::int64_t l = 0; l < p.lines; ++l, to += p.line_step * to_line) {
    const char* line = p.data + l * p.line_bytes;
    const float *zeros = p.zeros + (ByLine ? l * p.zero_step : 0),
                *scales = p.scales + (ByLine ? l * p.scale_step : 0);
    const auto on_vector = [&](std::int64_t j) {
      const char* at = line + Reader::offset(j);
      if constexpr (!Reader::kIsScaled) {
        floats_at(to + j) = reader.vector(at, Floats{});
      } else if constexpr (ByLine) {
        floats_at(to + j) = reader.vector(at, reader.origin(*zeros)) * *scales;
      } else {
        floats_at(to + j) =
            reader.vector(at, reader.origin(floats_at(zeros + j))) * floats_at(scales + j);
      }
    };
    walk_codes<Reader, 1>(p, line, on_vector, [&](std::int64_t j) {
      const std::int64_t own = ByLine ? 0 : j;
      to[j] = Reader::kIsScaled ? reader.one(line, j, zeros[own]) * scales[own]
                                : reader.one(line, j, 0);
    });
  }
}

template <class F>
void with_reader(const Codes& p, const F& f) {
  using enum Codes::Kind;
  switch (p.kind) {
    case Float16: return f.template operator()<CodeReader<Float16>>();
    case BFloat16: return f.template operator()<CodeReader<BFloat16>>();
    case Int8: return f.template operator()<CodeReader<Int8>>();
    case Field: return f.template operator()<CodeReader<Field>>();
    case Nibbles: return f.template operator()<CodeReader<Nibbles>>();
  }
}

inline void times_codes(const Codes& p, const float* vector, float* totals) {
  with_reader(p, [&]<class Reader>() {
    p.along_depth ? dot_codes<Reader>(p, vector, totals) : sum_codes<Reader>(p, vector, totals);
  });
}

inline void decode(const Codes& p, float* to, std::int64_t to_line) {
  with_reader(p, [&]<class Reader>() {
    p.along_depth ? decode_codes<Reader, Reader::kIsScaled>(p, to, to_line)
                  : decode_codes<Reader, false>(p, to, to_line);
  });
}

}  // namespace
}  // namespace tindra::cpu
