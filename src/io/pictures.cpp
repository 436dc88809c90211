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

// Computes kLanes channels at once, as one vector. Those past a pixel's last are overwritten by the
// next pixel's first, so both lines have that much room at their ends.
constexpr int kLanes = 4;

void mix_columns(const float* __restrict line, const std::vector<Taps>& across,
                 std::int64_t channels, float* __restrict mixed) {
  for (std::int64_t first = (channels - 1) / kLanes * kLanes; first >= 0; first -= kLanes) {
    float* pixel = mixed + first;
    for (const Taps& taps : across) {
      const float *a = line + taps.first * channels + first,
                  *b = line + taps.second * channels + first;
#pragma omp simd
      for (int lane = 0; lane < kLanes; ++lane) pixel[lane] = between(a[lane], b[lane], taps.share);
      pixel += channels;
    }
  }
}

}  // namespace

template <class Element>
void resize_picture(const Element* source, Extents from, std::int64_t channels, float* target,
                    Extents to) {
  std::vector<Taps> across;
  across.reserve(to.width);
  for (std::int64_t column = 0; column < to.width; ++column)
    across.push_back(taps_at(column, from.width, to.width));
  const std::int64_t length = from.width * channels, new_length = to.width * channels;
  std::vector<float> line(length + kLanes), mixed(new_length + kLanes);
  for (std::int64_t row = 0; row < to.height; ++row) {
    const Taps down = taps_at(row, from.height, to.height);
    const Element *above = source + down.first * length, *below = source + down.second * length;
    float* between_rows = line.data();
    for (std::int64_t i = 0; i < length; ++i)
      between_rows[i] = between(above[i], below[i], down.share);
    mix_columns(line.data(), across, channels, mixed.data());
    std::copy_n(mixed.data(), new_length, target + row * new_length);
  }
}

template void resize_picture(const std::uint8_t*, Extents, std::int64_t, float*, Extents);
template void resize_picture(const float*, Extents, std::int64_t, float*, Extents);

}  // namespace tindra::io
