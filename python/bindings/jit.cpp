// The programs of a Python function. python/tindra takes its arguments apart.
#include "array/jit.h"
#include "array/traced.h"

#include <chrono>
#include <unordered_set>

#include "bindings.h"
#include "ops/export_notes.h"
#include "tindra/trace.h"

namespace tindra::python {
namespace {

// How a call's arguments and results are nested, with their leaves that are not arrays.
struct Nesting final : StaticArguments {
  using Registry = std::unordered_set<const Nesting*>;

  explicit Nesting(nb::handle given) : arguments(nb::borrow(given)) {
    try {
      digest = static_cast<std::size_t>(nb::hash(arguments));
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_TypeError)) throw;
      fail<TypeError>("jit: expected arrays or hashable arguments, but: ",
                      nb::str(error.value()).c_str());
    }
  }
  ~Nesting() override {
    if (registry) registry->erase(this);
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;

  [[nodiscard]] std::size_t hash() const override { return digest; }
  [[nodiscard]] bool equals(const StaticArguments& other) const override {
    return arguments.equal(static_cast<const Nesting&>(other).arguments);
  }

  nb::object arguments, results;
  std::size_t digest = 0;
  Registry* registry = nullptr;
};

// `f` takes a list of arrays, and returns another with the structure that they came out of.
using Flattened = Typed<"_Traced">;

class PythonPrograms {
 public:
  Typed<"tuple[tuple[Array, ...], _Structure]"> run(const Flattened& f,
                                                    const Object<Arrays>& leaves,
                                                    const Typed<"_Structure">& structure,
                                                    const Object<int64_t>& count) {
    ProgramCache::Statics statics = std::make_shared<Nesting>(structure);
    const auto arrays = Argument{"jit", leaves}.as<Arrays>();
    const auto runs = Argument{"repeat", count}.as<int64_t>();
    const Function flat = noting_results(f, statics);
    // A long repetition goes in pieces, between which signal handlers run.
    int64_t left = runs;
    for (int64_t piece = is_tracing() ? runs : 1; piece < left;) {
      const auto start = std::chrono::steady_clock::now();
      cache_.repeat(flat, arrays, statics, piece);
      left -= piece;
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      if (std::chrono::steady_clock::now() - start < std::chrono::milliseconds(10)) piece *= 8;
    }
    const nb::object results = to_python(cache_.repeat(flat, arrays, statics, left));
    return nb::make_tuple(results, static_cast<Nesting&>(*statics).results);
  }

  nb::str explain(const Flattened& f, const Object<Arrays>& leaves,
                  const Typed<"_Structure">& structure) {
    ProgramCache::Statics statics = std::make_shared<Nesting>(structure);
    return to_python(cache_.explain(noting_results(f, statics),
                                    Argument{"explain", leaves}.as<Arrays>(), statics));
  }

  // A static argument may refer to the jitted function, so the garbage collector must see it. Such
  // a cycle passes through an instance's dict, which the collector clears.
  static int traverse(PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (!nb::inst_ready(self)) return 0;
    for (const Nesting* nesting : nb::inst_ptr<PythonPrograms>(self)->traced_) {
      Py_VISIT(nesting->arguments.ptr());
      Py_VISIT(nesting->results.ptr());
    }
    return 0;
  }

 private:
  Function noting_results(const Flattened& f, const ProgramCache::Statics& statics) {
    return [this, &f, &statics](const Arrays& arguments) {
      const nb::object returned = f(nb::list(to_python(arguments)));
      auto& nesting = static_cast<Nesting&>(*statics);
      nesting.results = returned[1];
      nesting.registry = &traced_;
      traced_.insert(&nesting);
      return Argument{"jit", nb::object(returned[0])}.as<Arrays>();
    };
  }

  Nesting::Registry traced_;  // First, to outlive the cache.
  ProgramCache cache_;
};

Typed<"tuple[Traced, _Structure]"> trace_flattened(const Flattened& f,
                                                   const Object<Arrays>& leaves) {
  nb::object structure;
  const auto flat = [&](const Arrays& arguments) {
    const nb::object returned = f(nb::list(to_python(arguments)));
    structure = returned[1];
    return Argument{"trace", nb::object(returned[0])}.as<Arrays>();
  };
  Traced traced = trace(flat, Argument{"trace", leaves}.as<Arrays>());
  return nb::make_tuple(std::move(traced), structure);
}

// Calls `work`, and returns its result with the extent, start, stop and step of each slice in it.
Typed<"tuple[Any, list[tuple[int, int | None, int | None, int]]]"> for_export(
    const Typed<"Callable[[], Any]">& work) {
  std::vector<WrittenSlice> notes;
  const auto restore = [outer = std::exchange(export_notes, &notes)](void*) {
    export_notes = outer;
  };
  const std::unique_ptr<void, decltype(restore)> scope(&notes, restore);
  const nb::object result = work();
  const auto bound = [](std::optional<int64_t> n) { return n ? nb::cast(*n) : nb::none(); };
  nb::list slices;
  for (const auto& [slice, extent] : notes)
    slices.append(nb::make_tuple(extent, bound(slice.start), bound(slice.stop), slice.step));
  return nb::make_tuple(result, slices);
}

Typed<"tuple[Variable, ...]"> to_tuple(const Variables& variables) {
  nb::list list;
  for (const Variable& variable : variables) list.append(variable);
  return nb::tuple(list);
}

}  // namespace

void bind_jit(nb::module_& m) {
  static const PyType_Slot slots[] = {
      {Py_tp_traverse, reinterpret_cast<void*>(&PythonPrograms::traverse)}, {}};
  const nb::arg x;
  nb::class_<PythonPrograms>(m, "ProgramCache", nb::is_final(), nb::type_slots(slots))
      .def(nb::init<>())
      .def("run", &PythonPrograms::run, x, x, x.none(), x)
      .def("explain", &PythonPrograms::explain, x, x, x.none());
  nb::class_<Traced>(m, "Traced", nb::is_final())
      .def("run",
           [](const Traced& self, const Object<Arrays>& leaves) {
             return to_python(self(Argument{"trace", leaves}.as<Arrays>()));
           })
      .def("legalise", &Traced::legalise)
      .def("text", [](const Traced& self) { return to_python(self.text()); })
      .def("graph", [](const Traced& self) { return to_python(self.graph().dump()); })
      .def("constants", [](const Traced& self) { return to_python(self.constants()); })
      .def("variables", [](const Traced& self) { return to_tuple(self.variables()); })
      .def("assigns", [](const Traced& self) { return to_python(self.assigns()); });
  m.def("trace_function", trace_flattened);
  m.def("pending_work", pending_work);
  m.def("for_export", for_export);
}

}  // namespace tindra::python
