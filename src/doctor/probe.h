// Testing a device: small computations whose results are compared with the CPU's in float64.
#pragma once

#include <functional>

#include "runtime/trial.h"

namespace tindra::health {

struct Probe {
  std::string operation;  // Such as "exp".
  runtime::HostValues inputs;
  // It is called once with the inputs' own types, and once with float64 for the floats.
  std::function<ir::Values(const ir::Values&)> function;
  // An element may be off by `units` of its type's epsilon, times its own magnitude plus `floor`,
  // plus `spread` times the root mean square of its array.
  double units = 0, floor = 0, spread = 0;
  // If false, the CPU keeps the inputs' types, on which the meaning depends.
  bool widens = true;
  // The operation whose implementation is to blame, if there is another way of doing it.
  std::optional<ir::Op> replaceable;
};
using Probes = std::vector<Probe>;

struct Failure {
  std::string operation;       // Empty if it could not run, for the reason in `detail`.
  std::string implementation;  // Empty unless it is replaceable.
  std::string inputs;          // Their types and shapes.
  std::string detail;          // Which element is wrong, and by how much.

  // All of that, as a sentence.
  [[nodiscard]] std::string text() const;
};

// What a failure of a recording's replay has for its implementation.
constexpr const char* kReplay = "graph replay";

// Runs them as one program, and if that is right, as a recording too. Failures are in their order.
std::vector<Failure> run_probes(const Probes& probes, backend::Device& device);

// Has the next `finish_preparing` compile what `run_probes` will need.
void request_kernels(const Probes& probes, backend::Device& device);

// Whether an implementation does not refuse a probe's replaceable operation.
bool takes_probe(const backend::Implementation& implementation, const Probe& probe);

// The implementation that `device` would take for a probe's replaceable operation, or null.
const backend::Implementation* implementation_for(const Probe& probe,
                                                  const backend::Device& device);

}  // namespace tindra::health
