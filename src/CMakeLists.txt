find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(tindra STATIC ${sources})
add_library(tindra::tindra ALIAS tindra)
target_include_directories(tindra PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE .)
target_compile_options(tindra PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
target_link_libraries(tindra PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
