#include "backends/gpu/codegen/text_template.h"

#include <algorithm>

#include "core/halves.h"

namespace tindra::gpu {

std::string fill_in(std::string_view text, std::initializer_list<Blank> blanks) {
  std::string result;
  for (std::size_t open = 0; (open = text.find("${")) != std::string_view::npos;) {
    const std::size_t close = text.find('}', open);
    const std::string_view name = text.substr(open + 2, close - open - 2);
    const auto* blank = std::ranges::find(blanks, name, &Blank::name);
    if (blank == blanks.end()) fail<Error>("a kernel template has no value for ", name);
    result += cat(text.substr(0, open), blank->text);
    text.remove_prefix(close + 1);
  }
  return cat(result, text);
}

std::string type_name(DType dtype) {
  const bool is_signed = is_integer(dtype) && !is_unsigned(dtype);
  return cat(is_floating(dtype) && !is_half(dtype) ? "f"
             : is_signed                           ? "i"
                                                   : "u",
             8 * itemsize(dtype));
}

}  // namespace tindra::gpu
