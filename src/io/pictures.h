// Resizing a decoded picture in the host's memory.
#pragma once

#include <cstdint>

namespace tindra::io {

struct Extents {
  std::int64_t height, width;
};

// Bilinear interpolation between the pixels' centres, with no antialiasing. A picture is row by
// row, with each pixel's channels side by side.
//
// A data pipeline meets a new shape in almost every file. Unlike a graph, this needs no program for
// each, and no turn on the engine, so its threads run at once. It exists for uint8 and float.
template <class Element>
void resize_picture(const Element* source, Extents from, std::int64_t channels, float* target,
                    Extents to);

}  // namespace tindra::io
