// A log density, traced into the one graph that every way of running a chain starts from.
#pragma once

#include "array/constants.h"
#include "backends/cpu/bytecode.h"
#include "tindra/mcmc.h"

namespace tindra::mcmc {

struct Model {
  Parameters parameters;
  DType dtype;
  int64_t dimension = 0;
  int64_t values = 0;
  // From a position to its log density, that one's gradient, and the constrained values side by
  // side. Its constants are in the host's memory.
  WithConstants function;
  int placement = ir::kAnywhere;  // The device that its data or a scope pinned it to.
};

// The gradient is zero unless it `differentiates`.
Model trace_model(const LogDensity& log_density, const Parameters& parameters, DType dtype,
                  bool differentiates);

// Evaluates constants on the CPU, or copies them to it.
void bring_to_host(ir::Values& constants);

// The function for one thread of the CPU. The caller holds the engine's lock.
std::unique_ptr<cpu::Bytecode> compile_bytecode(const Model& model);

// The name of an element of a draw, such as "z[3]".
std::string value_name(const Model& model, int64_t element);

}  // namespace tindra::mcmc
