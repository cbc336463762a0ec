find_package(ZLIB REQUIRED)

add_executable(fashion_mnist fashion_mnist/classify.cc)
target_link_libraries(fashion_mnist PRIVATE ridgeline::static fmt::fmt ZLIB::ZLIB)

add_executable(runner runner/runner.cc)
target_link_libraries(runner PRIVATE ridgeline::static)

add_subdirectory(plugin)
