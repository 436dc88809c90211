#include "model_flags.h"

#include <algorithm>

#include "data_sources.h"
#include "io/file.h"
#include "io/text_file.h"
#include "nn/graph.h"
#include "tindra/io.h"

namespace tindra::cli {
namespace {

// A name that the library does not know is a mistake in the command line.
template <class T>
T named(std::string_view flag, const std::string& name, const Json& settings) {
  try {
    return T(name, settings);
  } catch (const Error& error) {
    fail<UsageError>("--", flag, ": ", error.what());
  }
}

std::vector<nn::Metric> metrics_of(const Arguments& arguments, const Json& logit_settings) {
  std::vector<nn::Metric> metrics;
  for (const std::string& name : list_of(arguments, "metrics")) {
    const bool has_setting =
        name == "auc" || name == "average_precision" || name.ends_with("crossentropy");
    metrics.push_back(
        named<nn::Metric>("metrics", name, has_setting ? logit_settings : Json::object()));
  }
  return metrics;
}

// If only the way that it was compiled stands in the way, the error says which flag gets round it.
nn::Model load_as_saved(const std::string& path) {
  try {
    return nn::load_model(path);
  } catch (const Error& error) {
    static_cast<void>(nn::load_model(path, {.compile = false}));
    fail(error.what(), " (give --loss for that)");
  }
}

}  // namespace

std::vector<Flag> run_flags() {
  return {{"batch-size", "N", "Rows in a batch", "32"},
          {"device", "NAME", "cpu, gpu, cuda:1 and so on (default: the best)"}};
}

std::vector<Flag> objective_flags() {
  return {{"loss", "NAME", "Compile afresh with this loss, such as mse"},
          {"metrics", "NAMES", "With --loss: what to report, such as accuracy,auc"},
          {"from-logits", nullptr, "With --loss: the model gives logits, not probabilities"}};
}

Device chosen_device(const Arguments& arguments) {
  return arguments.has("device") ? Device(arguments.text("device")) : current_device();
}

std::int64_t batch_size_for(const Arguments& arguments, const nn::Model& model) {
  const std::int64_t given = arguments.integer("batch-size", 1);
  return arguments.has("batch-size") ? given : nn::stateful_batch_size(model).value_or(given);
}

nn::Model load_compiled(const Arguments& arguments, const std::string& optimizer) {
  const std::string& path = arguments.operands()[0];
  if (!arguments.has("loss")) {
    for (const char* flag : {"metrics", "from-logits"}) {
      if (arguments.has(flag)) fail<UsageError>("--", flag, " needs --loss");
    }
    nn::Model model = load_as_saved(path);
    if (!model.is_compiled())
      fail<UsageError>(path, " was saved with no loss; give one with --loss");
    return model;
  }
  const Json settings =
      arguments.is_on("from-logits") ? Json::object({{"from_logits", true}}) : Json::object();
  const auto loss = named<nn::Loss>("loss", arguments.text("loss"), settings);
  const auto fresh = named<nn::Optimizer>("optimizer", optimizer, Json::object());
  const std::vector<nn::Metric> metrics = metrics_of(arguments, settings);
  nn::Model model = nn::load_model(path, {.compile = false});
  model.compile(fresh, loss, metrics);
  return model;
}

std::vector<std::string> list_of(const Arguments& arguments, std::string_view flag) {
  if (!arguments.has(flag)) return {};
  std::vector<std::string> parts(1);
  for (const char c : arguments.text(flag)) {
    if (c == ',') {
      parts.emplace_back();
    } else if (c != ' ' || !parts.back().empty()) {
      parts.back() += c;
    }
  }
  return parts;
}

std::string output_path(const Arguments& arguments, std::string_view flag,
                        const std::vector<std::string>& extensions) {
  std::string path = arguments.text(flag);
  if (std::ranges::none_of(extensions,
                           [&](const std::string& end) { return path.ends_with(end); })) {
    fail<UsageError>("--", flag, " takes a name that ends in ", io::quote_all(extensions),
                     ", not '", path, "'");
  }
  for (const std::string& operand : arguments.operands()) {
    if (io::is_same_file(path, operand)) {
      fail<UsageError>("--", flag, " would overwrite ", operand, "; choose another name");
    }
  }
  io::check_writable(path);
  return path;
}

Json json_of(const nn::Logs& logs) {
  return Json::Object(logs.entries.begin(), logs.entries.end());
}

}  // namespace tindra::cli
