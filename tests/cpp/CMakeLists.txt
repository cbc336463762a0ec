need(gtest/gtest.h libgtest-dev)
find_package(GTest REQUIRED)

file(GLOB tests CONFIGURE_DEPENDS *_test.cc)
add_executable(ridgeline_tests ${tests})
set_target_properties(ridgeline_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(ridgeline_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ridgeline_tests PRIVATE ridgeline::static fmt::fmt GTest::gtest_main)
add_test(NAME ridgeline_tests COMMAND ridgeline_tests)

if(RIDGELINE_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()

# These objects take the place of the library's own. The kernels stay uninstrumented.
file(GLOB threaded CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/queue/*.cc)
list(FILTER threaded EXCLUDE REGEX "(open_batch|options|page_table|row_rules|scaling|self_test).cc")
add_executable(queue_race_tests queue_test.cc ${threaded} ${PROJECT_SOURCE_DIR}/src/capi/queues.cc)
set_target_properties(queue_race_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                      EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(queue_race_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(queue_race_tests PRIVATE -fsanitize=thread -O1 -g1)
target_link_options(queue_race_tests PRIVATE -fsanitize=thread)
target_link_libraries(queue_race_tests PRIVATE ridgeline::static fmt::fmt GTest::gtest_main)
add_test(NAME queue_race_tests COMMAND queue_race_tests)
