// A compiled graph on one device.
#pragma once

#include <chrono>

#include "core/lru_cache.h"
#include "runtime/context.h"
#include "runtime/executable.h"
#include "runtime/lockstep.h"

namespace tindra::runtime {

using Storages = std::vector<std::shared_ptr<Storage>>;

class Program {
 public:
  Program(const ir::Graph& graph, const compiler::Updates& updates, Context& context,
          backend::CompileContext* compile_context = nullptr);

  // Queues `count` runs and returns the last one's results. Arguments are on the program's device,
  // and those that it updates are shared with no array.
  Storages run(const Storages& arguments, int64_t count);

  // For a graph that `is_one_process`: `count` arguments from `first` on are state, which it keeps
  // equal to rank 0's, and ranks whose `constants` differ are refused.
  void replicate(std::size_t first, std::size_t count, std::string_view constants);

  [[nodiscard]] const Executable& executable() const { return *executable_; }
  // Such as "program 3 on cuda:0". A profile's rows start with that number.
  [[nodiscard]] std::string title() const;

 private:
  // A recording holds addresses, so there is one for each set of them that keeps coming back.
  struct Replay {
    bool has_run = false;
    std::uint64_t number = 0;  // Once recording it has been tried.
    std::unique_ptr<backend::Recording> recording;
  };

  [[nodiscard]] std::uint64_t next_way(const Replay& replay) const;
  void run_once(Replay& replay, std::uint64_t way, FunctionRef<void()> launch);
  void run_with_ranks(Replay& replay, const Storages& arguments, FunctionRef<void()> launch);
  void run_on_host(std::vector<backend::Address> buffers, const std::shared_ptr<Storage>& arena,
                   Storages held, int64_t count);

  void compile(const ir::Graph& graph, backend::CompileContext* compile_context = nullptr);
  // The arena. While it does not fit, recurrences are cut into ever more segments.
  Storages make_room();

  Context& context_;
  ir::Graph graph_;
  std::string shared_digest_;  // Empty unless the ranks run it together.
  std::size_t first_replica_ = 0, replicas_ = 0;
  compiler::Updates updates_;
  int64_t segments_ = 1;
  std::shared_ptr<Executable> executable_;
  // On the host, what its latest run took.
  std::optional<std::chrono::duration<double>> duration_;
  int64_t number_ = 0;
  std::uint64_t last_recording_ = kRecord;
  bool is_profiled_ = false;
  bool calls_back_ = false, may_stop_early_ = false;
  std::vector<int64_t> result_bytes_;
  static constexpr std::size_t kMostReplays = 16;
  LruCache<Replay> replays_{kMostReplays};
};

}  // namespace tindra::runtime
