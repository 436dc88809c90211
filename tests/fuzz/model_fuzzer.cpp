// The input is a config.json. It gets the weights of the seed whose name it has.
#include <algorithm>
#include <filesystem>
#include <map>
#include <random>

#include "fuzz/fuzzer.h"
#include "io/keras_model.h"
#include "nn/config/config.h"
#include "support/files.h"
#include "tindra/error.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

namespace {

using namespace tindra;

struct Seeds {
  Seeds() {
    for (const auto& file : std::filesystem::directory_iterator("tests/fuzz/seeds/model")) {
      const Json config = Json::parse(testing::contents_of(file.path()));
      const nn::Model model = nn::read_model(config, nn::kKerasVersion);
      archives[model.name()] = io::archive_of(model);
      collect(config, "");
    }
  }

  void collect(const Json& json, const std::string& key) {
    values[key].push_back(json);
    values[""].push_back(json);
    if (json.is_list()) {
      for (const Json& item : json.as_list()) collect(item, key + "[]");
    } else if (json.is_object()) {
      for (const auto& [name, value] : json.as_object()) collect(value, name);
    }
  }

  std::map<std::string, io::KerasArchive> archives;
  // What the seeds have under each key, and under "" all of it.
  std::map<std::string, Json::List> values;
};

Seeds& seeds() {
  static Seeds all;
  return all;
}

// Changed bytes are seldom JSON, so this changes one value instead.
class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  Json changed(const Json& json, const std::string& key) {
    if (json.is_list() && !json.as_list().empty() && random_() % 12) {
      Json::List items = json.as_list();
      const auto item = items.begin() + random_() % items.size();
      switch (random_() % 16) {
        case 0: items.erase(item); break;
        case 1: items.push_back(pick(json.as_list())); break;
        case 2: std::swap(*item, items.back()); break;
        default: *item = changed(*item, key + "[]");
      }
      return items;
    }
    if (json.is_object() && !json.as_object().empty() && random_() % 12) {
      // Most of a model lies under these two keys.
      const auto* member = &pick(json.as_object());
      for (unsigned tries = random_() % 8; tries > 0; --tries) {
        const auto& other = pick(json.as_object());
        if (other.first == "config" || other.first == "layers") member = &other;
      }
      return json.with(member->first, changed(member->second, member->first));
    }
    static const Json kEdges = Json::parse(
        R"([null, true, false, 0, 1, 2, 3, -1, -2, -9, 65, 100000, 2147483648, 4294967296,
            9223372036854775807, -9223372036854775808, 0.5, 1.0, 1e308, NaN, -Infinity, "", [], {},
            [0], [null], [-1, -1], [4294967296, 4294967296], "float64", "int32", "bool"])");
    const Json::List& known = seeds().values[random_() % 4 ? key : ""];
    return pick(random_() % 2 || known.empty() ? kEdges.as_list() : known);
  }

 private:
  template <class T>
  const T& pick(const std::vector<T>& items) {
    return items[random_() % items.size()];
  }

  std::mt19937 random_;
};

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned seed) {
  try {
    const Json config = Json::parse({reinterpret_cast<const char*>(data), size});
    const std::string text = Mutator(seed).changed(config, "").dump();
    if (text.size() > room) return size;
    std::ranges::copy(text, data);
    return text.size();
  } catch (const ValueError&) {
    return LLVMFuzzerMutate(data, size, room);
  }
}

void fuzz(std::string_view input) {
  io::KerasArchive archive{.metadata = "{}"};
  for (const auto& [name, seed] : seeds().archives) {
    if (input.find(name) != input.npos) archive = seed;
  }
  archive.config = input;
  std::optional<nn::Model> model;
  try {
    io::reading("model.keras", [&] { model = io::model_from_archive(archive); });
  } catch (const FileError&) {
    return;
  } catch (const UnsupportedError&) {
    return;
  }
  // Whatever loads can be saved and loaded again.
  require(io::model_from_archive(io::archive_of(*model)).summary() == model->summary());
}
