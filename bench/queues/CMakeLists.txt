add_executable(queue_client client.cc)
set_target_properties(queue_client PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_options(queue_client PRIVATE -idirafter${ORT_INCLUDE_DIR})
target_link_libraries(queue_client PRIVATE ridgeline::static fmt::fmt)
