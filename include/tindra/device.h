/// Where arrays are computed.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tindra {

namespace detail {
struct Access;
}

/// What a device has done since the process started.
struct DeviceStatistics {
  std::int64_t programs_compiled = 0;  ///< Graphs turned into programs.
  std::int64_t kernels_compiled = 0;   ///< GPU kernels built from source, not found in a cache.
  std::int64_t launches = 0;           ///< Kernels started, replayed ones included.
  std::int64_t allocations = 0;        ///< Requests for memory that reached the driver.
  std::int64_t waits = 0;              ///< Times the host waited for all queued work to end.
  std::int64_t bytes_reserved = 0;     ///< Memory held now, in use or cached.
  std::int64_t peak_bytes_reserved = 0;
  std::int64_t peak_bytes_in_use = 0;  ///< Without the free blocks that are kept for reuse.
};

/// A handle to a CPU or a GPU. It is cheap to copy.
class Device {
 public:
  /// Opens "cpu", "cuda[:N]", "hip[:N]", "opencl[:N]" or "gpu[:N]", the last meaning the back end
  /// that serves this machine best. Throws DeviceError, saying what is missing, if it is absent.
  explicit Device(std::string_view name);

  /// The name that opens this device, such as "cuda:0".
  [[nodiscard]] std::string name() const;
  /// The hardware, in words.
  [[nodiscard]] std::string description() const;
  /// The bytes that Tindra may use on it.
  [[nodiscard]] std::int64_t memory() const;
  [[nodiscard]] DeviceStatistics statistics() const;

  /// Waits for all queued work, and throws the IndexError that it met, if any.
  void synchronize() const;
  /// Waits only for the work queued before the previous call. A loop that calls this between
  /// batches of work keeps the device busy, yet never runs far ahead of it.
  void throttle() const;

  bool operator==(const Device&) const = default;

 private:
  friend struct detail::Access;
  Device() = default;
  int id_ = 0;
};

/// The device of the innermost DeviceScope, else the default: the one that TINDRA_DEVICE names,
/// else the best GPU, else the CPU. The default is named on stderr when it is first chosen.
Device current_device();

/// The names of all devices that can be opened. It loads every driver.
std::vector<std::string> device_names();

/// While one lives, operations that this thread builds are computed on its device.
class DeviceScope {
 public:
  explicit DeviceScope(Device device);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  int outer_;
};

}  // namespace tindra
