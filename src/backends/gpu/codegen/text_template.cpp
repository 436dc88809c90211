#include "backends/gpu/codegen/text_template.h"

#include <algorithm>
#include <cctype>

#include "core/float16.h"

namespace tindra::gpu {

std::string fill_in(std::string_view text, std::initializer_list<Blank> blanks) {
  std::string result;
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) || c == '_'; };
  for (std::size_t at = 0; (at = text.find('$')) != std::string_view::npos;) {
    const auto first = text.begin() + at + 1;
    const std::string_view name(first, std::find_if_not(first, text.end(), is_letter));
    const auto* blank = std::ranges::find(blanks, name, &Blank::name);
    if (blank == blanks.end()) fail<Error>("a kernel template has no value for ", name);
    result.append(text.substr(0, at)).append(blank->text);
    text.remove_prefix(at + 1 + name.size());
  }
  return result.append(text);
}

std::string type_name(DType dtype) {
  const bool is_signed = is_integer(dtype) && !is_unsigned(dtype);
  return cat(is_floating(dtype) && !is_half(dtype) ? "f"
             : is_signed                           ? "i"
                                                   : "u",
             8 * itemsize(dtype));
}

}  // namespace tindra::gpu
