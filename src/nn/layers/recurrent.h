// What recurrent layers and their cells share.
#pragma once

#include "nn/layers/builtin.h"

namespace tindra::nn {

// A cell is one of these too, so that RNN runs it over a whole sequence at once.
class Sequencing : public Builtin {
 public:
  Tensors call(const Tensors& inputs, Pass& pass) final;
  // The options have no activations.
  virtual RecurrentResult run(const Array& sequences, RecurrentOptions options, Pass& pass) = 0;

  [[nodiscard]] bool is_cell() const { return is_cell_; }
  [[nodiscard]] const Shape& state_widths() const { return state_widths_; }

 protected:
  explicit Sequencing(Settings& settings);
  // For the constructor of a derived class.
  void declare_states(const Shape& widths);

 private:
  // The variables that a call on `x` starts from and updates.
  [[nodiscard]] Variables carried(const Array& x) const;

  bool is_cell_;
  bool return_sequences_ = false, return_state_ = false, is_stateful_ = false;
  RecurrentOptions options_;
  Shape state_widths_;
};

// Whether it is an LSTM, a GRU, a SimpleRNN or an RNN.
bool is_recurrent(const Layer& layer);

Layer make_stack(Settings& settings, const std::vector<Layer>& cells);
Layer make_rnn(Settings& settings, const Layer& cell);

}  // namespace tindra::nn
