// What the earlier programs of one compiled function chose.
//
// A size can change a choice, such as a matmul's tile, and with it a kernel's text. So that a new
// batch size or length compiles nothing, a function's later programs choose as its earlier ones did
// wherever that is nearly as quick. Its first program always gets the best choices. They depend on
// nothing but the shapes that this function has met, so neither other functions nor the state of
// any cache can change its bits.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/function_ref.h"
#include "device/task.h"

namespace tindra::backend {

class TuningTable {
 public:
  // While one lives, this thread is compiling one more program of the function.
  class Scope {
   public:
    Scope(TuningTable& tuning, const std::string& device);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

    // The innermost, or null.
    static Scope* current();

    int choose(std::string question, int best, FunctionRef<bool(int)> will_do);

    // The kernels of earlier programs, by the numbers that the device gave them.
    [[nodiscard]] const std::vector<int>& earlier_kernels() const { return kernels_; }
    void add_kernel(int kernel) { added_.push_back(kernel); }
    // Says that the program's kernels have loaded, so that later programs may use them.
    void commit();

   private:
    Scope* outer_;
    std::unordered_map<std::string, std::vector<int>>& answers_;
    std::vector<int>& kernels_;
    std::unordered_map<std::string, int> asked_;
    std::vector<int> added_;
  };

 private:
  struct OnDevice {
    std::unordered_map<std::string, std::vector<int>> answers;
    std::vector<int> kernels;
  };

  std::unordered_map<std::string, OnDevice> devices_;
};

// The oldest answer that an earlier program gave to this question and that `will_do`, else `best`.
// A question that a program asks several times is matched by its turn. As the oldest wins, a shape
// that is compiled again gets the same answers.
int tuned_choice(std::string question, int best, FunctionRef<bool(int)> will_do);

// A question about the work that ends in `loop`, which is the same whatever the sizes.
std::string question_about(std::string topic, const Loop& loop);

}  // namespace tindra::backend
