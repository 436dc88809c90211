#include <deque>

#include "array/access.h"
#include "array/contexts.h"
#include "bindings.h"

namespace tindra::python {
namespace {

// What `with tindra.device(...)` enters. It holds no state, so it can be nested and shared.
struct ScopeObject {
  Device device;
};

std::deque<DeviceScope>& open_scopes() {
  thread_local std::deque<DeviceScope> scopes;
  return scopes;
}

nb::str device_name(const Device& device) { return to_python(device.name()); }

// It lists the class's properties, so that it cannot leave out a field.
nb::str represent_statistics(nb::handle self) {
  const nb::handle property(reinterpret_cast<PyObject*>(&PyProperty_Type));
  nb::list fields;
  for (const nb::handle name : self.type().attr("__dict__")) {
    if (self.type().attr(name).type().is(property))
      fields.append(nb::str("{}={}").format(name, self.attr(name)));
  }
  return nb::str("DeviceStatistics({})").format(nb::str(", ").attr("join")(fields));
}

}  // namespace

template <>
Device Argument::convert() const {
  if (nb::isinstance<Device>(object)) return nb::cast<Device>(object);
  if (!PyUnicode_Check(object.ptr())) refuse("a device or the name of one");
  return Device(as<std::string>());
}

void bind_devices(nb::module_& m) {
  nb::class_<DeviceStatistics>(m, "DeviceStatistics",
                               "What a device has done since the process started.", nb::is_final())
      .def_ro("programs_compiled", &DeviceStatistics::programs_compiled,
              "The graphs that were turned into programs.")
      .def_ro("kernels_compiled", &DeviceStatistics::kernels_compiled,
              "The GPU kernels that were compiled because no cache had them.")
      .def_ro("launches", &DeviceStatistics::launches,
              "The kernels that were started, replayed ones included.")
      .def_ro("allocations", &DeviceStatistics::allocations,
              "The requests for memory that reached the driver.")
      .def_ro("waits", &DeviceStatistics::waits,
              "The times that the host waited for all queued work to end.")
      .def_ro("bytes_reserved", &DeviceStatistics::bytes_reserved,
              "The memory that is held now, in use or kept for reuse.")
      .def_ro("peak_bytes_in_use", &DeviceStatistics::peak_bytes_in_use,
              "The most memory that was in use at once.")
      .def_ro("peak_bytes_reserved", &DeviceStatistics::peak_bytes_reserved,
              "The most memory that was held at once.")
      .def("__repr__", represent_statistics)
      .attr("__module__") = "tindra";

  nb::class_<Device>(
      m, "Device",
      "The CPU or a GPU. Opening one that is absent raises `DeviceError`.\n\n"
      "Args:\n"
      "    name: \"cpu\", or one of \"cuda\", \"hip\", \"opencl\" and \"gpu\", to which a number\n"
      "        may be added, as in \"cuda:1\".",
      nb::is_final())
      .def(nb::init<const char*>(), "name"_a)
      .def_prop_ro("name", device_name, "The name that opens it, such as \"cuda:0\".")
      .def_prop_ro(
          "description", [](const Device& self) { return to_python(self.description()); },
          "The hardware, in words.")
      .def_prop_ro("memory", &Device::memory, "The bytes that Tindra may use on it.")
      .def("statistics", &Device::statistics,
           "Counts of what it has done since the process started.")
      .def("synchronize", &Device::synchronize,
           "Waits for all queued work, and raises any `IndexError` that it met.")
      .def("throttle", &Device::throttle,
           "Waits only for the work that was queued before the previous call.\n\n"
           "A loop that calls it keeps the device busy, yet never runs far ahead of it.")
      .def("__str__", device_name)
      .def("__repr__",
           [](const Device& self) { return to_python(cat("Device('", self.name(), "')")); })
      .def(
          "__eq__", [](const Device& a, const Device& b) { return a == b; }, nb::is_operator(),
          nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", [](const Device& self) { return nb::hash(device_name(self)); })
      .def("__reduce__",
           [](const Device& self) {
             return nb::make_tuple(nb::type<Device>(), nb::make_tuple(device_name(self)));
           })
      .attr("__module__") = "tindra";

  nb::class_<ScopeObject>(m, "DeviceScope", nb::is_final())
      .def("__enter__",
           [](const ScopeObject& self) {
             open_scopes().emplace_back(self.device);
             return self.device;
           })
      .def("__exit__", [](const ScopeObject&, const nb::args&) {
        if (open_scopes().empty()) fail("device: this thread left a scope that it did not enter");
        open_scopes().pop_back();
      });

  m.def(
      "device",
      [](const Object<Device>& device) {
        return ScopeObject{Argument{"device", device}.as<Device>()};
      },
      "device"_a, docstring("device").c_str());
  m.def("current_device", current_device,
        "The device of the innermost `device` scope, or else the default one.");
  m.def("has_float64", [](const Object<Device>& device) {
    const int id = tindra::detail::Access::id(Argument{"dtypes", device}.as<Device>());
    return context_of(id).device().properties().has_float64;
  });
  m.def(
      "devices", []() -> Typed<"list[Device]"> {
        nb::list devices;
        for (const std::string& name : device_names()) devices.append(Device(name));
        return devices;
      },
      "All the devices that can be opened. It loads every driver.");
}

}  // namespace tindra::python
