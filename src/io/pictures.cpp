#include "io/pictures.h"

#include <algorithm>
#include <vector>

namespace tindra::io {
namespace {

// The two old pixels around a new one's centre, and the share of the second.
struct Taps {
  std::int64_t first, second;
  float share;
};

Taps taps_at(std::int64_t position, std::int64_t from, std::int64_t to) {
  const auto step = static_cast<float>(static_cast<double>(from) / static_cast<double>(to));
  const float centre = (static_cast<float>(position) + 0.5F) * step - 0.5F;
  const float place = std::clamp(centre, 0.0F, static_cast<float>(from - 1));
  const std::int64_t first = std::min(static_cast<std::int64_t>(place), from - 1);
  return {first, std::min(first + 1, from - 1), place - static_cast<float>(first)};
}

float between(float a, float b, float share) { return a + (b - a) * share; }

}  // namespace

template <class Element>
void resize_picture(const Element* source, Extents from, std::int64_t channels, float* target,
                    Extents to) {
  std::vector<Taps> across;
  for (std::int64_t column = 0; column < to.width; ++column) {
    const auto [first, second, share] = taps_at(column, from.width, to.width);
    for (std::int64_t channel = 0; channel < channels; ++channel)
      across.push_back({first * channels + channel, second * channels + channel, share});
  }
  const std::int64_t length = from.width * channels;
  std::vector<float> storage(static_cast<std::size_t>(length));
  float* line = storage.data();
  for (std::int64_t row = 0; row < to.height; ++row) {
    const Taps down = taps_at(row, from.height, to.height);
    const Element *above = source + down.first * length, *below = source + down.second * length;
    for (std::int64_t i = 0; i < length; ++i) line[i] = between(above[i], below[i], down.share);
    for (const Taps& taps : across)
      *target++ = between(line[taps.first], line[taps.second], taps.share);
  }
}

template void resize_picture(const std::uint8_t*, Extents, std::int64_t, float*, Extents);
template void resize_picture(const float*, Extents, std::int64_t, float*, Extents);

}  // namespace tindra::io
