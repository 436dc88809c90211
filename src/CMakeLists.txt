find_package(Threads REQUIRED)

add_library(tindra STATIC)
add_library(tindra::tindra ALIAS tindra)
target_include_directories(tindra PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(tindra PUBLIC cxx_std_20)
target_link_libraries(tindra PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

# GPU kernels are compiled at run time. The sampler's chain is one, and is host code too.
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS *.cuh *.cl mcmc/chain/*.inc)
embed_sources(tindra ${kernels})

# These have options of their own. They come first because the vector kernels take longest.
set(isa backends/cpu/isa)
set(pairs ${isa}/amx.cpp ${isa}/avx512_bf16.cpp)
set(apart ${isa}/avx512.cpp ${isa}/avx2.cpp ${isa}/baseline.cpp ${pairs} backends/cpu/running_totals.cpp
          core/json_parser.cpp core/format.cpp core/version.cpp io/pictures.cpp mcmc/chain/chain.cpp)
target_sources(tindra PRIVATE ${apart})
set_property(SOURCE core/version.cpp PROPERTY COMPILE_DEFINITIONS TINDRA_VERSION="${PROJECT_VERSION}")

# Gives `source` a library's headers. A build for Python takes them from `folder` of the library's
# wheel, and any other finds the system's.
function(use_headers source header wheel folder debian_package)
  if(Python_EXECUTABLE)
    execute_process(
      COMMAND ${Python_EXECUTABLE} -c
              "import importlib.metadata as m; print(m.distribution('${wheel}').locate_file('${folder}'))"
      OUTPUT_VARIABLE hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endif()
  find_path(headers ${header} HINTS ${hint} NO_CACHE)
  if(NOT headers)
    message(FATAL_ERROR "Tindra needs ${header}, which Debian has in ${debian_package}")
  endif()
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${TINDRA_QUICKLY}"
                              INCLUDE_DIRECTORIES ${headers})
endfunction()
use_headers(core/json_parser.cpp nlohmann/json.hpp nlohmann-json nlohmann_json/include nlohmann-json3-dev)
use_headers(core/format.cpp fmt/format.h cmeel-fmt cmeel.prefix/include libfmt-dev)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(TRANSFORM apart PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(REMOVE_ITEM sources ${apart})
# What runs at every step, or for each node of a graph or element of some data.
set(hot "/src/(backends/cpu.*|backends/gpu/streams|compiler|ir|runtime)/[^/]*$|/(checksum|sha256|thread_pool|interrupts|cpu_runners|diagnostics|mixing)\\.cpp$")
set(cold ${sources})
list(FILTER sources INCLUDE REGEX ${hot})
list(FILTER cold EXCLUDE REGEX ${hot})
add_batches(tindra "" ${sources})
add_batches(tindra "${TINDRA_QUICKLY}" ${cold})

if(CMAKE_CROSSCOMPILING)
  # The vector kernels and the little that they call, for a test that need not build all the rest.
  add_library(tindra_vector_kernels OBJECT EXCLUDE_FROM_ALL ${isa}/baseline.cpp
              backends/cpu/vector_kernels.cpp core/dtype.cpp core/format.cpp core/text.cpp ir/op.cpp)
  target_include_directories(tindra_vector_kernels PUBLIC . ${PROJECT_SOURCE_DIR}/include)
endif()

# The vector kernels are one source, built for each instruction set and chosen at run time.
# With the sanitizers, -O3 would triple their build time.
set(vectorise $<$<NOT:$<CONFIG:Sanitize>>:-O3> -fopenmp-simd -fno-math-errno -fno-trapping-math
              -fno-strict-aliasing)
set_source_files_properties(${isa}/baseline.cpp ${isa}/avx2.cpp ${isa}/avx512.cpp ${pairs}
                            backends/cpu/running_totals.cpp io/pictures.cpp mcmc/chain/chain.cpp
                            PROPERTIES COMPILE_OPTIONS "${vectorise}")
set_property(SOURCE ${isa}/baseline.cpp ${isa}/avx2.cpp ${isa}/avx512.cpp APPEND PROPERTY
             COMPILE_OPTIONS -ffp-contract=fast)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_property(SOURCE ${isa}/avx2.cpp APPEND PROPERTY COMPILE_OPTIONS -mavx2 -mfma -mf16c)
  set_property(SOURCE ${isa}/avx512.cpp ${pairs} APPEND PROPERTY COMPILE_OPTIONS -mfma -mavx512f
               -mavx512dq -mavx512bw -mavx512vl -mprefer-vector-width=512)
  set_property(SOURCE ${isa}/amx.cpp APPEND PROPERTY COMPILE_OPTIONS -mamx-tile -mamx-bf16)
  set_property(SOURCE ${isa}/avx512_bf16.cpp APPEND PROPERTY COMPILE_OPTIONS -mavx512bf16)
else()
  set_source_files_properties(${isa}/avx2.cpp ${isa}/avx512.cpp ${pairs} PROPERTIES HEADER_FILE_ONLY ON)
  # GCC would move all of a tile's loads ahead of its products, and then spill some of its sums.
  set_property(SOURCE ${isa}/baseline.cpp APPEND PROPERTY COMPILE_OPTIONS
               $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
endif()
