#include "device/device.h"

#include "tindra/error.h"

namespace tindra::backend {

int64_t Device::prepare_program(FunctionRef<void()> make) {
  for (;;) {
    const std::size_t before = disabled.size();
    try {
      const int64_t compiled =
          prepare_checked ? prepare_checked(make) : (make(), finish_preparing());
      if (disabled.size() == before) return compiled;
    } catch (const DeviceError&) {
      if (disabled.size() == before) throw;  // Otherwise there is another way now.
    }
  }
}

}  // namespace tindra::backend
