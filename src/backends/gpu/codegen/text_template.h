// Filling in kernel source.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "core/text.h"

namespace tindra::gpu {

struct Blank {
  template <class T>
  Blank(std::string_view blank_name, const T& value) : name(blank_name), text(cat(value)) {}

  std::string_view name;
  std::string text;
};

// `text` with each $name replaced, which may end a longer identifier, as in add_$T. What goes in is
// not searched again.
std::string fill_in(std::string_view text, std::initializer_list<Blank> blanks);

// The dialect's name for a type: i8 to u64, f32 and f64. A bool is a u8.
std::string type_name(DType dtype);

}  // namespace tindra::gpu
