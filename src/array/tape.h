// Derivatives of work that has been done already, where `grad` takes those of a function.
#pragma once

#include <optional>

#include "array/trace.h"
#include "array/watch.h"

namespace tindra {

// It stores no operations, since the graph has them. It keeps the graph from being freed, and gives
// what it watches nodes of their own. It starts and stops recording on one thread.
class Tape {
 public:
  // An array, or a variable with all the values that were read from it.
  struct Source {
    std::optional<Array> array;
    std::optional<Variable> variable;
  };

  Tape() { watch_.pause(); }
  ~Tape() { std::erase(recording(), this); }
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;

  // What is computed between a `stop` and the next `start` is constant to this tape.
  void start();
  void stop();

  // What to use in place of `x` from now on.
  Array watch(const Array& x);
  [[nodiscard]] bool has_read(const Variable& variable) const;

  // The cotangent of each source, or nothing if no target depends on it. A source may also be an
  // array that was computed from watched ones.
  std::vector<std::optional<Array>> gradient(const Arrays& targets, const Arrays& cotangents,
                                             const std::vector<Source>& sources) const;

  // `value`, as the tapes that this thread is recording see it when it is read from `variable`.
  static ir::Value read(const Variable& variable, ir::Value value);
  static bool is_recording() { return !recording().empty(); }

 private:
  struct Reads {
    Variable variable;
    ir::Values copies;  // One for each value that it has had.
    ir::Value latest;   // What the last is a copy of.
  };

  static std::vector<Tape*>& recording();  // The outermost is first.
  ir::Value watched_copy(const ir::Value& x);
  [[nodiscard]] bool was_recording(std::uint64_t serial) const;
  [[nodiscard]] ir::Values unrecorded(const ir::Values& targets) const;
  [[nodiscard]] ir::Value own_copy(ir::Value x) const;

  Watch watch_;
  const Trace* trace_ = nullptr;
  std::vector<std::uint64_t> switches_;  // The serials at which it started and stopped, in turn.
  ir::Values copies_;
  std::unordered_map<const detail::VariableState*, Reads> reads_;
};

}  // namespace tindra
