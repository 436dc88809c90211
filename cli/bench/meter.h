// The measurements that every workload takes in the same way.
#pragma once

#include <optional>

#include "bench/report.h"
#include "core/function_ref.h"
#include "tindra/device.h"

namespace tindra::cli::bench {

// Seconds on a steady clock.
double now();

class Meter {
 public:
  // Ends the process's phase, and spends the driver's on opening the device, which it makes
  // current. With no name it takes the default one.
  explicit Meter(const std::optional<std::string>& device_name);

  [[nodiscard]] const Device& device() const { return device_; }

  // Waits for the device. The time since the last phase goes to this one, less what was spent
  // compiling: as the runtime counts it, unless `compile_seconds` is given. Returns its share.
  double end_phase(Phase phase, std::optional<double> compile_seconds = {});
  void add_stretch(std::int64_t steps, double seconds);

  // Ends the timed part, then profiles `work`, which returns how many steps it took. Kernels
  // with fewer than `least_calls` are left out.
  Report finish(const std::string& workload, const Json& settings, const Json& results,
                FunctionRef<std::int64_t()> work, std::int64_t least_calls = 1);

 private:
  Run run_;
  double mark_, compile_mark_ = 0;
  Device device_;
  DeviceScope scope_;
};

// Each fresh process gives one sample of start-up. This runs the command `count` times in turn with
// `words`, which must make it print a report.
Report measure_in_processes(std::vector<std::string> words, std::int64_t count);

}  // namespace tindra::cli::bench
