// Names, formed as Keras forms them.
#pragma once

#include <string>
#include <string_view>

namespace tindra::nn {

// "SimpleRNN" gives "simple_rnn".
std::string snake_case(std::string_view class_name);
// Whether they differ only in case and underscores, as a class's name and its function's do.
bool same_words(std::string_view a, std::string_view b);

// A name from a file, with no character that would steer a terminal.
std::string printable(std::string name);

// "dense", then "dense_1" and so on, skipping those that have been reserved.
std::string unique_name(std::string_view class_name);
void reserve_name(const std::string& name);

}  // namespace tindra::nn
