// Functions that Python code wraps, and that users do not see under these names.
#include "array/pruning.h"
#include "bindings.h"
#include "ops/distinct_rows.h"
#include "tindra/numeric.h"
#include "tindra/remat.h"

namespace tindra::python {
namespace {

// `f` has its arguments already, as the very objects that the caller passed.
Arrays call_with_remat(const Given<"Callable[[], Sequence[Array]]">& f, const Arrays& arguments) {
  return remat([&](const Arrays&) {
    return Argument{"remat", f.object()}.as<Arrays>();
  })(arguments);
}

Array call_pruned(const Given<"Callable[[Sequence[Array]], Array]">& f, const Arrays& arguments) {
  const auto call = [&](const Arrays& own) {
    return Argument{"pruned", f.object(to_python(own))}.as<Array>();
  };
  return pruned(call, arguments);
}

}  // namespace

void bind_wrapped(nb::module_& m) {
  define(m, "round_to", round_to);
  define(m, "unique", unique);
  define(m, "distinct_rows", distinct_rows);
  define(m, "pruned", call_pruned);
  define(m, "remat", call_with_remat);
}

}  // namespace tindra::python
