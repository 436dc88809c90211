#include "array/replicas.h"

#include "array/access.h"
#include "core/sha256.h"
#include "core/text.h"
#include "distributed/accord.h"
#include "distributed/world.h"
#include "ir/builder.h"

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

void compare_data(std::string_view place, const Arrays& arrays, bool is_fatal) {
  constexpr int64_t kMostRows = 64;
  if (!world()) return;
  std::string digests;
  for (const Array& x : arrays) {
    const ir::Value first_rows =
        ir::slice_axis(node_of(x), 0, 0, std::min(x.shape()[0], kMostRows));
    digests += cat(x.shape(), sha256(elements_of(array_of(first_rows))));
  }
  if (!on_any_rank(place, from_first_rank(place, digests) != digests)) return;
  const std::string message =
      cat(place,
          ": the ranks were given different data. Each uses only its own rows of a batch, so give "
          "all of them all the data, in one order");
  if (is_fatal) fail(message, ", or work inside distributed.local()");
  notify_once(message);
}

}  // namespace tindra::distributed
