# Sets DAGPOOL_WITH_PYTHON. If it is true, pybind11 is loaded and the target `libtorch` exists.
set(DAGPOOL_WITH_PYTHON OFF)
if(NOT DAGPOOL_PYTHON)
  message(STATUS "dagpool: leaving out the trainers and the bindings, as DAGPOOL_PYTHON is off")
  return()
endif()

# find_package(Torch) fails for a CUDA build of torch on a machine without the toolkit. Only
# libtorch's CPU libraries are linked, so ask Python where they are instead. The CUDA kernels do not
# use libtorch, and its own CUDA operators register themselves when Python imports torch.
find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
set(failure "no Python 3.10 or later with its headers was found")
if(Python_FOUND)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -W ignore -c "import sys, pybind11, torch; print(pybind11.get_cmake_dir(), torch.__version__, torch.__path__[0], sys.base_prefix, int(torch.compiled_with_cxx11_abi()), sep=';', end='')"
    OUTPUT_VARIABLE facts ERROR_VARIABLE errors)
  string(REGEX MATCH "[^\n]+\n?$" failure "${errors}")
  string(STRIP "${Python_EXECUTABLE} says: ${failure}" failure)
endif()
if(NOT facts)
  if(NOT DAGPOOL_PYTHON STREQUAL "AUTO")
    message(FATAL_ERROR "The trainers and the bindings need torch and pybind11, but ${failure}")
  endif()
  message(STATUS "dagpool: leaving out the trainers and the bindings, which need torch and pybind11: ${failure}")
  return()
endif()

list(POP_FRONT facts pybind11_ROOT DAGPOOL_TORCH_VERSION torch_root python_prefix torch_cxx11_abi)
if(NOT torch_cxx11_abi)
  message(FATAL_ERROR "torch ${DAGPOOL_TORCH_VERSION} uses the old C++ ABI: install torch 2.11 or later")
endif()
find_package(pybind11 3 CONFIG REQUIRED)

# PyPI's torch keeps its headers and libraries in the package, and conda's under the prefix.
set(where PATHS ${torch_root} ${python_prefix} NO_DEFAULT_PATH NO_CACHE REQUIRED)
find_path(torch_include ATen/ATen.h ${where} PATH_SUFFIXES include)
find_library(torch_cpu torch_cpu ${where} PATH_SUFFIXES lib)
find_library(c10 c10 ${where} PATH_SUFFIXES lib)
add_library(libtorch INTERFACE)
target_include_directories(libtorch SYSTEM INTERFACE
  ${torch_include} ${torch_include}/torch/csrc/api/include)
target_link_libraries(libtorch INTERFACE ${torch_cpu} ${c10})

set(DAGPOOL_WITH_PYTHON ON)
message(STATUS "dagpool: building the trainers and the bindings, with torch ${DAGPOOL_TORCH_VERSION} in ${torch_root}")
