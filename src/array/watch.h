// The values that derivatives are being taken with respect to.
#pragma once

#include <optional>

#include "array/history.h"

namespace tindra {

// While one lives, nodes made since keep their inputs when they are evaluated, because a derivative
// may go through them.
class Watch {
 public:
  Watch();
  ~Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  // A node of its own for `x`, so that other uses of `x` are constants to this derivative.
  ir::Value add(const ir::Value& x);
  [[nodiscard]] const ir::Values& values() const { return values_; }

  // A paused one keeps the nodes made so far, and has no other effect.
  void pause();
  void resume();

  // Whether one lives on this thread, and is not paused.
  static bool is_active();
  // Whether a derivative that any thread is taking may go through `node`.
  static bool may_pass_through(const ir::Node& node);
  // Whether one that is being taken does.
  static bool passes_through(const ir::Value& node);

 private:
  std::uint64_t start_ = ir::next_serial();
  std::uint64_t end_ = UINT64_MAX;
  std::optional<QuietGrowth> growth_;  // Empty while it is paused.
  ir::Values values_;
};

}  // namespace tindra
