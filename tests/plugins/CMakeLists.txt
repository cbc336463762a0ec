function(test_plugin name)
  add_library(${name} MODULE faulty_device.cc)
  target_compile_definitions(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE ridgeline::plugin)
endfunction()

test_plugin(faulty_device ABI=RIDGELINE_PLUGIN_ABI COMPUTES=1)
test_plugin(memory_device ABI=RIDGELINE_PLUGIN_ABI COMPUTES=0)
test_plugin(future_device ABI=999 COMPUTES=0)
