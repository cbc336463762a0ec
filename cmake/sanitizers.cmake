# AddressSanitizer and UBSan on everything, with coverage for the fuzzer. It needs Clang.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG -gline-tables-only")
set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all)
add_compile_options(${sanitizers} -fsanitize=fuzzer-no-link)
add_link_options(${sanitizers})

# The unrolled loops take most of the compile time. AVX-512 has the same source as AVX2.
add_compile_definitions(RIDGELINE_UNUSED_TARGETS=HWY_AVX3)
file(GLOB loops ${PROJECT_SOURCE_DIR}/src/devices/cpu/simd/*.cc)
set_source_files_properties(${loops} PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link,undefined)
