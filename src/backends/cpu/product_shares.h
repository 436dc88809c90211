// How the threads divide a matrix product, and how its copied factors lie in their caches.
#pragma once

#include <cstdint>

namespace tindra::cpu {

// A row stride that Gemm accepts and that does not crowd a few sets of the cache.
std::int64_t padded(std::int64_t width);

// The part of the result that one thread takes at a time.
struct Share {
  std::int64_t rows, panels;
};

// The share that ends soonest, for a result of `rows` by `panels` of `panel` columns. A thread
// copies its rows of the first factor, and reads its panels of the second for each `strip` of them.
Share share_product(std::int64_t rows, std::int64_t panels, std::int64_t panel, std::int64_t depth,
                    std::int64_t strip);

}  // namespace tindra::cpu
