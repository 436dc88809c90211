// Models in .keras files: saving and restoring them, and what Tindra adds to Keras's format.
//
// The additions are the key "tindra" of metadata.json, which has their version, the group "tindra"
// of the weights, and keys of config.json that begin with "tindra_". Keras ignores them all.
#pragma once

#include "io/keras_archive.h"
#include "tindra/nn/model.h"

namespace tindra::io {

struct StoredVariable {
  std::string path, owner;
  Variable variable;
};

// Where Keras keeps a model's variables in its file of weights.
struct KerasLayout {
  explicit KerasLayout(const nn::Model& model);

  std::vector<StoredVariable> weights, optimizer, keys, states;
  std::map<std::string, std::string> groups;  // The name that each has as an attribute.
};

// `run` is kept in the metadata, for a checkpoint.
KerasArchive archive_of(const nn::Model& model, const Json& run = {});

// These throw FileError or UnsupportedError, and leave the path to the caller.
nn::Model model_from_archive(const KerasArchive& archive, const nn::LoadOptions& options = {});
// Gives `model` the file's weights, seeds and optimizer state: all of them, or none.
void restore_model(const nn::Model& model, const KerasArchive& archive);
Json run_of(const KerasArchive& archive);

// Runs `work`, and turns whatever it finds wrong into an error about the file at `path`.
void reading(const std::string& path, const std::function<void()>& work);

// Throws unless Keras would open a model at `path`.
void check_extension(const std::string& path);

}  // namespace tindra::io
