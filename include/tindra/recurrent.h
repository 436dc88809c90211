/// Fused recurrent layers. Weights are laid out as Keras lays them out.
#pragma once

#include <functional>
#include <optional>

#include "tindra/array.h"

namespace tindra::nn {

/// A function of a gate, (batch, units). One that is not element-wise makes the layer a plain loop.
using GateFunction = std::function<Array(const Array&)>;

struct RecurrentWeights {
  Array kernel;            ///< (features, gates * units)
  Array recurrent_kernel;  ///< (units, gates * units)
  /// (4 * units) for an LSTM. (2, 3 * units) for a GRU: the input's bias, then the state's.
  std::optional<Array> bias{};
};

struct RecurrentOptions {
  /// Bool, (batch, steps). Where it is false the step is skipped and the state carried over.
  std::optional<Array> mask{};
  /// Each (batch, units): h and c for an LSTM, h for a GRU. Zeros if empty.
  Arrays initial_state{};
  /// Go from the last step to the first. The sequence comes out in the order it was computed.
  bool go_backwards = false;
  /// A masked step emits zeros. Otherwise it repeats the last output, or zeros before the first.
  bool zero_output_for_mask = false;
  GateFunction activation{};            ///< tanh if empty.
  GateFunction recurrent_activation{};  ///< sigmoid if empty.
  /// Integers, (batch), in place of a mask: row r has its first `lengths[r]` steps. A length
  /// outside [0, steps] is an IndexError.
  std::optional<Array> lengths{};
  /// The inputs, the mask and the sequence have the steps as their first axis.
  bool time_major = false;
};

/// Whatever of this is never used costs neither time nor memory.
struct RecurrentResult {
  Array output;    ///< (batch, units): the last step of `sequence`.
  Array sequence;  ///< (batch, steps, units)
  Arrays state;    ///< The final state, laid out as the initial one.
};

/// An LSTM over `inputs` of (batch, steps, features), with gates in the order i, f, c, o.
RecurrentResult lstm(const Array& inputs, const RecurrentWeights& weights,
                     const RecurrentOptions& options = {});

/// A GRU with gates in the order z, r, h, whose reset gate applies after the matrix product.
RecurrentResult gru(const Array& inputs, const RecurrentWeights& weights,
                    const RecurrentOptions& options = {});

}  // namespace tindra::nn
