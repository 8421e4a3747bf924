cmake_minimum_required(VERSION 3.26)  # earlier ones cannot ask nvcc for C++20
project(dagpool LANGUAGES CXX)

option(DAGPOOL_TESTS "Build the tests" OFF)
option(DAGPOOL_WERROR "Treat warnings as errors" OFF)
set(DAGPOOL_CUDA AUTO CACHE STRING "Build the CUDA kernels: ON, OFF, or AUTO (if nvcc is there)")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow>")
if(DAGPOOL_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Werror>)
endif()

# The compiler decides, not the presence of a GPU: what is built here may run elsewhere.
set(DAGPOOL_WITH_CUDA ${DAGPOOL_CUDA})
if(DAGPOOL_CUDA STREQUAL "AUTO")
  include(CheckLanguage)
  check_language(CUDA)
  set(DAGPOOL_WITH_CUDA OFF)
  if(CMAKE_CUDA_COMPILER)
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_version)
    if(nvcc_version MATCHES "release ([0-9]+)" AND CMAKE_MATCH_1 GREATER_EQUAL 12)
      set(DAGPOOL_WITH_CUDA ON)
    else()
      message(WARNING "The CUDA kernels need nvcc 12 or later, and are left out")
    endif()
  endif()
endif()
if(DAGPOOL_WITH_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES 80-real 90)  # 90 with PTX, for later GPUs
  endif()
  enable_language(CUDA)
endif()

find_package(Threads REQUIRED)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(
  COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
  OUTPUT_VARIABLE pybind11_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
find_package(pybind11 3 CONFIG REQUIRED)

add_subdirectory(host)
add_subdirectory(cuda)
add_subdirectory(trainers)
add_subdirectory(bindings)
if(DAGPOOL_TESTS)
  enable_testing()
  add_subdirectory(tests EXCLUDE_FROM_ALL)
  find_package(benchmark CONFIG QUIET)
  if(benchmark_FOUND)
    add_subdirectory(bench EXCLUDE_FROM_ALL)
    add_dependencies(tests benchmarks)
  endif()
endif()
