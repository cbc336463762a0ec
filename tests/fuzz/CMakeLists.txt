add_library(fuzz_targets OBJECT targets.cc fuzzer.cc mutate_message.cc)
target_include_directories(fuzz_targets PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fuzz_targets PUBLIC ridgeline::static fmt::fmt)
if(NOT RIDGELINE_SANITIZE)
  set_target_properties(fuzz_targets PROPERTIES EXCLUDE_FROM_ALL ON)  # Only for clang-tidy.
  return()
endif()

add_executable(fuzzer)
set_target_properties(fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(fuzzer PRIVATE fuzz_targets)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer LINKER:--wrap=mmap,--wrap=_Znwm)
