// What the user said of where and how chains begin, checked and in the chains' own terms.
#pragma once

#include "mcmc/chain/chain.h"
#include "mcmc/model.h"

namespace tindra::mcmc {

// Whether the mass is named as dense, or is not named and a matrix is given for it.
bool asks_for_matrix(const Model& model, const Options& options);

class Starts {
 public:
  Starts(const Model& model, const Options& options);

  [[nodiscard]] chain::Tuning of(int64_t number) const;

 private:
  void add_initial(const std::string& name, const Constraint& constraint, const Array& value,
                   int64_t first);
  void add_inverse_mass(const Array& given, bool is_dense);

  int64_t chains_, dimension_;
  // Each list has one entry for all chains, or one for each.
  std::vector<std::vector<double>> positions_, scales_;
  std::vector<double> step_sizes_;
};

}  // namespace tindra::mcmc
