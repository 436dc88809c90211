#include "backends/cpu/bytecode.h"

#include "backends/cpu/bytecode_writer.h"

namespace tindra::cpu {

struct Bytecode::State {
  explicit State(backend::Device& device) : writer(device) {}

  BytecodeWriter writer;
  Calls calls;
  Slots arguments, results;
};

Bytecode::Bytecode(const ir::Graph& graph, std::span<const char* const> constants,
                   backend::Device& device)
    : state_(std::make_unique<State>(device)) {
  Slots& arguments = state_->arguments;
  for (std::size_t i = 0; i + constants.size() < graph.parameters.size(); ++i)
    arguments.push_back({state_->writer.memory().forever(graph.parameters[i]->type.bytes())});
  for (const char* constant : constants)
    arguments.push_back({const_cast<char*>(constant), nullptr, true});
  state_->results = state_->writer.write(state_->calls, graph, arguments);
}

Bytecode::~Bytecode() = default;

char* Bytecode::argument(std::size_t number) const { return state_->arguments[number].at; }
const char* Bytecode::result(std::size_t number) const { return state_->results[number].at; }
void Bytecode::run() const { run_calls(state_->calls); }

}  // namespace tindra::cpu
