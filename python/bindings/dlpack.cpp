#include "tindra/dlpack.h"

#include "bindings.h"

namespace tindra::python {
namespace {

// A consumer renames the capsule when it takes over the tensor.
template <class Managed>
struct Capsule {
  static constexpr bool kVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
  static constexpr const char* kFresh = kVersioned ? "dltensor_versioned" : "dltensor";
  static constexpr const char* kUsed = kVersioned ? "used_dltensor_versioned" : "used_dltensor";

  static bool is_fresh(nb::handle object) { return PyCapsule_IsValid(object.ptr(), kFresh) != 0; }

  static Managed* take(nb::handle capsule) {
    void* tensor = PyCapsule_GetPointer(capsule.ptr(), kFresh);
    PyCapsule_SetName(capsule.ptr(), kUsed);
    return static_cast<Managed*>(tensor);
  }

  static nb::object wrap(Managed* tensor) {
    PyObject* capsule = PyCapsule_New(tensor, kFresh, [](PyObject* self) {
      if (is_fresh(self)) release_dlpack(take(self));
    });
    if (capsule != nullptr) return nb::steal(capsule);
    release_dlpack(tensor);
    throw nb::python_error();
  }
};

using Versioned = Capsule<DLManagedTensorVersioned>;
using Legacy = Capsule<DLManagedTensor>;

// The protocol's exception for what cannot be exchanged is BufferError.
template <class F>
nb::object exchange(const F& work) {
  try {
    return work();
  } catch (const UnsupportedError& error) {
    throw nb::buffer_error(error.what());
  }
}

std::optional<DLPackDevice> to_pair(const Argument& argument) {
  const auto numbers = argument.as<std::optional<Integers>>();
  if (!numbers) return std::nullopt;
  if (numbers->size() != 2) argument.refuse("a pair of integers");
  return DLPackDevice{static_cast<int>(numbers->front()), static_cast<int>(numbers->back())};
}

// An export waits for the device, which suits whatever stream the consumer names.
AnyResult export_array(const Array& self, std::optional<int64_t> stream,
                       const std::optional<Integers>& max_version,
                       const Given<"tuple[int, int]">& dl_device, std::optional<bool> copy) {
  return exchange([&] {
    const std::optional<DLPackDevice> asked = to_pair(dl_device);
    const bool moves = asked && asked != to_dlpack_device(self.device());
    const Device device = moves ? from_dlpack_device(*asked) : self.device();
    if (stream && (!device.name().starts_with("cuda") || *stream == 0 || *stream < -1)) {
      fail("__dlpack__: received stream=", *stream, " for ", device.name(),
           ", expected None or, on CUDA, -1 or a positive number");
    }
    const bool versioned = max_version && !max_version->empty() && max_version->front() >= 1;
    if (copy == false && (moves || !versioned)) {
      fail<UnsupportedError>("__dlpack__: received copy=False, but ",
                             moves ? "another device needs a copy"
                                   : "only max_version=(1, 0) can mark shared memory read-only");
    }
    outside_gradients("DLPack", self);
    const Array x = moves ? self.to(device) : self;
    return versioned ? Versioned::wrap(to_dlpack(x, moves || copy == true))
                     : Legacy::wrap(to_legacy_dlpack(x));
  });
}

nb::object ask_for_capsule(const Argument& x, std::optional<Device> device) {
  if (!nb::hasattr(x.object, "__dlpack__")) {
    throw nb::attribute_error(cat("from_dlpack: received ", class_name_of(x.object),
                                  ", expected an object with __dlpack__")
                                  .c_str());
  }
  const nb::object ask = x.object.attr("__dlpack__");
  nb::dict options;
  options["max_version"] = nb::make_tuple(1, 0);
  // The producer can reach the CPU from devices that Tindra does not know.
  if (device && device->name() == "cpu") options["dl_device"] = nb::make_tuple(1, 0);
  try {
    return ask(**options);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return ask();
}

ArrayResult import_array(const Given<"object">& x, std::optional<Device> device,
                         std::optional<bool> copy) {
  return exchange([&] {
    const auto placed = [&](const Array& array) {
      return to_python(device ? array.to(*device) : array);
    };
    const Array* own = nb::isinstance<Array>(x.object) ? nb::inst_ptr<Array>(x.object) : nullptr;
    if (copy == false && (own == nullptr || (device && device != own->device()))) {
      fail<UnsupportedError>(
          "from_dlpack: received copy=False, expected a Tindra array on the right device; other "
          "memory may change, and an array never does");
    }
    if (own != nullptr) return placed(*own);
    const nb::object capsule =
        PyCapsule_CheckExact(x.object.ptr()) ? nb::borrow(x.object) : ask_for_capsule(x, device);
    if (Versioned::is_fresh(capsule)) return placed(from_dlpack(Versioned::take(capsule)));
    if (Legacy::is_fresh(capsule)) return placed(from_dlpack(Legacy::take(capsule)));
    fail("from_dlpack: received ", nb::repr(capsule).c_str(),
         ", expected an unused DLPack capsule");
  });
}

}  // namespace

void bind_dlpack(nb::module_& m, nb::class_<Array>& type) {
  const auto copy = "copy"_a = nb::none();
  define(type, "__dlpack__", export_array, nb::kw_only(), "stream"_a = nb::none(),
         "max_version"_a = nb::none(), "dl_device"_a = nb::none(), copy);
  type.def(
      "__dlpack_device__", [](const Array& self) -> Typed<"tuple[int, int]"> {
        const DLPackDevice device = to_dlpack_device(self.device());
        return nb::make_tuple(device.type, device.id);
      });
  define(m, "from_dlpack", import_array, "x"_a, nb::kw_only(), "device"_a = nb::none(), copy);
}

}  // namespace tindra::python
