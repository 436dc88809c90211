// The rows that train, evaluate and predict give to a model.
#pragma once

#include "arguments.h"
#include "data_sources.h"
#include "tindra/nn/model.h"

namespace tindra::cli {

enum class Purpose { Train, Validate, Evaluate, Predict };

struct Data {
  [[nodiscard]] std::int64_t rows() const { return x.arrays[0].shape()[0]; }

  Selected x, y;
};

// Those that `read_data` reads. Train's cover Validate too.
std::vector<Flag> data_flags(Purpose purpose);
// For a command's help.
std::string data_help(Purpose purpose);

// Reads the files that follow the model on the command line, or --validation-data, and shapes
// their rows for `model`.
Data read_data(const Arguments& arguments, const nn::Model& model, Purpose purpose);

// Has `model` keep the names of the columns of `data`, if they have any.
void remember_columns(const nn::Model& model, const Data& data);

// Throws if `validation` is the very rows of `training`.
void check_validation(const Arguments& arguments, const Data& training, const Data& validation);

}  // namespace tindra::cli
