include(${CMAKE_CURRENT_LIST_DIR}/workload/nlohmann_json.cmake)

# The tests build this library again under sanitizers, whose flags are the further arguments.
function(dagpool_add_host_library name)
  set(sources
    batch/rollouts.cpp
    batch/shard.cpp
    batch/thread_pool.cpp
    graph_observation.cpp
    heuristics.cpp
    huge_pages.cpp
    learning/advantages.cpp
    network/architecture.cpp
    network/interpolation.cpp
    network/layout.cpp
    network/tile.cpp
    random.cpp
    simd/instruction_sets.cpp
    simd/simd_network.cpp
    simulator/arrivals.cpp
    simulator/config.cpp
    simulator/durations.cpp
    simulator/event_queues.cpp
    simulator/events.cpp
    simulator/jobs.cpp
    simulator/live_jobs.cpp
    simulator/moves.cpp
    simulator/prefetch.cpp
    simulator/simulator.cpp
    simulator/snapshot.cpp
    simulator/tables.cpp
    vector/arrays.cpp
    vector/env_batch.cpp
    workload/dag_table.cpp
    workload/fields.cpp
    workload/json.cpp
    workload/synthetic.cpp
    workload/text.cpp
    workload/workload.cpp
    workload/workload_file.cpp)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/host/)
  add_library(${name} STATIC ${sources})
  # Fused multiply-adds would make drawn arrivals depend on the processor.
  target_compile_options(${name} PRIVATE -ffp-contract=off PUBLIC ${ARGN})
  target_link_options(${name} PUBLIC ${ARGN})
  target_link_libraries(${name} PUBLIC Threads::Threads PRIVATE nlohmann_json::nlohmann_json)

  set(instruction_sets portable)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND instruction_sets avx2 avx512)
    set(avx2_flags -mavx2 -mfma)
    set(avx512_flags -mavx512f -mavx512dq -mavx512vl -mavx2 -mfma)
  endif()
  foreach(set IN LISTS instruction_sets)
    add_library(${name}_${set} OBJECT ${PROJECT_SOURCE_DIR}/host/simd/kernels_${set}.cpp)
    target_compile_options(${name}_${set} PRIVATE -O2 -funswitch-loops -ffp-contract=fast ${${set}_flags} ${ARGN})
    target_sources(${name} PRIVATE $<TARGET_OBJECTS:${name}_${set}>)
  endforeach()
endfunction()

dagpool_add_host_library(dagpool_host)
