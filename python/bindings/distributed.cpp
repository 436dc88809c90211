// tindra.distributed, and what the Keras backend needs to keep its ranks in step.
#include "tindra/distributed.h"

#include <algorithm>
#include <deque>

#include "array/replicas.h"
#include "bindings.h"
#include "distributed/host_collectives.h"
#include "distributed/world.h"

namespace tindra::python {
namespace {

using namespace distributed;

std::deque<Local>& local_scopes() {
  thread_local std::deque<Local> scopes;
  return scopes;
}

std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

void bind_collectives(nb::module_& m) {
  m.def("rank", rank);
  m.def("rank_count", size);
  m.def("barrier", barrier, nb::call_guard<nb::gil_scoped_release>());
  define(
      m, "all_reduce", +[](const Array& x, const Given<"str">& op) {
        return all_reduce(x, static_cast<Reduction>(op.choice({"sum", "mean", "max", "min"})));
      });
  define(
      m, "broadcast", +[](const Array& x, int64_t root) {
        return distributed::broadcast(x,
                                      static_cast<int>(std::clamp<int64_t>(root, -1, INT32_MAX)));
      });
  define(m, "all_gather", all_gather);
  define(m, "split_rows", distributed::split);
  m.def("enter_local", [] { local_scopes().emplace_back(); });
  m.def("leave_local", [] {
    if (local_scopes().empty()) fail("local: this thread left a scope that it did not enter");
    local_scopes().pop_back();
  });
}

}  // namespace

void bind_distributed(nb::module_& m) {
  bind_collectives(m);
  m.def("has_ranks", [] { return world() != nullptr; });
  m.def("on_any_rank", [](const char* place, bool holds) { return on_any_rank(place, holds); });
  m.def("from_first_rank", [](const char* place, const nb::bytes& own) {
    const std::string first = from_first_rank(place, view_of(own));
    return nb::bytes(first.data(), first.size());
  });
  m.def("once_for", [](const nb::bytes& path, const nb::typed<nb::callable, nb::object()>& work) {
    once_for(std::string(view_of(path)), [&] { work(); });
  });
  m.def("start_alike",
        [](const char* place, const char* description, const nb::typed<nb::list, Variable>& cells) {
          Variables variables;
          for (const nb::handle cell : cells) variables.push_back(nb::cast<Variable>(cell));
          start_alike(place, description, variables);
        });
  m.def("stop_all_ranks", [] {
    if (World* ranks = process_world()) ranks->leave(1);
  });
  m.def("data_differ", [](const char* place, const Object<Arrays>& arrays) {
    return data_differ(place, Argument{place, arrays}.as<Arrays>());
  });
  m.def("compare_data", [](const char* place, const Object<Arrays>& arrays) {
    compare_data(place, Argument{place, arrays}.as<Arrays>());
  });
}

}  // namespace tindra::python
