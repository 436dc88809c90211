// tindra predict
#include "command.h"
#include "core/shape.h"
#include "core/vectors.h"
#include "data.h"
#include "io/text_file.h"
#include "model_flags.h"
#include "nn/layers/builtin.h"
#include "tindra/ops.h"

namespace tindra::cli {
namespace {

void write_table(const std::string& path, const std::string& name, const Array& output) {
  const std::int64_t width = element_count(output.shape(), 1);
  Names names;
  for (std::int64_t i = 0; i < width; ++i) names.push_back(width == 1 ? name : cat(name, '_', i));
  const DeviceScope on_host{Device("cpu")};
  io::write_csv(path, reshape(output, {output.shape()[0], width}), names,
                extension_of(path) == ".tsv" ? '\t' : ',');
}

void write_outputs(const std::string& path, const Names& names, const Arrays& outputs) {
  if (extension_of(path) == ".npy") return io::write_npy(path, outputs[0]);
  if (extension_of(path) != ".npz") return write_table(path, names[0], outputs[0]);
  std::map<std::string, Array> arrays;
  for (std::size_t i = 0; i < outputs.size(); ++i) arrays.emplace(names[i], outputs[i]);
  io::write_npz(path, arrays);
}

Outcome run_predict(const Arguments& arguments) {
  const std::string out = output_path(arguments, "out", {".npy", ".npz", ".csv", ".tsv"});
  const DeviceScope scope(chosen_device(arguments));
  const nn::Model model = nn::load_model(arguments.operands()[0], {.compile = false});
  const std::int64_t batch_size = batch_size_for(arguments, model);
  const Names names = model.output_names();
  if (names.size() > 1 && extension_of(out) != ".npz") {
    fail<UsageError>("the model has the outputs ", io::quote_all(names),
                     ", so --out must be an .npz file");
  }
  const Data data = read_data(arguments, model, Purpose::Predict);
  Arrays outputs = model.predict_outputs(data.x.arrays, batch_size);
  for (Array& output : outputs) output = nn::widened(output);
  write_outputs(out, names, outputs);

  Json::Object shapes;
  for (std::size_t i = 0; i < outputs.size(); ++i)
    shapes.emplace_back(names[i], outputs[i].shape());
  return {Json::object({{"out", out}, {"rows", data.rows()}, {"shapes", shapes}}),
          cat("Wrote ", data.rows(), data.rows() == 1 ? " row to " : " rows to ", out, '\n')};
}

const std::vector<Flag> kPredictFlags{
    {"out", "FILE", "An .npy, .npz, .csv or .tsv to write (required)"}};

const Registration kPredict({"predict", "MODEL INPUT --out FILE", 2, 2,
                             "Write a .keras model's predictions for data",
                             data_help(Purpose::Predict),
                             joined(kPredictFlags, run_flags(), data_flags(Purpose::Predict)),
                             run_predict});

}  // namespace
}  // namespace tindra::cli
