#include "core/checksum.h"

#include <array>
#include <cstring>
#include <vector>

#include "core/shape.h"
#include "core/thread_pool.h"

namespace tindra {
namespace {

// One-to-one in each argument, so a change to a single word always shows.
std::uint64_t absorb(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 32);
}

// Independent lanes keep the multiplier busy.
std::uint64_t checksum_of_block(std::string_view bytes) {
  std::array<std::uint64_t, 8> lanes{}, words{};
  std::size_t at = 0;
  for (; at + sizeof words <= bytes.size(); at += sizeof words) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < lanes.size(); ++i) {
      std::uint64_t word = 0;
      std::memcpy(&word, bytes.data() + at + i * sizeof word, sizeof word);
      lanes[i] = absorb(lanes[i], word);
    }
  }
  bytes.copy(reinterpret_cast<char*>(words.data()), sizeof words, at);
  std::uint64_t hash = bytes.size();
  for (std::size_t i = 0; i < lanes.size(); ++i) hash = absorb(absorb(hash, lanes[i]), words[i]);
  return hash;
}

}  // namespace

std::uint64_t checksum(std::string_view bytes) {
  constexpr int64_t kBlock = 1 << 20;
  std::vector<std::uint64_t> blocks(ceil_div(std::ssize(bytes), kBlock));
  parallel_for(std::ssize(blocks),
               [&](int64_t i) { blocks[i] = checksum_of_block(bytes.substr(i * kBlock, kBlock)); });
  std::uint64_t hash = 0;
  for (const std::uint64_t block : blocks) hash = absorb(hash, block);
  return hash;
}

}  // namespace tindra
