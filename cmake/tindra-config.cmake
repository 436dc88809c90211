# What find_package(tindra) reads. It defines the target tindra::tindra.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/tindra-targets.cmake)
