// A compiled graph on one device.
#pragma once

#include "core/lru_cache.h"
#include "runtime/context.h"
#include "runtime/executable.h"

namespace tindra::runtime {

using Storages = std::vector<std::shared_ptr<Storage>>;

class Program {
 public:
  Program(const ir::Graph& graph, const compiler::Updates& updates, Context& context);

  // Queues `count` runs and returns the last one's results. Arguments are on the program's device,
  // and those that it updates are shared with no array.
  Storages run(const Storages& arguments, int64_t count);

  [[nodiscard]] const Executable& executable() const { return *executable_; }
  // Such as "program 3 on cuda:0". A profile's rows start with that number.
  [[nodiscard]] std::string title() const;

 private:
  // A recording holds addresses, so there is one for each set of them that keeps coming back.
  struct Replay {
    int64_t runs = 0;
    std::unique_ptr<backend::Recording> recording;
  };

  void compile(const ir::Graph& graph);
  // The arena. While it does not fit, recurrences are cut into ever more segments.
  backend::Address make_room();

  Context& context_;
  ir::Graph graph_;
  std::string shared_digest_;  // Empty unless the ranks run it together.
  compiler::Updates updates_;
  int64_t segments_ = 1;
  std::unique_ptr<Executable> executable_;
  int64_t number_ = 0;
  bool is_profiled_ = false;
  std::vector<int64_t> result_bytes_;
  static constexpr std::size_t kMostReplays = 16;
  LruCache<Replay> replays_{kMostReplays};
};

}  // namespace tindra::runtime
