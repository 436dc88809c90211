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
  resume();
  const std::lock_guard lock(watches_mutex);
  watches.push_back(this);
}

Watch::~Watch() {
  if (growth_) pause();
  const std::lock_guard lock(watches_mutex);
  std::erase(watches, this);
}

void Watch::pause() {
  const std::lock_guard lock(watches_mutex);
  end_ = ir::next_serial();
  growth_.reset();
  --watches_here;
}

void Watch::resume() {
  const std::lock_guard lock(watches_mutex);
  end_ = UINT64_MAX;
  // The gradients of one step of a large model are to stay lazy, and so be computed together.
  growth_.emplace(1.0 / 8);
  ++watches_here;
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
  return std::ranges::any_of(
      watches, [&](const Watch* w) { return node.serial > w->start_ && node.serial < w->end_; });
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
