#include "io/keras_model.h"

#include <algorithm>
#include <array>
#include <ctime>
#include <set>

#include "core/shape.h"
#include "core/vectors.h"
#include "io/text_file.h"
#include "nn/config/config.h"
#include "nn/graph.h"
#include "nn/naming.h"
#include "nn/training/trainer.h"
#include "tindra/ops.h"

namespace tindra::io {
namespace {

using nn::Layer;
using nn::Model;

// Format 2 adds the names of columns. A model with none is saved in format 1, which any release
// reads.
constexpr std::int64_t kFormatVersion = 2;

// Runs `work`, for which a wrong value or type is the file's fault.
void as_file_errors(const std::string& part, const std::function<void()>& work) {
  try {
    work();
  } catch (const ValueError& error) {
    fail<FileError>(part, nn::printable(error.what()));
  } catch (const TypeError& error) {
    fail<FileError>(part, nn::printable(error.what()));
  } catch (const IndexError& error) {
    fail<FileError>(part, nn::printable(error.what()));
  } catch (const UnsupportedError& error) {
    fail<UnsupportedError>(nn::printable(error.what()));
  }
}

Json metadata_of(const KerasArchive& archive) {
  Json metadata;
  as_file_errors("metadata.json: ", [&] {
    metadata = Json::parse(archive.metadata);
    const Json& version = metadata["tindra"]["version"];
    if (!version.is_null() && version.as_integer() > kFormatVersion) {
      fail<UnsupportedError>("it was saved by a later Tindra, in format ", version.as_integer(),
                             ", and this one reads up to format ", kFormatVersion);
    }
  });
  return metadata;
}

Array value_for(const StoredVariable& place, const KerasArchive& archive) {
  if (const auto type = archive.unreadable.find(place.path); type != archive.unreadable.end())
    fail<UnsupportedError>(place.owner, " is ", quote(type->second), ", which is not supported");
  const auto found = archive.arrays.find(place.path);
  if (found == archive.arrays.end())
    fail<FileError>("it lacks ", place.owner, " at ", quote(place.path));
  const HostArray& stored = found->second;
  const Variable& variable = place.variable;
  if (stored.shape != variable.shape() ||
      is_floating(stored.dtype) != is_floating(variable.dtype())) {
    fail<FileError>(place.owner, " is ", stored.dtype, " of shape ", stored.shape,
                    ", but the model needs ", variable.dtype(), " of shape ", variable.shape());
  }
  return astype(stored.to_array(), variable.dtype());
}

void refuse_strays(const KerasArchive& archive, const std::vector<StoredVariable>& weights) {
  std::set<std::string> known;
  for (const StoredVariable& place : weights) known.insert(place.path);
  const auto check = [&](const std::string& path) {
    if ((path.starts_with("layers/") || path.starts_with("vars/")) && !known.contains(path) &&
        path.find("/optimizer/") == std::string::npos && path.find("metrics/") == std::string::npos)
      fail<FileError>("it has a weight at ", quote(path), " that no layer takes");
  };
  for (const auto& [path, array] : archive.arrays) check(path);
  for (const auto& [path, type] : archive.unreadable) check(path);
}

// An optimizer that has taken no step may have only its count and its rate.
std::vector<StoredVariable> stored_part(std::vector<StoredVariable> state,
                                        const KerasArchive& archive) {
  const auto stored =
      static_cast<std::size_t>(std::ranges::count_if(archive.arrays, [](const auto& entry) {
        return entry.first.starts_with("optimizer/vars/");
      }));
  if (state.empty() || stored == state.size()) return state;
  if (stored != 0 && stored != 2) {
    fail<FileError>("its optimizer has ", stored, " variables where its trainable weights need ",
                    state.size(), ", as when layers are frozen or thawed after `compile`; ",
                    "load it uncompiled, and compile it again");
  }
  state.erase(state.begin() + static_cast<std::ptrdiff_t>(stored), state.end());
  return state;
}

std::vector<std::string> texts_in(const Json& list) {
  std::vector<std::string> texts;
  for (const Json& item : list.as_list()) texts.push_back(item.as_string());
  return texts;
}

std::string now() {
  const std::time_t time = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%d@%H:%M:%S", localtime_r(&time, &parts));
  return text.data();
}

}  // namespace

void check_extension(const std::string& path) {
  if (!path.ends_with(".keras"))
    fail("received the path '", path, "', expected one that ends in .keras, as Keras demands");
}

KerasArchive archive_of(const Model& model, const Json& run) {
  const nn::Graph& graph = nn::graph_of(model);
  Json ours = Json::object({{"version", 1},
                            {"seed", graph.seed},
                            {"epochs_trained", graph.epochs_trained},
                            {"run", run}});
  if (!graph.input_columns.empty() || !graph.target_columns.empty()) {
    const Json columns =
        Json::object({{"inputs", graph.input_columns}, {"targets", graph.target_columns}});
    ours = ours.with("version", kFormatVersion).with("columns", columns);
  }
  const Json metadata =
      Json::object({{"keras_version", nn::kKerasVersion}, {"date_saved", now()}, {"tindra", ours}});
  KerasArchive archive{metadata.dump(), nn::describe_model(model).dump()};
  KerasLayout layout(model);
  archive.groups = layout.groups;
  // As in Keras, a saved model starts from zeros. Only a backup goes on from where it was.
  if (run.is_null()) layout.states.clear();
  for (const auto* places : {&layout.weights, &layout.optimizer, &layout.keys, &layout.states}) {
    for (const StoredVariable& place : *places)
      archive.arrays[place.path] = to_host(place.variable.value());
  }
  return archive;
}

void restore_model(const Model& model, const KerasArchive& archive) {
  const Json ours = metadata_of(archive)["tindra"];
  const KerasLayout layout(model);
  std::vector<std::pair<Variable, Array>> values;
  const auto read = [&](const StoredVariable& place) {
    values.emplace_back(place.variable, value_for(place, archive));
  };
  for (const StoredVariable& place : layout.weights) read(place);
  refuse_strays(archive, layout.weights);
  for (const StoredVariable& place : stored_part(layout.optimizer, archive)) read(place);
  for (const StoredVariable& place : joined(layout.keys, layout.states)) {
    if (archive.arrays.contains(place.path)) read(place);
  }
  if (!ours.is_null()) {
    as_file_errors("metadata.json: ", [&] {
      const std::int64_t seed = ours["seed"].as_integer(),
                         epochs = ours["epochs_trained"].as_integer();
      if (epochs < 0 || epochs > INT64_MAX / 2) fail("it has trained for ", epochs, " epochs");
      nn::graph_of(model).seed = seed;
      nn::graph_of(model).epochs_trained = epochs;
    });
  }
  for (const auto& [variable, value] : values) variable.assign(value);
}

Json run_of(const KerasArchive& archive) { return metadata_of(archive)["tindra"]["run"]; }

Model model_from_archive(const KerasArchive& archive, const nn::LoadOptions& options) {
  const Json metadata = metadata_of(archive), &version = metadata["keras_version"];
  std::optional<Model> model;
  as_file_errors("config.json: ", [&] {
    const Json config = Json::parse(archive.config);
    model = nn::read_model(config, version.is_string() ? version.as_string() : nn::kKerasVersion);
    if (!options.compile || config["compile_config"].is_null()) return;
    const auto rate = archive.arrays.find("optimizer/vars/1");
    const bool is_wide = rate != archive.arrays.end() && rate->second.dtype == DType::Float64;
    const DefaultFloatScope scope(is_wide ? DType::Float64 : DType::Float32);
    try {
      nn::read_compilation(config["compile_config"], *model);
    } catch (const UnsupportedError& error) {
      fail<UnsupportedError>(error.what(), "; the model can be loaded uncompiled");
    }
    // Under mixed_float16 Keras describes the optimizer that it was given, and stores a wrapper.
    if (model->is_compiled() && archive.arrays.contains("optimizer/inner_optimizer/vars/0"))
      nn::trainer_of(*model).optimizer_refusal = "the optimizer's loss scaling is not supported";
  });
  restore_model(model.value(), archive);
  if (const Json& columns = metadata["tindra"]["columns"]; !columns.is_null()) {
    as_file_errors("metadata.json: ", [&] {
      nn::graph_of(*model).input_columns = texts_in(columns["inputs"]);
      nn::graph_of(*model).target_columns = texts_in(columns["targets"]);
    });
  }
  return *model;
}

void reading(const std::string& path, const std::function<void()>& work) {
  try {
    concerning(path, [&] { as_file_errors("", work); });
  } catch (const UnsupportedError& error) {
    fail<UnsupportedError>(path, ": ", error.what());
  }
}

}  // namespace tindra::io

namespace tindra::nn {

void Model::save(const std::string& path) const {
  io::check_extension(path);
  io::write_keras_archive(path, io::archive_of(*this));
}

Model load_model(const std::string& path, const LoadOptions& options) {
  const io::KerasArchive archive = io::read_keras_archive(path);
  std::optional<Model> model;
  io::reading(path, [&] { model = io::model_from_archive(archive, options); });
  return model.value();
}

}  // namespace tindra::nn
