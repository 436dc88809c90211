// Checks on what an error says.
#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string_view>

namespace tindra::testing {

// Succeeds if `action` throws an E whose message holds every one of `parts`.
template <class E, class Action>
::testing::AssertionResult throws_saying(const Action& action,
                                         std::initializer_list<std::string_view> parts) {
  try {
    action();
  } catch (const E& error) {
    for (const std::string_view part : parts) {
      if (std::string_view(error.what()).find(part) == std::string_view::npos) {
        return ::testing::AssertionFailure() << "'" << error.what() << "' lacks '" << part << "'";
      }
    }
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace tindra::testing
