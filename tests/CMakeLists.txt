# The target `tests` builds all that runs anywhere, and `gpu_tests` what needs a GPU.
include(FetchContent)
set(INSTALL_GTEST OFF)
# The system's libraries are of no use on another processor, but Debian has their source too.
if(CMAKE_CROSSCOMPILING AND EXISTS /usr/src/googletest/CMakeLists.txt)
  set(FETCHCONTENT_SOURCE_DIR_GOOGLETEST /usr/src/googletest)
endif()
FetchContent_Declare(googletest
  GIT_REPOSITORY https://github.com/google/googletest.git
  GIT_TAG v1.17.0
  GIT_SHALLOW ON
  SYSTEM
  FIND_PACKAGE_ARGS NAMES GTest CONFIG)
FetchContent_MakeAvailable(googletest)

# Tests name only the settings that matter to them.
add_compile_options(-Wno-missing-field-initializers)
# Under sanitizers, GCC sees uninitialised values that are not there; the plain build still warns.
# UBSan's checks of pointers would take most of the time, and ASan finds a bad one once it is used.
set(asan -g1 -UNDEBUG -D_GLIBCXX_ASSERTIONS -fsanitize=address,undefined -fno-sanitize-recover=all
  -fno-sanitize=null,vptr,pointer-overflow,object-size
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
set(tsan -g1 -fsanitize=thread)
add_custom_target(tests)

# For the tests' own code, which takes far longer to optimise than to run.
function(dagpool_compile_quickly name)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON)
  target_compile_options(${name} PRIVATE -O0)
endfunction()

# LAUNCHER is the command that the test runs under.
function(dagpool_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;LAUNCHER")
  add_executable(${name} ${arg_SOURCES})
  dagpool_compile_quickly(${name})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock_main)
  add_test(NAME ${name} COMMAND ${arg_LAUNCHER} ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${name}> --gtest_brief=1)
  add_dependencies(tests ${name})
endfunction()

# cuda/ and the emulator on a build of host/, whose sanitizers they take over.
function(dagpool_add_emulated_cuda name host)
  add_library(${name} STATIC ${DAGPOOL_CUDA_SOURCES}
    emulator/blocks.cpp emulator/devices.cpp emulator/runtime.cpp)
  target_include_directories(${name} PUBLIC emulator/include)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON)
  target_compile_definitions(${name} PUBLIC DAGPOOL_EMULATED)
  target_compile_options(${name} PRIVATE -fno-strict-aliasing -Wno-unknown-pragmas)
  target_link_libraries(${name} PUBLIC ${host})
endfunction()
set_source_files_properties(${DAGPOOL_CUDA_SOURCES} PROPERTIES LANGUAGE CXX)

function(dagpool_add_replay_module name trainers)
  pybind11_add_module(${name} NO_EXTRAS support/replay_module.cpp)
  dagpool_compile_quickly(${name})
  target_compile_definitions(${name} PRIVATE DAGPOOL_MODULE=${name})
  target_link_libraries(${name} PRIVATE wide_kernels dagpool_torch ${trainers})
  target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL)
endfunction()

dagpool_add_simd_build(wide_kernels wide 16 -O1 -Wno-psabi)

# host/
set(checked_host dagpool_host)
if(DAGPOOL_SANITIZER STREQUAL "address")
  set(checked_host host_asan)
  dagpool_add_host_library(host_asan ${asan})
elseif(DAGPOOL_SANITIZER STREQUAL "thread")
  dagpool_add_host_library(host_tsan ${tsan})
  # Older ThreadSanitizers cannot start under the address randomisation of newer kernels.
  execute_process(COMMAND setarch -R true RESULT_VARIABLE setarch_failed OUTPUT_QUIET ERROR_QUIET)
  if(NOT setarch_failed)
    set(fixed_addresses setarch -R)
  endif()
  dagpool_add_test(host_tsan_test LIBRARIES wide_kernels host_tsan LAUNCHER ${fixed_addresses} SOURCES
    host/env_batch_test.cpp host/rollouts_test.cpp host/search_test.cpp host/simulator_test.cpp)
endif()
dagpool_add_test(host_test LIBRARIES wide_kernels ${checked_host} SOURCES
  host/action_space_test.cpp host/api_test.cpp host/env_batch_test.cpp host/event_queues_test.cpp host/heuristics_test.cpp
  host/critic_test.cpp host/deployment_test.cpp host/live_scheduler_test.cpp
  host/huge_pages_test.cpp host/interpolation_test.cpp host/learning_test.cpp host/rollouts_test.cpp
  host/long_queue_test.cpp host/saved_state_test.cpp host/search_test.cpp host/simulator_test.cpp host/workload_test.cpp)
dagpool_add_test(allocation_test LIBRARIES dagpool_host SOURCES host/allocation_test.cpp)

add_executable(compare ${PROJECT_SOURCE_DIR}/examples/cpp/compare.cpp)
target_link_libraries(compare PRIVATE dagpool::host)
add_dependencies(tests compare)

# A function that the linker could share between instruction sets would crash older processors.
if(TARGET dagpool_host_avx2)
  add_test(NAME simd_symbols_test COMMAND_EXPAND_LISTS
    COMMAND sh -c "nm -C \"$@\" > symbols && ! grep ' [WT] ' symbols" --
    $<TARGET_OBJECTS:dagpool_host_avx2> $<TARGET_OBJECTS:dagpool_host_avx512>)
endif()

if(NOT TARGET libtorch)
  return()
endif()

# cuda/ and trainers/, on the emulator
set(trainer_tests
  cuda/graph_arrays_test.cpp trainers/device_test.cpp trainers/kernels_test.cpp trainers/trainer_test.cpp)
dagpool_add_emulated_cuda(cuda_checked ${checked_host})
dagpool_add_trainers_library(trainers_checked ${checked_host} cuda_checked)
foreach(library cuda_checked trainers_checked)
  target_compile_options(${library} PRIVATE -O1)
endforeach()
dagpool_add_test(emulator_test LIBRARIES cuda_checked SOURCES emulator/emulator_test.cpp)
dagpool_add_test(trainers_test LIBRARIES wide_kernels dagpool_torch trainers_checked SOURCES ${trainer_tests})
# It takes longer than all the others together, so its halves run side by side.
add_test(NAME trainers_test_2 COMMAND trainers_test --gtest_brief=1)
set(halves OMP_NUM_THREADS=1 GTEST_TOTAL_SHARDS=2)
set_tests_properties(trainers_test PROPERTIES ENVIRONMENT "${halves};GTEST_SHARD_INDEX=0" LABELS slow)
set_tests_properties(trainers_test_2 PROPERTIES ENVIRONMENT "${halves};GTEST_SHARD_INDEX=1" LABELS slow)

dagpool_add_emulated_cuda(cuda_emulated dagpool_host)
dagpool_add_trainers_library(trainers_emulated dagpool_host cuda_emulated)
dagpool_add_replay_module(replay_emulated trainers_emulated)
pybind11_add_module(sender_emulated NO_EXTRAS support/sender_module.cpp)
dagpool_compile_quickly(sender_emulated)
target_link_libraries(sender_emulated PRIVATE cuda_emulated)
target_link_options(sender_emulated PRIVATE LINKER:--exclude-libs,ALL)
add_dependencies(tests replay_emulated sender_emulated)

# The same on a real GPU
if(TARGET dagpool_cuda)
  add_executable(trainers_gpu_test ${trainer_tests})
  target_link_libraries(trainers_gpu_test PRIVATE wide_kernels dagpool_torch dagpool_trainers GTest::gmock_main)
  dagpool_add_replay_module(replay_gpu dagpool_trainers)
  add_custom_target(gpu_tests DEPENDS trainers_gpu_test replay_gpu)
endif()
