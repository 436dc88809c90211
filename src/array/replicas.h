// Keeping the ranks' copies of a model's state equal.
#pragma once

#include <string_view>

#include "tindra/variable.h"

namespace tindra::distributed {

// Refuses ranks whose models differ in `description` or in the types of their variables, and then
// gives every variable the value that it has on rank 0.
void start_alike(std::string_view place, std::string_view description, const Variables& variables);

// Of their shapes and elements.
std::uint64_t fingerprint_of(const Arrays& arrays);

bool data_differ(std::string_view place, const Arrays& arrays);

// Each rank uses only its rows of a batch, so all must be given the same data. Throws otherwise.
void compare_data(std::string_view place, const Arrays& arrays);

}  // namespace tindra::distributed
