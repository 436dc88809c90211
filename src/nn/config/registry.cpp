// The classes of layer that users have registered.
#include <map>
#include <mutex>

#include "core/text.h"
#include "nn/config/config.h"

namespace tindra::nn {
namespace {

using Maker = std::function<Layer(const Json&)>;

// Made at first use, since users may register while their own statics are made.
Maker exchange_maker(const std::string& class_name, const Maker& replacement) {
  static std::mutex mutex;
  static std::map<std::string, Maker> makers;
  const std::lock_guard lock(mutex);
  if (replacement) makers[class_name] = replacement;
  const auto found = makers.find(class_name);
  return found == makers.end() ? nullptr : found->second;
}

}  // namespace

void register_layer(const std::string& class_name, const Maker& make) {
  if (!make) fail("register_layer: received an empty function for ", class_name);
  exchange_maker(class_name, make);
}

std::optional<Layer> make_registered(const std::string& class_name, const Json& settings) {
  const Maker make = exchange_maker(class_name, nullptr);
  return make ? std::optional(make(settings)) : std::nullopt;
}

}  // namespace tindra::nn
