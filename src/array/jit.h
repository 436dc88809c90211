// The cache behind `jit`, for C++ and for the front ends.
#pragma once

#include <map>

#include "core/lru_cache.h"
#include "device/compile_context.h"
#include "ir/node.h"
#include "tindra/transforms.h"

namespace tindra {

struct Specialisation;

// The part of a call that is not arrays, in a front end that has such. Calls share a program only
// if theirs are equal.
class StaticArguments {
 public:
  virtual ~StaticArguments() = default;
  [[nodiscard]] virtual std::size_t hash() const = 0;
  [[nodiscard]] virtual bool equals(const StaticArguments& other) const = 0;
};

// The programs of one function, for its latest signatures. Each call lends the function, so that
// the cache is in no cycle with it.
class ProgramCache {
 public:
  using Statics = std::shared_ptr<StaticArguments>;

  // As in `Compiled`. `statics` may be null. On a hit it is replaced by that of the call which was
  // traced, so a front end can note there how to nest the results.
  Arrays repeat(const Function& f, const Arrays& arguments, Statics& statics, std::int64_t count);
  std::string explain(const Function& f, const Arrays& arguments, Statics& statics);

 private:
  std::shared_ptr<Specialisation> find(const Function& f, const ir::Values& arguments,
                                       Statics& statics, int device);

  std::map<int, backend::CompileContext> compile_contexts_;  // For each device.
  LruCache<std::shared_ptr<Specialisation>> specialisations_{512};
};

}  // namespace tindra
