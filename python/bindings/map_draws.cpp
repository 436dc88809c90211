// Mapping a function over draws.
#include "tindra/mcmc/map_draws.h"

#include <nanobind/ndarray.h>

#include "array/access.h"
#include "bindings.h"
#include "runtime/context.h"

namespace tindra::python {
namespace {

using ArraysByName = nb::typed<nb::dict, nb::str, AnyResult>;

mcmc::NamedArrays to_named_arrays(nb::handle given) {
  mcmc::NamedArrays arrays;
  for (const auto [name, value] : nb::cast<nb::dict>(given)) {
    const Argument each{"map", value};
    if (!is_array_like(each)) each.refuse("an array, or a dict of arrays");
    arrays.emplace(Argument{"map", name}.as<std::string>(), each.as<Array>());
  }
  return arrays;
}

// NumPy takes over the host's memory of `x`, which may be too large to copy.
nb::object handed_to_numpy(const Array& x) {
  if (x.size() == 0) return to_numpy(x);
  using Owner = std::shared_ptr<runtime::Storage>;
  const Owner& storage = node_of(x)->data;
  const nb::capsule owner(new Owner(storage),
                          [](void* held) noexcept { delete static_cast<Owner*>(held); });
  const nb::object bytes =
      nb::ndarray<nb::numpy, std::uint8_t>(storage->address().pointer(),
                                           {static_cast<std::size_t>(storage->bytes())}, owner)
          .cast();
  return bytes.attr("view")(numpy_dtype(x.dtype())).attr("reshape")(to_python(x.shape()));
}

ArraysByName map_named_draws(const Typed<"Callable[..., Any]">& f, const ArraysByName& draws,
                             const ArraysByName& given) {
  mcmc::MapOptions options;
  if (!nb::try_cast(given["seed"], options.seed))
    options.seed = Argument{"seed", given["seed"]}.as<int64_t>();
  options.batch_size = Argument{"batch_size", given["batch_size"]}.as<std::optional<int64_t>>();
  options.device = Argument{"device", given["device"]}.as<std::optional<Device>>();
  const auto call = [&](const mcmc::NamedArrays& draw, const Array& key) {
    nb::dict values;
    for (const auto [name, all] : draws)
      values[name] = to_python(draw.at(Argument{"map", name}.as<std::string>()));
    return to_named_arrays(f(values, to_python(key)));
  };
  nb::dict results;
  for (const auto& [name, result] : mcmc::map_draws(call, to_named_arrays(draws), options))
    results[to_python(name)] = handed_to_numpy(result);
  return results;
}

}  // namespace

void bind_map_draws(nb::module_& m) { m.def("map_draws", map_named_draws); }

}  // namespace tindra::python
