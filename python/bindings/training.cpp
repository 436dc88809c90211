// What the Keras backend's trainer shares with that of tindra::nn.
#include <nanobind/ndarray.h>

#include "bindings.h"
#include "core/checksum.h"
#include "nn/training/class_weights.h"
#include "nn/training/feed.h"

namespace tindra::python {
namespace {

template <class T>
using HostVector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

void bind_feed(nb::module_& m) {
  m.def("fits_on", nn::fits_on);
  nb::class_<nn::Cursor>(m, "Cursor")
      .def(nb::init<bool>())
      .def("take", [](nn::Cursor& self, const Object<Arrays>& arrays, int64_t count) {
        return to_python(self.take(Argument{"take", arrays}.as<Arrays>(), count));
      });
  nb::class_<nn::Feed>(m, "Feed", "A pass over arrays on the current device.", nb::is_final())
      .def(
          "__init__",
          [](nn::Feed* self, nn::Cursor& cursor, const Object<Arrays>& arrays, int64_t batch_size) {
            const nn::Rows rows(Argument{"Feed", arrays}.as<Arrays>(), current_device());
            new (self) nn::Feed(cursor, rows, 0, rows.count, batch_size);
          },
          nb::keep_alive<1, 2>())
      .def_prop_ro("steps", &nn::Feed::steps)
      .def("reorder",
           [](nn::Feed& self, const HostVector<std::int32_t>& order) {
             self.reorder({order.data(), order.data() + order.size()});
           })
      .def("next", [](nn::Feed& self, int64_t first, int64_t last) {
        const auto [count, batch_size] = self.next(first, last);
        return Typed<"tuple[int, int]">(nb::make_tuple(count, batch_size));
      });
}

// `bytes` are those of the targets, and every `width` of them name a class.
NumpyResult weigh_targets(const HostVector<std::uint8_t>& bytes, const Object<DType>& dtype,
                          int64_t width, const Typed<"dict[int, float]">& by_class) {
  constexpr Name kName = "class_weight";
  nn::ClassWeights table;
  for (const auto& [label, weight] : nb::cast<nb::dict>(by_class))
    table[Argument{kName, label}.as<int64_t>()] = Argument{kName, weight}.as<double>();
  const auto type = Argument{kName, dtype}.as<DType>();
  const std::vector<double> weights = nn::weights_of(
      nn::classes_of(bytes.data(), type, bytes.size() / itemsize(type), width), table);
  return numpy().attr("frombuffer")(nb::bytearray(weights.data(), weights.size() * sizeof(double)));
}

}  // namespace

void bind_training(nb::module_& m) {
  bind_feed(m);
  m.def("weigh_targets", weigh_targets);
  m.def("checksum", [](const HostVector<std::uint8_t>& x) {
    return checksum({reinterpret_cast<const char*>(x.data()), x.nbytes()});
  });
}

}  // namespace tindra::python
