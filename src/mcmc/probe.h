// The model at single positions, on the host, for finding out what went wrong.
#pragma once

#include <algorithm>
#include <cmath>

#include "mcmc/model.h"

namespace tindra::mcmc {

// Element `i` of some floats of `dtype`.
inline double float_at(const char* floats, DType dtype, int64_t i) {
  return dtype == DType::Float32 ? reinterpret_cast<const float*>(floats)[i]
                                 : reinterpret_cast<const double*>(floats)[i];
}

// Its user holds the engine's lock.
class Probe {
 public:
  explicit Probe(const Model& model) : dtype_(model.dtype), code_(compile_bytecode(model)) {}

  // Returns the log density.
  double move_to(const std::vector<double>& position) {
    if (dtype_ == DType::Float32) {
      std::ranges::copy(position, reinterpret_cast<float*>(code_->argument(0)));
    } else {
      std::ranges::copy(position, reinterpret_cast<double*>(code_->argument(0)));
    }
    code_->run();
    return float_at(code_->result(0), dtype_, 0);
  }

  [[nodiscard]] double gradient(int64_t i) const { return float_at(code_->result(1), dtype_, i); }
  [[nodiscard]] double value(int64_t i) const { return float_at(code_->result(2), dtype_, i); }

 private:
  DType dtype_;
  std::unique_ptr<cpu::Bytecode> code_;
};

}  // namespace tindra::mcmc
