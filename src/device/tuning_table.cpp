#include "device/tuning_table.h"

#include <utility>

#include "core/lru_cache.h"
#include "core/vectors.h"

namespace tindra::backend {
namespace {

thread_local TuningTable::Scope* innermost = nullptr;

}  // namespace

TuningTable::Scope::Scope(TuningTable& tuning, const std::string& device)
    : outer_(innermost),
      answers_(tuning.devices_[device].answers),
      kernels_(tuning.devices_[device].kernels) {
  innermost = this;
}

TuningTable::Scope::~Scope() { innermost = outer_; }

TuningTable::Scope* TuningTable::Scope::current() { return innermost; }

int TuningTable::Scope::choose(std::string question, int best, FunctionRef<bool(int)> will_do) {
  const int turn = asked_[question]++;
  append_bytes(question, turn);
  std::vector<int>& answers = answers_[question];
  for (const int answer : answers) {
    if (answer == best || will_do(answer)) return answer;
  }
  return answers.emplace_back(best);
}

void TuningTable::Scope::commit() {
  for (const int kernel : std::exchange(added_, {})) position_of(kernels_, kernel);
}

int tuned_choice(std::string question, int best, FunctionRef<bool(int)> will_do) {
  return innermost ? innermost->choose(std::move(question), best, will_do) : best;
}

std::string question_about(std::string topic, const Loop& loop) {
  for (const Instruction& instruction : loop.instructions) {
    // Constants merge when they happen to be equal.
    if (instruction.kind == Instruction::Kind::Constant) continue;
    append_bytes(topic, instruction.op);
    append_bytes(topic, instruction.dtype);
  }
  return topic;
}

}  // namespace tindra::backend
