// A stable sort of unsigned keys that carry their positions.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <utility>
#include <vector>

#include "core/thread_pool.h"

namespace tindra::cpu {

template <class Key>
struct Keyed {
  Key key, position;

  auto operator<=>(const Keyed&) const = default;
};

// Items that fit the cache, and differ in few bits, go by their digits from the lowest. Others are
// first divided by their highest digit.
template <class Key>
class RadixSort {
 public:
  using Item = Keyed<Key>;

  // `spare` has room for as many.
  static void sort(std::span<Item> items, Item* spare) {
    if (items.size() <= kMostInserted) return by_insertion(items);
    Key least = items[0].key, most = least;
    for (const Item& x : items) least = std::min(least, x.key), most = std::max(most, x.key);
    if (least == most) return;
    const int bits = static_cast<int>(std::bit_width(static_cast<Key>(most - least)));
    const int widest = std::min(kWidest, static_cast<int>(std::bit_width(items.size())));
    const int passes = (bits + widest - 1) / widest;
    if (items.size() > kMostCached || passes > kMostPasses)
      return by_highest(items, spare, {least, std::max(bits - widest, 0), widest});
    std::span<Item> from = items, to(spare, items.size());
    for (int pass = 0, width = (bits + passes - 1) / passes; pass < passes; ++pass) {
      by_digit(from, to.data(), {least, pass * width, width});
      std::swap(from, to);
    }
    if (from.data() != items.data()) std::ranges::copy(from, items.begin());
  }

 private:
  static constexpr std::size_t kMostInserted = 64, kMostCached = 1 << 15;
  static constexpr int kWidest = 11, kMostPasses = 4;

  struct Digit {
    Key least;
    int shift, width;

    [[nodiscard]] std::size_t values() const { return std::size_t{1} << width; }
    [[nodiscard]] std::size_t of(const Item& x) const {
      return (x.key - least) >> shift & (values() - 1);
    }
  };

  static void by_insertion(std::span<Item> items) {
    for (std::size_t i = 1; i < items.size(); ++i) {
      const Item x = items[i];
      std::size_t at = i;
      for (; at > 0 && x.key < items[at - 1].key; --at) items[at] = items[at - 1];
      items[at] = x;
    }
  }

  static void by_digit(std::span<const Item> items, Item* to, Digit digit) {
    std::array<std::uint32_t, 1 << kWidest> places;
    std::fill_n(places.begin(), digit.values(), 0);
    for (const Item& x : items) ++places[digit.of(x)];
    for (std::uint32_t d = 0, total = 0; d < digit.values(); ++d)
      total += std::exchange(places[d], total);
    for (const Item& x : items) to[places[digit.of(x)]++] = x;
  }

  static void by_highest(std::span<Item> items, Item* spare, Digit digit) {
    const std::size_t values = digit.values(), size = items.size();
    const std::size_t shares = size > 4 * kMostCached ? thread_count() : 1;
    const auto for_each = [&](std::size_t count, const auto& body) {
      if (shares > 1) return parallel_for(static_cast<std::int64_t>(count), body);
      for (std::size_t i = 0; i < count; ++i) body(i);
    };
    const auto share = [&](std::size_t i) {
      return items.first(size * (i + 1) / shares).subspan(size * i / shares);
    };
    std::vector<std::size_t> places(shares * values);
    for_each(shares, [&, digit](std::size_t i) {
      for (std::size_t* own = &places[i * values]; const Item& x : share(i)) ++own[digit.of(x)];
    });
    for (std::size_t d = 0, total = 0; d < values; ++d) {
      for (std::size_t i = 0; i < shares; ++i)
        total += std::exchange(places[i * values + d], total);
    }
    for_each(shares, [&, digit](std::size_t i) {
      for (std::size_t* own = &places[i * values]; const Item& x : share(i))
        spare[own[digit.of(x)]++] = x;
    });
    const std::size_t* ends = &places[(shares - 1) * values];
    for_each(values, [&](std::size_t d) {
      const std::size_t first = d > 0 ? ends[d - 1] : 0;
      const std::span bucket(spare + first, spare + ends[d]);
      sort(bucket, items.data() + first);
      std::ranges::copy(bucket, items.data() + first);
    });
  }
};

}  // namespace tindra::cpu
