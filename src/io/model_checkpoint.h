// What other callbacks need of ModelCheckpoint.
#pragma once

#include "tindra/nn/model.h"

namespace tindra::nn {

// Throws what saving would. A run must not find that out after an epoch.
void check_saving(const Model& model, const std::string& path);

// Whether `callback` is a ModelCheckpoint for that very file.
bool saves_to(const Callback& callback, const std::string& path);

}  // namespace tindra::nn
