#include "bench/leaves.h"

#include "core/text.h"

namespace tindra::cli::bench {

Json::Object leaves(const Json& object) {
  Json::Object found;
  for (const auto& [name, value] : object.as_object()) {
    if (value.is_object()) {
      for (const auto& [inner, leaf] : leaves(value))
        found.emplace_back(cat(name, '.', inner), leaf);
    } else if (!value.is_null()) {
      found.emplace_back(name, value);
    }
  }
  return found;
}

std::string plain(const Json& value) {
  return value.is_string() ? value.as_string() : value.is_null() ? "none" : value.dump();
}

}  // namespace tindra::cli::bench
