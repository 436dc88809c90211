// Running a graph on a bare device, from and to the host, for checks. It leaves no mark on the
// device's statistics, its allocator or the profile.
#pragma once

#include <string>
#include <string_view>

#include "runtime/executable.h"

namespace tindra::runtime {

struct HostValue {
  // `values` are converted as by a C++ cast.
  static HostValue from(ir::Type type, const std::vector<double>& values);

  [[nodiscard]] double at(int64_t position) const;
  // The same for people, with all digits of an integer.
  [[nodiscard]] std::string text_at(int64_t position) const;

  ir::Type type;
  std::string bytes;
};
using HostValues = std::vector<HostValue>;

// Such as (2, 0, 5), for a position in row-major order.
Shape index_at(int64_t position, const Shape& shape);

class Trial {
 public:
  Trial(const ir::Graph& graph, backend::Device& device);

  Executable& executable() { return executable_; }

  // With `replayed`, the results are those of a recording, or none if the device makes none.
  HostValues run(const std::vector<const HostValue*>& arguments, bool replayed = false);
  HostValues run(const HostValues& arguments, bool replayed = false);

 private:
  backend::Device& device_;
  std::vector<ir::Type> result_types_;
  Executable executable_;
};

}  // namespace tindra::runtime
