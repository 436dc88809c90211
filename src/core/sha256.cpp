#include "core/sha256.h"

#include <array>
#include <bit>
#include <cstdint>

#include "core/format.h"

namespace tindra {
namespace {

using Word = std::uint32_t;
using State = std::array<Word, 8>;
constexpr std::size_t kBlock = 64;

// The standard's constants: the first 32 fractional bits of a root of each of the first primes.
template <std::size_t Count>
constexpr std::array<Word, Count> root_fractions(int degree) {
  std::array<Word, Count> result{};
  std::size_t found = 0;
  for (unsigned number = 2; found < Count; ++number) {
    bool is_prime = true;
    for (unsigned d = 2; d * d <= number; ++d) is_prime = is_prime && number % d != 0;
    if (!is_prime) continue;
    std::uint64_t root = 0;
    for (int bit = 35; bit >= 0; --bit) {
      const std::uint64_t trial = root | std::uint64_t{1} << bit;
      __uint128_t power = 1;
      for (int i = 0; i < degree; ++i) power *= trial;
      if (power <= __uint128_t{number} << (32 * degree)) root = trial;
    }
    result[found++] = static_cast<Word>(root);
  }
  return result;
}

constexpr State kStart = root_fractions<8>(2);
constexpr std::array<Word, 64> kRounds = root_fractions<64>(3);

void absorb(State& state, const char* block) {
  using std::rotr;
  std::array<Word, 64> w{};
  for (std::size_t i = 0; i < kBlock; ++i) {
    w[i / 4] = w[i / 4] << 8 | static_cast<unsigned char>(block[i]);
  }
  for (std::size_t i = 16; i < w.size(); ++i) {
    const Word x = w[i - 15];
    const Word y = w[i - 2];
    w[i] = w[i - 16] + (rotr(x, 7) ^ rotr(x, 18) ^ x >> 3) + w[i - 7] +
           (rotr(y, 17) ^ rotr(y, 19) ^ y >> 10);
  }
  State v = state;
  for (std::size_t i = 0; i < w.size(); ++i) {
    const auto [a, b, c, d, e, f, g, h] = v;
    const Word first =
        h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) + kRounds[i] + w[i];
    const Word second = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    v = {first + second, a, b, c, d + first, e, f, g};
  }
  for (std::size_t i = 0; i < state.size(); ++i) state[i] += v[i];
}

}  // namespace

std::string sha256(std::string_view bytes) {
  State state = kStart;
  const std::uint64_t bits = bytes.size() * 8;
  for (; bytes.size() >= kBlock; bytes.remove_prefix(kBlock)) absorb(state, bytes.data());

  std::string tail(bytes);
  tail += '\x80';
  tail.resize((tail.size() + 8 > kBlock ? 2 * kBlock : kBlock) - 8);
  for (int shift = 56; shift >= 0; shift -= 8) tail += static_cast<char>(bits >> shift);
  for (std::size_t at = 0; at < tail.size(); at += kBlock) absorb(state, &tail[at]);

  return join(state, "", [](Word word) { return hexadecimal(word, 8); });
}

}  // namespace tindra
