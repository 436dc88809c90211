/// Derivatives, compilation, batching, loops and branches.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tindra/array.h"
#include "tindra/variable.h"

namespace tindra {

using Function = std::function<Arrays(const Arrays&)>;

/// What a function returned, and the gradient of its first result.
struct Differentiated {
  Arrays values;
  Arrays gradients;  ///< One for each argument or variable; zeros where it had no effect.
};

/// Calls `f`, whose first result is a floating-point scalar, and differentiates that result with
/// respect to each of `arguments`, which are floating-point. Calls nest.
Differentiated value_and_grad(const Function& f, const Arrays& arguments);

/// The same, with respect to the values that `variables` hold at the call.
Differentiated value_and_grad(const std::function<Arrays()>& f, const Variables& variables);

/// Calls `f`, and pulls one cotangent for each of its results back to `arguments`.
Differentiated vjp(const Function& f, const Arrays& arguments, const Arrays& cotangents);

/// What a function returned, and how each result changes along some direction.
struct Linearised {
  Arrays values;
  Arrays tangents;  ///< Zeros for a result that is not floating-point.
};

/// Calls `f`, and pushes one tangent for each of `arguments` forward to its results.
Linearised jvp(const Function& f, const Arrays& arguments, const Arrays& tangents);

/// The function from `f`'s arguments to the gradient of its first result.
Function grad(Function f);

/// `x`, as a constant to every derivative.
Array stop_gradient(const Array& x);

/// From a function's arguments, and a cotangent for each of its results, to a cotangent for each
/// argument. Those of arguments that are not floating-point are ignored.
using PullBack = std::function<Arrays(const Arrays& arguments, const Arrays& cotangents)>;

/// `f`, with `rule` as its derivative. Work that the two share is done once. Arrays that `f`
/// captures are differentiated as usual. Both are traced at each call, and may assign no variable.
/// The rule may call the function itself, which then has derivatives up to the third.
Function custom_vjp(Function f, PullBack rule);

/// For each argument or result, the axis of its instances, or none if they all share it. A single
/// entry stands for all.
using MappedAxes = std::vector<std::optional<std::int64_t>>;

/// The function that applies `f` to every instance of its arguments at once. `f` is traced once a
/// call, and may assign no variable. What depends on no mapped argument is computed once.
Function vmap(Function f, MappedAxes in_axes = {0}, MappedAxes out_axes = {0});

/// A function that is traced and compiled once for each device, default float and set of argument
/// shapes and types. It keeps the programs of the 512 most recent sets. Copies share them.
class Compiled {
 public:
  explicit Compiled(Function f);

  /// Queues one run. Inside another transform, the function becomes a part of that one's graph.
  Arrays operator()(const Arrays& arguments) const;

  /// Queues `count` runs, at least one, and returns the results of the last. Runs differ only
  /// through the variables that the function assigns.
  [[nodiscard]] Arrays repeat(const Arrays& arguments, std::int64_t count) const;

  /// The kernels of the program for these arguments, the implementation chosen for each big
  /// operation and why others were not, and the memory it needs. Nothing is run.
  [[nodiscard]] std::string explain(const Arrays& arguments) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Compiles `f`. Arrays that it captures are constants; variables are not.
Compiled jit(Function f);

/// The state of a loop and what it emits: for one iteration, or stacked along a new first axis for
/// all.
struct Scanned {
  Arrays carry;
  Arrays outputs;
};

struct ScanOptions {
  std::optional<std::int64_t> length{};  ///< Needed when there are no inputs.
  bool reverse = false;                  ///< Go from last to first. Output i still matches input i.
  /// Run matrix products of the carry and element-wise work as fused recurrences, which stack the
  /// rest of the body over all iterations. Without it the loop runs as it is written.
  bool fuse = true;
};

/// Loops over the first axis of `inputs`. `body` is traced once, and must return a carry of the
/// shapes and types of `initial`.
Scanned scan(const std::function<Scanned(const Arrays& carry, const Arrays& inputs)>& body,
             const Arrays& initial, const Arrays& inputs, const ScanOptions& options = {});

/// Replaces `initial` by `body` of it for as long as `condition`, a scalar bool, holds. The host
/// waits for the loop to end, and there is no reverse-mode derivative. With
/// `max_steps` it is instead a `scan` of that many iterations, which ends there whatever the
/// condition, and which has every derivative.
Arrays while_loop(const std::function<Array(const Arrays&)>& condition, const Function& body,
                  const Arrays& initial, std::optional<std::int64_t> max_steps = {});

/// The results of `if_true` or `if_false`, by a scalar bool, without waiting for the device.
/// Both are traced, and both may be computed. The one not taken assigns no variable, raises no
/// IndexError and adds nothing, not even NaN, to a gradient.
Arrays cond(const Array& predicate, const std::function<Arrays()>& if_true,
            const std::function<Arrays()>& if_false);

/// The shape and the type of an array to come.
struct ArrayType {
  Shape shape;
  DType dtype = DType::Float32;
};

/// The row-major elements of an array, in host memory.
using Bytes = std::vector<std::byte>;

/// Has `f` compute arrays of the types `results` on the host, each time that they are needed, from
/// the elements of `arguments`. A program waits for its device there, and is never replayed as a
/// graph. `f` is given results of the right sizes to fill in, and must not use arrays itself. If it
/// throws, the program assigns no variable. The results have no derivative.
Arrays callback(
    std::function<void(const std::vector<Bytes>& arguments, std::vector<Bytes>& results)> f,
    const Arrays& arguments, const std::vector<ArrayType>& results);

}  // namespace tindra
