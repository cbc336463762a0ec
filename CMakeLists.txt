cmake_minimum_required(VERSION 3.22)
project(ridgeline VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-math-errno
                    -fno-semantic-interposition)

include(cmake/dependencies.cmake)

set(RIDGELINE_BUILD_CONFIG "" CACHE FILEPATH "Build only what this file lists; see docs/small-builds.md")
if(RIDGELINE_BUILD_CONFIG)
  include(cmake/small_build.cmake)
  return()
endif()

option(RIDGELINE_SANITIZE "Build with sanitizers, and build the fuzzer" OFF)
if(RIDGELINE_SANITIZE)
  include(cmake/sanitizers.cmake)
endif()

need(simdjson.h libsimdjson-dev)
need(boost/beast.hpp libboost-dev)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  need(xbyak/xbyak.h libxbyak-dev)
endif()
find_package(simdjson REQUIRED)
find_library(MINIZIP_LIBRARY minizip REQUIRED)

set(libraries fmt::fmt simdjson::simdjson Threads::Threads ${SODIUM_LIBRARY}
    ${MINIZIP_LIBRARY} ${CMAKE_DL_LIBS})
if(RIDGELINE_SANITIZE OR CMAKE_BUILD_TYPE STREQUAL Debug)
  list(APPEND libraries hwy)  # For its assertions; otherwise its headers are enough.
endif()

# Compiled once, for both libraries.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cc)
include(cmake/vendor_devices.cmake)
add_library(ridgeline_objects OBJECT ${sources})
target_include_directories(ridgeline_objects PUBLIC include src)
target_link_libraries(ridgeline_objects PUBLIC ${libraries}
                      PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(src/serve/service.cc PROPERTIES
                            COMPILE_DEFINITIONS RIDGELINE_VERSION="${PROJECT_VERSION}")

include(cmake/embedded_text.cmake)

add_library(ridgeline_static STATIC $<TARGET_OBJECTS:ridgeline_objects>)
add_library(ridgeline_shared SHARED $<TARGET_OBJECTS:ridgeline_objects>)
foreach(kind static shared)
  add_library(ridgeline::${kind} ALIAS ridgeline_${kind})
  set_target_properties(ridgeline_${kind} PROPERTIES OUTPUT_NAME ridgeline EXPORT_NAME ${kind})
  target_compile_features(ridgeline_${kind} PUBLIC cxx_std_20)
  target_include_directories(ridgeline_${kind}
                             PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(ridgeline_${kind} PRIVATE ${libraries})
endforeach()
set_target_properties(ridgeline_shared PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_link_options(ridgeline_shared PRIVATE LINKER:--no-undefined LINKER:-Bsymbolic-functions)

# All that a device plug-in needs: a header.
add_library(ridgeline_plugin INTERFACE)
add_library(ridgeline::plugin ALIAS ridgeline_plugin)
set_target_properties(ridgeline_plugin PROPERTIES EXPORT_NAME plugin)
target_include_directories(ridgeline_plugin INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

# A checkout with a virtual environment is a developer's, who wants everything.
set(developing OFF)
if(EXISTS ${PROJECT_SOURCE_DIR}/.venv)
  set(developing ON)
endif()
option(RIDGELINE_CLI "Build the ridgeline command" ON)
option(RIDGELINE_PYTHON "Build the Python package" ${developing})
option(RIDGELINE_TESTS "Build the C++ tests" ${developing})
option(RIDGELINE_EXAMPLES "Build the examples" ${developing})

if(RIDGELINE_CLI)
  add_subdirectory(cli)
endif()
if(RIDGELINE_PYTHON)
  add_subdirectory(python)
endif()
if(RIDGELINE_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(tests/fuzz)
  add_subdirectory(tests/plugins)
  if(with_ORT)
    add_subdirectory(bench/queues)
  endif()
  if(with_CUDNN)
    add_subdirectory(tests/cuda_simulator)
  endif()
endif()
if(RIDGELINE_EXAMPLES)
  add_subdirectory(examples)
endif()

include(cmake/install.cmake)
