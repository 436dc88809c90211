#include "backends/cpu/product_shares.h"

#include <algorithm>

#include "backends/cpu/vector_kernels.h"
#include "core/shape.h"
#include "core/thread_pool.h"

namespace tindra::cpu {

int64_t padded(int64_t width) {
  width = round_up(width, kGemmPadding);
  return width % 128 == 0 ? width + kGemmPadding : width;
}

Share share_product(int64_t rows, int64_t panels, int64_t panel, int64_t depth, int64_t strip) {
  // In multiply-adds: copying an element, reading one from another cache, and starting a share.
  constexpr int64_t kCopy = 16, kRead = 12, kStart = 1 << 15;
  const int64_t threads = thread_count();
  // Many rows need no plan, and small shares let a thread that is early help the others.
  if (rows >= 8 * threads * strip) return {strip, panels};
  Share best{};
  int64_t least = INT64_MAX;
  for (int64_t across = 1; across <= std::min(panels, threads); ++across) {
    for (const int64_t rounds : {1, 2, 4}) {
      const Share share{round_up(ceil_div(rows, rounds * threads / across), 6),
                        ceil_div(panels, across)};
      const int64_t shares = ceil_div(rows, share.rows) * ceil_div(panels, share.panels);
      const int64_t columns = share.panels * panel;
      const int64_t time = ceil_div(shares, threads) *
                           (kStart + depth * (share.rows * (columns + kCopy) +
                                              ceil_div(share.rows, strip) * columns * kRead));
      if (time < least) std::tie(least, best) = std::pair(time, share);
    }
  }
  return best;
}

}  // namespace tindra::cpu
