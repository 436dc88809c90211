// Compares our declaration of a C function with its vendor's.
#pragma once

#include <string>
#include <type_traits>

namespace tindra::testing {

// comgr's handles are structs of one 64-bit word, which are passed as a pointer is.
template <class T>
concept WordStruct = requires(T x) {
  x.handle;
}
&&sizeof(T) == sizeof(void*);

// How a value is passed. A pointer to a number includes the number's size, as the callee writes it.
template <class T>
std::string passed_as() {
  if constexpr (std::is_pointer_v<T>) {
    using Target = std::remove_cv_t<std::remove_pointer_t<T>>;
    if constexpr (std::is_arithmetic_v<Target> || std::is_pointer_v<Target> || WordStruct<Target>) {
      return "*" + passed_as<Target>();
    } else {
      return "handle";
    }
  } else if constexpr (WordStruct<T>) {
    return "handle";
  } else if constexpr (std::is_void_v<T>) {
    return "void";
  } else if constexpr (std::is_floating_point_v<T>) {
    return "f" + std::to_string(8 * sizeof(T));
  } else {
    static_assert(std::is_integral_v<T> || std::is_enum_v<T>);
    return "int" + std::to_string(8 * sizeof(T));
  }
}

template <class Result, class... Parameters>
std::string signature(Result (*)(Parameters...)) {
  return (passed_as<Result>() + ... + (" " + passed_as<Parameters>()));
}

}  // namespace tindra::testing

// It names the vendor's function without referring to it, so the test links to no driver.
#define EXPECT_SAME_SIGNATURE(function, Result, ...)                                   \
  EXPECT_EQ(tindra::testing::signature(decltype(&::function){}),                       \
            tindra::testing::signature(static_cast<Result (*)(__VA_ARGS__)>(nullptr))) \
      << #function;
