// Telling the user how far a run has come.
#pragma once

#include "mcmc/chains.h"

namespace tindra::mcmc {

class Reporter {
 public:
  explicit Reporter(const Reporting& reporting);
  // Ends the bar's line.
  ~Reporter();
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;

  // Does nothing if the last report is recent, unless the run is over. Returns whether to go on.
  bool report(const Chains& chains, double seconds);

 private:
  const Reporting& reporting_;
  bool draws_bar_;
  bool has_drawn_ = false;
  double last_ = 0;
};

}  // namespace tindra::mcmc
