// Runs a Loop with no compiler: a tile of positions at a time, one vector kernel after another, so
// that intermediate values stay in the first-level cache.
#pragma once

#include "backends/cpu/prefetch_list.h"
#include "device/device.h"

namespace tindra::cpu {

class TileProgram {
 public:
  static constexpr int64_t kTile = 512;

  explicit TileProgram(backend::Loop loop);

  [[nodiscard]] int64_t size() const { return size_; }
  // Roughly the additions that one position costs.
  [[nodiscard]] int64_t cost() const { return cost_; }

  // Adds the memory that these positions will load in step with them.
  void list_loads(backend::Buffers buffers, int64_t first, int64_t last, PrefetchList& list) const;

  // One thread's run of a program. A thread has one at a time.
  class Runner {
   public:
    Runner(const TileProgram& program, backend::Buffers buffers, backend::Fault& fault);

    // Does up to kTile positions. Returns their yields, which last until the next call.
    const void* run_tile(int64_t first, int64_t count);
    // An epilogue is given the accumulator of each of those positions.
    void run(int64_t first, int64_t last, const char* totals = nullptr);

   private:
    void execute(int number, int64_t first, int64_t count);
    void load(int number, char* out, int64_t first, int64_t count);
    void store(const backend::Store& store, int64_t first, int64_t count);
    // The start of an access's buffer, and the offset to add at each position, if they differ.
    [[nodiscard]] std::pair<char*, const int64_t*> locate(const backend::Access& access,
                                                          int64_t size) const;
    [[nodiscard]] char* address(const backend::Access& access, int64_t size) const {
      return buffers_[access.buffer].pointer() + access.offset * size;
    }

    const TileProgram& program_;
    const VectorKernels& kernels_;
    backend::Buffers buffers_;
    backend::Fault& fault_;
    bool held_back_;
    const char* totals_ = nullptr;  // Of the current tile.
    // The positions for which registers hold what is the same along a row.
    int64_t held_from_ = 0, held_until_ = 0, held_count_ = 0;
    char* registers_;
    const char** values_;  // Where each instruction's tile is.
  };

 private:
  struct Step {
    TileFunction function = nullptr;
    std::array<int, 3> operands{};
    int64_t register_offset = 0;
    int size = 0;                 // Of an element.
    int writes = backend::kNone;  // The store whose buffer it computes straight into.
    bool uniform = false;         // The same at every position.
    bool fills = false;           // Whether, being so, it is still needed at every position.
    bool same_along_row = false;  // The same along the innermost axis.
    bool contiguous = false;      // Of a load.
    bool may_borrow = true;       // Whether a load may point into its buffer instead of copying.
  };

  // Whether a step's register lasts for a whole row.
  [[nodiscard]] bool is_held(const Step& step) const {
    return has_long_rows_ && step.same_along_row;
  }
  void classify(int number);
  void note_fills();
  void assign_registers();

  backend::Loop loop_;
  int64_t size_;
  std::vector<Step> steps_;
  std::vector<int> uniform_, varying_;
  // With rows of several tiles, those of `varying_` that are not the same along a row.
  std::vector<int> along_row_;
  bool has_long_rows_;
  int64_t register_bytes_ = 0;
  int64_t cost_ = 0;
  int64_t tile_ = kTile;
  int total_size_ = 0;  // Of an accumulator.
};

}  // namespace tindra::cpu
