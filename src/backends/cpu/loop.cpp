#include <algorithm>

#include "backends/cpu/kernels.h"
#include "backends/cpu/tile_program.h"
#include "core/interrupts.h"

namespace tindra::cpu {
namespace {

class LoopKernel : public RowKernel {
 public:
  LoopKernel(const backend::Loop& loop, backend::Fault& fault) : program_(loop), fault_(fault) {}

  void launch(backend::Buffers buffers, backend::Address) override {
    parallel_ranges(program_.size(), program_.cost(), TileProgram::kTile,
                    [&](int64_t first, int64_t last) {
                      TileProgram::Runner(program_, buffers, fault_).run(first, last);
                    });
  }

  void run_rows(backend::Buffers buffers, backend::Address, RowRange rows) const override {
    const int64_t width = program_.size() / rows.of;
    TileProgram::Runner(program_, buffers, fault_).run(rows.first * width, rows.last * width);
  }

 private:
  TileProgram program_;
  backend::Fault& fault_;
};

}  // namespace

void parallel_ranges(int64_t count, int64_t cost, int64_t unit,
                     FunctionRef<void(int64_t, int64_t)> body) {
  constexpr int64_t kLeastWork = 32768;  // A few times what it costs to hand work over.
  if (count * cost < 2 * kLeastWork) return body(0, count);
  const int64_t wanted =
      std::clamp<int64_t>(count * cost / kLeastWork, 1, int64_t{4} * thread_count());
  const int64_t length = round_up(ceil_div(count, wanted), unit);
  if (length >= count) return body(0, count);
  parallel_for(ceil_div(count, length), [&](int64_t i) {
    check_for_interrupt();
    body(i * length, std::min(count, (i + 1) * length));
  });
}

std::unique_ptr<RowKernel> make_loop(const backend::Task& task, backend::Fault& fault) {
  return std::make_unique<LoopKernel>(task.loop, fault);
}

}  // namespace tindra::cpu
