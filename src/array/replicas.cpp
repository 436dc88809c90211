#include "array/replicas.h"

#include <algorithm>

#include "array/contexts.h"
#include "array/evaluate.h"
#include "array/trace.h"
#include "core/checksum.h"
#include "core/text.h"
#include "distributed/host_collectives.h"
#include "distributed/world.h"
#include "runtime/lockstep.h"

namespace tindra::distributed {
namespace {

std::string elements_of(const Array& x) {
  std::string bytes(x.size() * itemsize(x.dtype()), '\0');
  x.copy_to(bytes.data());
  return bytes;
}

// Arrays never change, and reading them back stalls a GPU, so a loop over one batch reads it once.
std::uint64_t fingerprint_of_data(const Arrays& arrays) {
  thread_local std::vector<std::uint64_t> last_serials;
  thread_local std::uint64_t last = 0;
  std::vector<std::uint64_t> serials;
  for (const Array& x : arrays) serials.push_back(node_of(x)->serial);
  if (serials != last_serials) {
    last = fingerprint_of(arrays);
    last_serials = std::move(serials);
  }
  return last;
}

}  // namespace

void start_alike(std::string_view place, std::string_view description, const Variables& variables) {
  if (!world()) return;
  std::string types;
  for (const Variable& variable : variables)
    types += cat("\na variable of ", variable.dtype(), variable.shape());
  require_alike(place, "models", cat(description, types));

  const auto lock = lock_engine();
  {
    // An array that outlived this would make `settle` copy its variable.
    Arrays values;
    for (const Variable& variable : variables) values.push_back(variable.value());
    evaluate(values);
  }
  runtime::Storages homes;
  for (const Variable& variable : variables) {
    detail::VariableState& state = *detail::Access::state(variable);
    const int pinned = state.value->placement;
    const int device =
        resolve_placement(pinned == ir::kAnywhere ? ir::current_placement() : pinned);
    homes.push_back(settle(state, true, device));
    // Shared steps keep the copies equal only if every rank's device rounds alike.
    homes.back()->is_replicated = false;
  }
  runtime::take_first_ranks(*world(), place, homes);
}

std::uint64_t fingerprint_of(const Arrays& arrays) {
  std::string each;
  for (const Array& x : arrays) each += cat(x.shape(), checksum(elements_of(x)));
  return checksum(each);
}

bool data_differ(std::string_view place, const Arrays& arrays) {
  if (!world()) return false;
  const auto [least, most] =
      std::ranges::minmax(world()->poll(place, "data", fingerprint_of_data(arrays)));
  return least != most;
}

void compare_data(std::string_view place, const Arrays& arrays) {
  if (!data_differ(place, arrays)) return;
  fail(place,
       ": the ranks were given different data, but each uses only its own rows of a batch, so all "
       "need all of it in one order. Look for a random generator with no seed, the order of a set "
       "(PYTHONHASHSEED=0 fixes it) or of a folder's listing; or work inside distributed.local()");
}

}  // namespace tindra::distributed
