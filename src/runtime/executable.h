// A plan's kernels with their memory laid out, ready to be queued.
#pragma once

#include "compiler/memory_plan.h"

namespace tindra::runtime {

class Profiler;
class StageCheck;
struct Checking;

class Executable {
 public:
  struct Launch : backend::Prepared {
    int stage = 0;
    Executable* body = nullptr;  // If it is a loop.
    int number = 0;              // From 1, through the whole program. A loop itself has none.
    int row = backend::kNone;    // In the profile.
    int64_t scratch_offset = 0;  // In its stage's.
  };

  // `numbered` counts the launches before it, if it is the body of a loop.
  Executable(const ir::Graph& graph, const compiler::Updates& updates, backend::Device& device,
             backend::CompileContext* context = nullptr, int numbered = 0);
  // If the device's buffers are too small for the arena, it is laid out in several. Call it first.
  void divide_arena();
  // Once the device has finished preparing, and before any launch.
  void load();
  // Has its launches timed from now on.
  void add_to_profile(Profiler& profiler, int64_t program);
  // Has its results checked from now on, and so `launch` waits, and throws what a StageCheck does.
  void check_with(const Checking& checking);

  // The address of every buffer, from those of the parameters and results, and then those of the
  // arena's pieces after the first.
  [[nodiscard]] std::vector<backend::Address> bind(std::vector<backend::Address> external,
                                                   backend::Address arena) const;
  void launch(backend::Buffers buffers, backend::Address arena) const;

  [[nodiscard]] int64_t arena_bytes() const { return memory_.bytes; }
  [[nodiscard]] std::vector<int64_t> arena_pieces() const;
  // A loop with no bound counts as one iteration.
  [[nodiscard]] int64_t launches() const { return launches_; }
  // Whether `launch` waits for the device, and so cannot be recorded.
  [[nodiscard]] bool waits() const { return waits_; }
  // Whether its launches are checked or timed.
  [[nodiscard]] bool is_observed() const {
    return !checks_.empty() || (!list_.empty() && list_[0].row != backend::kNone);
  }
  [[nodiscard]] bool checks_indices() const { return plan_.checks_indices; }
  [[nodiscard]] const std::vector<Launch>& launch_list() const { return list_; }
  [[nodiscard]] const std::vector<std::string>& notes() const { return plan_.notes; }

 private:
  void add(backend::Prepared prepared, int stage);
  [[nodiscard]] backend::Address in_arena(int64_t offset, backend::Address first,
                                          backend::Buffers ending_in_others) const;
  void add_loop(const backend::Task& task, int stage, backend::CompileContext* context);

  std::vector<int64_t> scratch_bytes_;  // Of each stage.
  backend::Device& device_;
  compiler::Plan plan_;
  compiler::MemoryPlan memory_;
  std::vector<Launch> list_;
  std::vector<std::shared_ptr<StageCheck>> checks_;  // None, or one for each stage.
  int numbered_;
  int first_assigning_stage_ = INT32_MAX;
  int64_t launches_ = 0;
  bool waits_ = false;
};

}  // namespace tindra::runtime
