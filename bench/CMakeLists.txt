# The target `benchmarks`. They use the instructions of the processor that builds them, with the
# library's generic tuning: tuned for Zen 4, GCC 12 spills registers in the products.
add_custom_target(benchmarks)

function(dagpool_add_benchmark name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${name}.cpp ${arg_SOURCES})
  target_compile_options(${name} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-O2;-march=native;-mtune=generic;-ffp-contract=fast;-Wno-missing-field-initializers>")
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} benchmark::benchmark_main)
  add_dependencies(benchmarks ${name})
endfunction()

dagpool_add_benchmark(simulator_bench LIBRARIES dagpool_host)
dagpool_add_benchmark(plugin_bench LIBRARIES dagpool_host)
dagpool_add_benchmark(simd_bench LIBRARIES dagpool_host)

# Without those instructions, some of which valgrind does not know.
add_executable(fixed_work fixed_work.cpp)
target_compile_options(fixed_work PRIVATE -Wno-missing-field-initializers)
target_link_libraries(fixed_work PRIVATE dagpool_host benchmark::benchmark)
add_dependencies(benchmarks fixed_work)

if(TARGET dagpool_cuda AND TARGET dagpool_trainers)
  dagpool_add_benchmark(cuda_bench SOURCES cuda_peak.cu LIBRARIES dagpool_trainers)
  set_target_properties(cuda_bench PROPERTIES CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY Static)
endif()
