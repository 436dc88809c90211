// tindra evaluate
#include "command.h"
#include "core/format.h"
#include "core/vectors.h"
#include "data.h"
#include "model_flags.h"

namespace tindra::cli {
namespace {

Outcome run_evaluate(const Arguments& arguments) {
  const DeviceScope scope(chosen_device(arguments));
  const nn::Model model = load_compiled(arguments, "sgd");
  const nn::EvaluateOptions options{.batch_size = batch_size_for(arguments, model)};
  const Data data = read_data(arguments, model, Purpose::Evaluate);
  const nn::Logs logs = model.evaluate(data.x.arrays, data.y.arrays, options);

  TextTable table{{"rows", cat(data.rows())}};
  for (const auto& [name, value] : logs.entries) table.push_back({name, cat(value)});
  return {Json::object({{"rows", data.rows()}, {"results", json_of(logs)}}),
          format_table("<>", table)};
}

const Registration kEvaluate({"evaluate", "MODEL INPUT [TARGETS]", 2, 3,
                              "Report a .keras model's loss and metrics on data",
                              data_help(Purpose::Evaluate),
                              joined(objective_flags(), run_flags(), data_flags(Purpose::Evaluate)),
                              run_evaluate});

}  // namespace
}  // namespace tindra::cli
