# Each vendor's device is built if its headers are found. None is linked: its library is loaded when
# the device is asked for. -DRIDGELINE_<NAME>=OFF leaves one out.
set(vendor_flags "")

# vendor_device(NAME HEADER SOURCES... [PATHS ...] [SUFFIXES ...]) takes SOURCES out of `sources` unless
# it finds HEADER.
function(vendor_device name header)
  cmake_parse_arguments(PARSE_ARGV 2 given "" "IF" "SOURCES;PATHS;SUFFIXES")
  option(RIDGELINE_${name} "Build that device, if ${header} is found" ON)
  find_path(${name}_INCLUDE_DIR ${header} PATHS ${given_PATHS} PATH_SUFFIXES ${given_SUFFIXES})
  set(found 0)
  if(RIDGELINE_${name} AND ${name}_INCLUDE_DIR AND NOT given_IF STREQUAL "0")
    set(found 1)
    set_property(SOURCE ${given_SOURCES} APPEND PROPERTY COMPILE_OPTIONS -idirafter${${name}_INCLUDE_DIR})
  else()
    list(REMOVE_ITEM sources ${given_SOURCES})
  endif()
  set(sources ${sources} PARENT_SCOPE)
  set(with_${name} ${found} PARENT_SCOPE)
  set(vendor_flags "${vendor_flags}#define RIDGELINE_WITH_${name} ${found}\n" PARENT_SCOPE)
endfunction()

set(devices ${PROJECT_SOURCE_DIR}/src/devices)
foreach(folder opencl cuda onednn ort)
  file(GLOB ${folder}_sources CONFIGURE_DEPENDS ${devices}/${folder}/*.cc)
endforeach()
set(toolkits $ENV{CUDA_HOME} /usr/local/cuda)

vendor_device(OPENCL CL/cl.h SOURCES ${opencl_sources})
vendor_device(CUDA cublasLt.h SOURCES ${cuda_sources} PATHS ${toolkits} SUFFIXES include)
vendor_device(CUDNN cudnn.h SOURCES ${devices}/cuda/cudnn.cc IF ${with_CUDA} PATHS ${toolkits} SUFFIXES include)
vendor_device(ORT onnxruntime_c_api.h SOURCES ${ort_sources} SUFFIXES onnxruntime onnxruntime/core/session)

# Version 3 has another C API.
find_path(ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.h)
set(is_onednn_2 0)
if(ONEDNN_INCLUDE_DIR)
  file(STRINGS ${ONEDNN_INCLUDE_DIR}/oneapi/dnnl/dnnl_version.h major REGEX "DNNL_VERSION_MAJOR 2$")
  list(LENGTH major is_onednn_2)
endif()
vendor_device(ONEDNN oneapi/dnnl/dnnl.h SOURCES ${onednn_sources} IF ${is_onednn_2})

file(CONFIGURE OUTPUT generated/runtime/vendor_devices.h CONTENT "#pragma once\n${vendor_flags}")
set_source_files_properties(src/runtime/device_registry.cc PROPERTIES
                            INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)
