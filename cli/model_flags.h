// What the command lines of train, evaluate and predict share.
#pragma once

#include <optional>

#include "arguments.h"
#include "tindra/nn/model.h"

namespace tindra::cli {

// --batch-size and --device.
std::vector<Flag> run_flags();
// --loss, --metrics and --from-logits.
std::vector<Flag> objective_flags();

Device chosen_device(const Arguments& arguments);

// --batch-size, whose default for a stateful model is the only size that it takes.
std::int64_t batch_size_for(const Arguments& arguments, const nn::Model& model);

// The model that the first operand names, compiled as it was saved. With --loss it is compiled
// afresh, with `optimizer`.
nn::Model load_compiled(const Arguments& arguments, const std::string& optimizer);

// The parts of a flag's value between its commas, or none if it is not given.
std::vector<std::string> list_of(const Arguments& arguments, std::string_view flag);

// The value of `flag`, which names a file to write. Throws unless it has one of `extensions`, can
// be written, and is none of the operands.
std::string output_path(const Arguments& arguments, std::string_view flag,
                        const std::vector<std::string>& extensions);

Json json_of(const nn::Logs& logs);

}  // namespace tindra::cli
