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

}  // namespace

template <>
Device Argument::convert() const {
  if (nb::isinstance<Device>(object)) return nb::cast<Device>(object);
  if (!PyUnicode_Check(object.ptr())) refuse("a device or the name of one");
  return Device(as<std::string>());
}

void bind_devices(nb::module_& m) {
  nb::class_<DeviceStatistics>(m, "DeviceStatistics", nb::is_final())
      .def_ro("programs_compiled", &DeviceStatistics::programs_compiled)
      .def_ro("kernels_compiled", &DeviceStatistics::kernels_compiled)
      .def_ro("launches", &DeviceStatistics::launches)
      .def_ro("allocations", &DeviceStatistics::allocations)
      .def_ro("waits", &DeviceStatistics::waits)
      .def_ro("bytes_reserved", &DeviceStatistics::bytes_reserved)
      .def_ro("peak_bytes_in_use", &DeviceStatistics::peak_bytes_in_use)
      .def_ro("peak_bytes_reserved", &DeviceStatistics::peak_bytes_reserved)
      .attr("__module__") = "tindra";

  nb::class_<Device>(m, "Device", nb::is_final())
      .def(nb::init<const char*>())
      .def_prop_ro("name", device_name)
      .def_prop_ro("description", [](const Device& self) { return to_python(self.description()); })
      .def_prop_ro("memory", &Device::memory)
      .def("statistics", &Device::statistics)
      .def("synchronize", &Device::synchronize)
      .def("throttle", &Device::throttle)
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

  m.def("device", [](const Object<Device>& device) {
    return ScopeObject{Argument{"device", device}.as<Device>()};
  });
  m.def("current_device", current_device);
  m.def("has_float64", [](const Object<Device>& device) {
    const int id = tindra::detail::Access::id(Argument{"dtypes", device}.as<Device>());
    return context_of(id).device().properties().has_float64;
  });
  m.def(
      "devices", []() -> Typed<"list[Device]"> {
        nb::list devices;
        for (const std::string& name : device_names()) devices.append(Device(name));
        return devices;
      });
}

}  // namespace tindra::python
