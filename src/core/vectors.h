// Joining and cutting std::vectors.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace tindra {

template <class T>
void extend(std::vector<T>& to, const std::vector<T>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

template <class T, class... Rest>
std::vector<T> joined(std::vector<T> first, const Rest&... rest) {
  (extend<T>(first, rest), ...);
  return first;
}

// `count` items from `first` on, or all of them.
template <class T>
std::vector<T> part(const std::vector<T>& items, std::size_t first, std::size_t count = SIZE_MAX) {
  const auto begin = items.begin() + static_cast<std::ptrdiff_t>(first);
  return {begin, begin + static_cast<std::ptrdiff_t>(std::min(count, items.size() - first))};
}

// The position of `item`, which is added if it is absent.
template <class T>
int position_of(std::vector<T>& items, const T& item) {
  const auto position = std::find(items.begin(), items.end(), item) - items.begin();
  if (position == std::ssize(items)) items.push_back(item);
  return static_cast<int>(position);
}

}  // namespace tindra
