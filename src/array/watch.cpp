#include "array/watch.h"

#include <algorithm>
#include <mutex>

#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "transforms/autodiff.h"

namespace tindra {
namespace {

std::mutex watches_mutex;
std::vector<const Watch*> watches;  // Of all threads.
thread_local int watches_here = 0;

}  // namespace

Watch::Watch() {
  const std::lock_guard lock(watches_mutex);
  watches.push_back(this);
  ++watches_here;
}

Watch::~Watch() {
  const std::lock_guard lock(watches_mutex);
  std::erase(watches, this);
  --watches_here;
}

ir::Value Watch::add(const ir::Value& x) {
  if (!is_floating(x->dtype())) {
    fail<TypeError>("grad: cannot differentiate with respect to an array of ", x->dtype(),
                    "; expected a floating-point one");
  }
  const std::lock_guard lock(watches_mutex);
  values_.push_back(ir::unary(ir::Op::Copy, x));
  values_.back()->is_watched = true;
  return values_.back();
}

bool Watch::is_active() { return watches_here > 0; }

bool Watch::may_pass_through(const ir::Node& node) {
  if (!node.is_watched) return false;
  const std::lock_guard lock(watches_mutex);
  return std::ranges::any_of(watches, [&](const Watch* w) { return node.serial > w->start_; });
}

bool Watch::passes_through(const ir::Value& node) {
  if (!node->is_watched) return false;
  ir::Values all;
  {
    const std::lock_guard lock(watches_mutex);
    for (const Watch* watch : watches) extend(all, watch->values_);
  }
  return !all.empty() && transforms::are_active({node}, all)[0];
}

}  // namespace tindra
