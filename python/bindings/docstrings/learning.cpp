// `tindra.random` and `tindra.nn`.
#include "table.h"

namespace tindra::python::docstrings {
namespace {

constexpr Text kKey = "key: A key or an integer seed. The same one always gives the same draws.";
constexpr Text kImages =
    "x: An array of `(batch, space..., channels)`, with one to three spatial axes.";
constexpr Text kWindow =
    "size: The extent of the window, as one number or one for each spatial axis.";
constexpr Text kStrides =
    "strides: The distance between windows, as one number or one for each spatial axis.";
constexpr Text kPoolStrides = "strides: The distance between windows. By default, their size.";
constexpr Text kPadding =
    "padding: \"valid\", \"same\", \"causal\", a number, or a number or a pair for each spatial "
    "axis. A negative number cuts the input.";
constexpr Text kDilation = "dilation: The distance between the taps of a window.";
constexpr Text kScores = "scores: The predictions. They come first, unlike in Keras.";
constexpr Text kFromLogits =
    "from_logits: Whether the scores are logits. If not, they are probabilities.";
constexpr Text kEpsilon = "epsilon: Probabilities are clipped to lie this far inside 0 and 1.";
constexpr Text kSteps = "inputs: An array of `(batch, steps, features)`.";
constexpr Text kMask =
    "mask: Bools of `(batch, steps)`. Where one is false, the step is skipped and the state is "
    "carried over.";
constexpr Text kBackwards =
    "go_backwards: Whether to go from the last step to the first. The sequence comes out in the "
    "order that it was computed in.";
constexpr Text kZeroOutput =
    "zero_output_for_mask: Whether a masked step gives zeros. Otherwise it repeats the last "
    "output, or gives zeros before the first.";
constexpr Text kActivation = "activation: A function of an array. By default, `tanh`.";
constexpr Text kGateActivation =
    "recurrent_activation: The function for the gates. By default, `sigmoid`.";
constexpr Text kLengths =
    "lengths: The number of steps in each row, in place of a mask. One outside [0, steps] is an "
    "`IndexError`.";
constexpr Text kTimeMajor =
    "time_major: Whether the inputs, the mask and the sequence have the steps as their first axis.";

}  // namespace

Table learning() {
  return {
      {"key", "The key that a seed stands for, as two uint32 words.", {"seed: An integer."}},
      {"split_key",
       "New keys, as an array of `(num, 2)`. They are independent of each other and of the draws "
       "from `key`.",
       {"key: A key or an integer seed.", "num: How many to make."}},
      {"uniform",
       "Floats that are spread evenly over a range.",
       {kKey, kShape, "minval: The lower bound, which is included.",
        "maxval: The upper bound, which is not.", kFloatType}},
      {"normal", "Draws of the standard normal distribution.", {kKey, kShape, kFloatType}},
      {"truncated_normal",
       "Draws of the standard normal distribution, given that they lie between two bounds.",
       {kKey, kShape, "lower: The lower bound.", "upper: The upper bound.", kFloatType}},
      {"randint",
       "Integers that are spread evenly over a range.",
       {kKey, kShape, "minval: The lower bound, which is included.",
        "maxval: The upper bound, which is not.", "dtype: An integer type. By default, int32."}},
      {"bernoulli",
       "Random bools.",
       {kKey, "shape: The shape of the result. By default, that of `p`.",
        "p: The chance of True."}},
      {"categorical",
       "Random classes, with the chances `softmax(logits)`. Logits that include NaN, or are all "
       "minus infinity, give -1.",
       {kKey, "logits: A logit for each class, along `axis`.",
        "shape: The shape of the result, which the other axes broadcast to. By default, their own.",
        "axis: The axis of the classes."}},
      {"dropout",
       "Zeroes elements at random, and scales up the rest to keep the mean.",
       {kKey, kX, "rate: The chance that an element is zeroed.",
        "noise_shape: The shape of the mask, which broadcasts to that of `x`."}},
      {"relu", "`maximum(x, 0)`. Its derivative at 0 is 0.", {kX}},
      {"relu6", "`x`, clipped to lie from 0 to 6. Its derivative at both ends is 0.", {kX}},
      {"leaky_relu",
       "`x` where that is positive, and `negative_slope * x` elsewhere.",
       {kX, "negative_slope: The slope below 0. Keras's default is 0.2 instead."}},
      {"elu",
       "`x` where that is positive, and `alpha * (exp(x) - 1)` elsewhere.",
       {kX, "alpha: The scale of the negative side."}},
      {"selu",
       "`elu`, with the alpha and the scale that preserve a mean of 0 and a variance of 1.",
       {kX}},
      {"gelu",
       "`x` times the standard normal distribution function of `x`.",
       {kX, "approximate: Whether to use the usual approximation by `tanh`."}},
      {"sigmoid", "`1 / (1 + exp(-x))`.", {kX}},
      {"log_sigmoid", "`log(sigmoid(x))`, which stays finite however negative `x` is.", {kX}},
      {"hard_sigmoid", "`relu6(x + 3) / 6`.", {kX}},
      {"silu", "`x * sigmoid(x)`, which is also called swish.", {kX}},
      {"hard_silu", "`x * hard_sigmoid(x)`.", {kX}},
      {"softplus", "`log(1 + exp(x))`, without overflow.", {kX}},
      {"softsign", "`x / (1 + abs(x))`.", {kX}},
      {"softmax",
       "`exp(x)`, scaled to a sum of 1, without overflow.",
       {"x: Logits.", "axis: The axis or axes that sum to 1, or None for all."}},
      {"log_softmax",
       "The logarithm of `softmax`, which stays finite where that underflows.",
       {"x: Logits.", "axis: The axis or axes of the classes, or None for all."}},
      {"embedding",
       "Looks up rows of a table.",
       {"table: A row for each id.",
        "ids: Integers. One that is negative or too large is an `IndexError`."}},
      {"one_hot",
       "Adds an axis that has a one at each index, and zeros elsewhere.",
       {"indices: Integers. One that is out of range, such as -1, gives only zeros.",
        "num_classes: The extent of the new axis.", "axis: Its place in the result.", kFloatType}},
      {"binary_cross_entropy",
       "The cross-entropy of each element. Nothing is averaged.",
       {kScores, "targets: Numbers from 0 to 1, in the shape of `scores`.", kFromLogits, kEpsilon}},
      {"categorical_cross_entropy",
       "The cross-entropy of each distribution along an axis. Probabilities are first scaled to a "
       "sum of 1.",
       {kScores, "targets: The true distributions, in the shape of `scores`.",
        "axis: The axis of the classes.", kFromLogits, kEpsilon}},
      {"sparse_categorical_cross_entropy",
       "`categorical_cross_entropy` for labels that are integers.",
       {kScores,
        "labels: The true classes, in the shape of `scores` without `axis`. One that is out of "
        "range is an `IndexError`.",
        "axis: The axis of the classes.", kFromLogits, kEpsilon}},
      {"lstm",
       "A fused LSTM, with weights laid out as in Keras and gates in the order i, f, c, o. It "
       "returns `(output, sequence, (h, c))`: the last output, the outputs of all steps, and the "
       "final state. Whichever of those goes unused costs nothing.",
       {kSteps, "kernel: The weights of the inputs, as `(features, 4 * units)`.",
        "recurrent_kernel: The weights of the state, as `(units, 4 * units)`.",
        "bias: A vector of `4 * units`, or None.", kMask,
        "initial_state: `(h, c)`, each of `(batch, units)`. By default, zeros.", kBackwards,
        kZeroOutput, kActivation, kGateActivation, kLengths, kTimeMajor}},
      {"gru",
       "A fused GRU, as Keras's with `reset_after=True`, with gates in the order z, r, h. It "
       "returns `(output, sequence, (h,))`: the last output, the outputs of all steps, and the "
       "final state.",
       {kSteps, "kernel: The weights of the inputs, as `(features, 3 * units)`.",
        "recurrent_kernel: The weights of the state, as `(units, 3 * units)`.",
        "bias: `(2, 3 * units)`, with a row for the inputs and one for the state, or None.", kMask,
        "initial_state: `(h,)`, of `(batch, units)`. By default, zeros.", kBackwards, kZeroOutput,
        kActivation, kGateActivation, kLengths, kTimeMajor}},
      {"conv",
       "A convolution, whose kernel is not flipped. The kernel's extents give the number of "
       "groups, and a kernel with one channel is depthwise.",
       {kImages, "kernel: An array of `(taps..., channels / groups, filters)`.", kStrides, kPadding,
        kDilation}},
      {"conv_transpose",
       "The gradient of `conv` for its input. The options are those of that convolution.",
       {"x: An array in the shape of its result, with a channel for each filter.",
        "kernel: Its kernel.", "space: The spatial extents of its input, which this result gets.",
        kStrides, kPadding, kDilation,
        "groups: Its number of groups. The result has this many times the kernel's channels."}},
      {"max_pool",
       "The largest element of each window. The gradient goes to the first that equals it.",
       {kImages, kWindow, kPoolStrides, kPadding, kDilation}},
      {"average_pool",
       "The mean of each window, in which padding does not count.",
       {kImages, kWindow, kPoolStrides, kPadding, kDilation}},
      {"windows",
       "The sliding windows themselves, as `(batch, places..., taps..., channels)`, padded with "
       "zeros.",
       {kImages, kWindow, kStrides, kPadding, kDilation}},
      {"moments",
       "`(mean, variance)`, in which the axes are kept with an extent of 1. The variance takes a "
       "second pass, so a large mean costs no precision. 16-bit floats give float32.",
       {kX, "axis: The axis or axes to reduce, or None for all."}},
      {"normalize",
       "`(x - mean) / sqrt(variance + epsilon) * scale + offset`, in the type of `x`. With "
       "`moments`, it is batch or layer normalisation.",
       {"x: An array, which the others broadcast to.", "mean: What is subtracted.",
        "variance: The square of what is divided by.", "scale: A factor, or None.",
        "offset: A term, or None.", "epsilon: It keeps the divisor away from zero."}},
      {"attention",
       "Scaled dot-product attention. Its memory grows only linearly with the steps, in the "
       "gradient too.",
       {"query: An array of `(batch, queries, heads, width)`.",
        "key: An array of `(batch, keys, heads, width)`. It may have fewer heads, each of which "
        "then serves several of the query's.",
        "value: An array with the first three axes of `key`.",
        "bias: It is added to the scores, and broadcasts to `(batch, heads, queries, keys)`.",
        "mask: Whether each query sees each key, likewise. A query that sees none weighs them all "
        "alike.",
        "scale: The factor of the products. By default, `1 / sqrt(width)`.",
        "is_causal: Whether query i sees only the keys up to i.",
        "dropout: The share of the weights to drop.", "seed: The random key for the dropout."}},
  };
}

}  // namespace tindra::python::docstrings
