#include "array/replicas.h"

#include <algorithm>

#include "core/text.h"
#include "distributed/accord.h"
#include "distributed/world.h"

namespace tindra::distributed {
namespace {

std::string elements_of(const Array& x) {
  std::string bytes(x.size() * itemsize(x.dtype()), '\0');
  x.copy_to(bytes.data());
  return bytes;
}

}  // namespace

void start_alike(std::string_view place, std::string_view description, const Variables& variables) {
  if (!world()) return;
  std::string types;
  Arrays values;
  for (const Variable& variable : variables) {
    types += cat("\na variable of ", variable.dtype(), variable.shape());
    values.push_back(variable.value());
  }
  require_alike(place, "models", cat(description, types));
  evaluate(values);
  for (const Variable& variable : variables) {
    const std::string own = elements_of(variable.value());
    std::string first = own;
    world()->broadcast(place, first.data(), std::ssize(first), 0);
    if (first != own) variable.assign({first.data(), variable.shape(), variable.dtype()});
  }
}

std::uint64_t fingerprint_of(const Arrays& arrays) {
  std::string each;
  for (const Array& x : arrays) each += cat(x.shape(), fingerprint(elements_of(x)));
  return fingerprint(each);
}

void compare_data(std::string_view place, const Arrays& arrays, bool is_fatal) {
  if (!world()) return;
  const auto [least, most] =
      std::ranges::minmax(world()->poll(place, "data", fingerprint_of(arrays)));
  if (least == most) return;
  const std::string message = cat(
      place,
      ": the ranks were given different data, but each uses only its own rows of a batch, so all "
      "need all of it in one order. Look for a random generator with no seed, the order of a set "
      "(PYTHONHASHSEED=0 fixes it) or of a folder's listing");
  if (is_fatal) fail(message, "; or work inside distributed.local()");
  notify_once(message + ". If only shuffling or augmentation differs, that does no harm");
}

}  // namespace tindra::distributed
