cmake_minimum_required(VERSION 3.22)
project(toy_device CXX)

if(NOT TARGET ridgeline::plugin)
  find_package(ridgeline REQUIRED)
endif()
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

add_library(toy_device MODULE toy_device.cc)
target_compile_features(toy_device PRIVATE cxx_std_20)
target_include_directories(toy_device PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(toy_device PRIVATE ridgeline::plugin)
set_target_properties(toy_device PROPERTIES CXX_VISIBILITY_PRESET hidden)
