// A kernel as it is written: its parameters, and parts that each take a range of its blocks.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "backends/gpu/codegen/spelling.h"
#include "backends/gpu/codegen/text_template.h"
#include "backends/gpu/driver.h"
#include "device/device.h"

namespace tindra::gpu {

using Tasks = std::vector<const backend::Task*>;

// Sizes, strides and constants are arguments, not text, so that one kernel serves every shape.
class KernelSource final : public Spelling {
 public:
  struct Parameter {
    int buffer;
    DType dtype;
    bool written;
    bool is_shared = false;  // Whether a thread reads what another has written.
  };

  // Where a part's own parameters and words lie in a kernel that it shares.
  struct Binding {
    std::vector<int> parameters;
    std::size_t first_word = 0;
    std::optional<std::size_t> first_block;  // The word that holds it. The first part's is zero.
  };

  // `current` names the tasks that are being written, at any time.
  KernelSource(int threads, const backend::DeviceProperties& properties, const Tasks& current)
      : current_(current),
        threads_(threads),
        declarable_bytes_(properties.shared_bytes),
        starts_early_(properties.starts_kernels_early),
        has_watchdog_(properties.watchdog > 0) {}

  // One kernel that does all of `kernels`, which can share. Gives the place of each.
  static KernelSource join(std::span<const KernelSource* const> kernels,
                           std::vector<Binding>& places);
  // Whether one more may be joined with them.
  static bool has_room(std::span<const KernelSource* const> kernels);

  // Starts a part whose positions are below `reach`. Its text has the type `idx` for them.
  void begin_part(int64_t reach);
  // Its text has `block`, counted from zero, and may use `shared_bytes` at `shared`.
  void end_part(std::string_view label, int64_t blocks, int64_t shared_bytes,
                const std::string& text);

  // Tells `explain` and the profile how the part that ended last does its task, and whether it
  // finishes it.
  void describe_part(std::string method, bool is_last = true) {
    parts_.back().method = std::move(method);
    parts_.back().is_last = is_last;
  }

  std::string input(int buffer, DType dtype) override { return parameter(buffer, dtype, false); }
  std::string output(int buffer, DType dtype) override { return parameter(buffer, dtype, true); }
  using Spelling::word;
  std::string word(std::uint64_t value, bool wide) override;
  std::string index(int64_t value) override {
    return word(static_cast<std::uint64_t>(value), wide_);
  }
  std::string quotient(const std::string& dividend, int64_t divisor) override;

  // The address of a tensor map of `buffer`. The map's own `parameter` is filled in.
  std::string matrix_map(int buffer, MatrixMap map);
  // Has `shared` start at a multiple of `bytes`, which is at most 1,024.
  void align_shared(int bytes) { shared_alignment_ = bytes; }

  // The statement before which the current part may only prefetch, or read what is settled.
  // Without it, a part waits first.
  std::string await_earlier_kernels();

  // Says that it may share a launch with others of as many threads.
  void allow_sharing() { shareable_ = true; }

  // Says that two buffers may be the same memory.
  void allow_aliasing() { aliased_ = true; }

  // Says of one of its buffers that a thread reads, after a barrier, what another has written.
  void share_between_threads(int buffer);

  // Says that its blocks wait for each other. There must be no more of them than multiprocessors.
  void run_blocks_together() { together_ = true; }
  // Has each run of so many blocks be a cluster.
  void form_clusters(int blocks) { cluster_ = blocks; }
  // Says how many of its blocks are meant to run on a multiprocessor, which a compiler would guess.
  void share_registers_among(int blocks) { blocks_at_once_ = blocks; }
  // Has it launched at least so many times in a row.
  void repeat(int64_t launches) { launches_ = std::max(launches_, launches); }

  [[nodiscard]] int threads() const { return threads_; }
  [[nodiscard]] int cluster() const { return cluster_; }
  [[nodiscard]] Grid grid() const {
    return {blocks_,   threads_,      shared_bytes_ > declarable_bytes_ ? shared_bytes_ : 0,
            together_, starts_early_, maps_};
  }
  [[nodiscard]] int64_t launches() const { return launches_; }
  [[nodiscard]] const std::string& label() const { return label_; }
  [[nodiscard]] const std::vector<Parameter>& parameters() const { return parameters_; }
  [[nodiscard]] const std::vector<std::uint32_t>& words() const { return words_; }
  // What it does of which tasks.
  [[nodiscard]] std::vector<backend::Part> work() const;
  [[nodiscard]] int64_t shared_bytes() const { return shared_bytes_; }
  [[nodiscard]] bool can_share() const;
  [[nodiscard]] std::string text() const;
  // What a launch of any kernel's `text` passes for its `words`. Under a watchdog, a kernel's
  // blocks may be divided among launches, so the number of the launch's first block follows.
  static std::vector<std::uint32_t> launch_words(std::vector<std::uint32_t> words,
                                                 int64_t first_block,
                                                 const backend::DeviceProperties& properties);

 private:
  std::string parameter(int buffer, DType dtype, bool written);
  Binding append(const KernelSource& other);
  [[nodiscard]] std::string wait_code(int most_blocks) const;
  void add_label(std::string_view label);

  const Tasks& current_;
  int threads_;
  int64_t declarable_bytes_;
  bool starts_early_;
  bool has_watchdog_;
  bool awaits_itself_ = false;
  int shared_alignment_ = 32;
  std::vector<MatrixMap> maps_;
  int64_t launches_ = 1;
  int blocks_at_once_ = 0;
  int cluster_ = 1;
  bool together_ = false;
  int64_t blocks_ = 0;
  int64_t shared_bytes_ = 0;
  bool wide_ = false;
  bool aliased_ = false;
  bool shareable_ = false;
  std::string label_;
  std::vector<Parameter> parameters_;
  std::vector<std::uint32_t> words_;
  struct Part {
    std::string first_block;
    std::string text;
    Tasks tasks;
    std::string method;
    bool is_last = true;
  };
  std::vector<Part> parts_;
};

// The kernels of a stage. Its tasks are independent, so small ones share launches. A task of
// several passes has each in a later launch than the one before.
class StageSource {
 public:
  explicit StageSource(const backend::DeviceProperties& properties) : properties_(properties) {}

  [[nodiscard]] const backend::DeviceProperties& properties() const { return properties_; }
  // The threads of a block, for all but kernels that choose their own.
  [[nodiscard]] int threads() const { return std::min(256, properties_.max_block_threads); }

  // Says which tasks the parts to come belong to.
  void begin_tasks(Tasks tasks) { current_ = std::move(tasks); }

  // A kernel for one part, which shares a launch with others if it is small.
  KernelSource& shared_kernel(int pass);
  KernelSource& own_kernel(int pass, int threads);
  // The number of a new buffer that lasts for the stage.
  int scratch(int64_t bytes);

  [[nodiscard]] const std::deque<std::deque<KernelSource>>& passes() const { return passes_; }
  [[nodiscard]] int64_t scratch_offset(int buffer) const {
    return scratch_offsets_[kFault - 1 - buffer];
  }
  [[nodiscard]] int64_t scratch_bytes() const { return scratch_bytes_; }

 private:
  const backend::DeviceProperties& properties_;
  Tasks current_;
  std::deque<std::deque<KernelSource>> passes_;
  std::vector<int64_t> scratch_offsets_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace tindra::gpu
