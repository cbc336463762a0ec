need(CLI/CLI.hpp libcli11-dev)
find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(ridgeline_cli ${sources})
set_target_properties(ridgeline_cli PROPERTIES OUTPUT_NAME ridgeline
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(ridgeline_cli PRIVATE RIDGELINE_VERSION="${PROJECT_VERSION}")
target_link_libraries(ridgeline_cli PRIVATE ridgeline::static fmt::fmt CLI11::CLI11
                      nlohmann_json::nlohmann_json)
# These hold large templates and no hot code; optimising them would only slow the build.
set_source_files_properties(main.cc grammar.cc quantize_grammar.cc serve.cc json_report.cc
                            PROPERTIES COMPILE_OPTIONS -O0)
install(TARGETS ridgeline_cli)
