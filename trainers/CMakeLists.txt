# find_package(Torch) fails for a CUDA build of torch on a machine without the toolkit. Only
# libtorch's CPU libraries are linked, so ask Python where they are instead. The CUDA kernels do not
# use libtorch, and its own CUDA operators register themselves when Python imports torch.
execute_process(
  COMMAND ${Python_EXECUTABLE} -W ignore -c
          "import sys, torch; print(torch.__version__, torch.__path__[0], sys.base_prefix, int(torch.compiled_with_cxx11_abi()), sep=';', end='')"
  OUTPUT_VARIABLE torch_facts
  COMMAND_ERROR_IS_FATAL ANY)
list(POP_FRONT torch_facts torch_version torch_root python_prefix torch_cxx11_abi)
if(NOT torch_cxx11_abi)
  message(FATAL_ERROR "torch ${torch_version} uses the old C++ ABI: install torch 2.11 or later")
endif()
message(STATUS "Building against torch ${torch_version} in ${torch_root}")
set(DAGPOOL_TORCH_VERSION ${torch_version} PARENT_SCOPE)

# PyPI's torch keeps its headers and libraries in the package, and conda's under the prefix.
set(where PATHS ${torch_root} ${python_prefix} NO_DEFAULT_PATH NO_CACHE REQUIRED)
find_path(torch_include ATen/ATen.h ${where} PATH_SUFFIXES include)
find_library(torch_cpu torch_cpu ${where} PATH_SUFFIXES lib)
find_library(c10 c10 ${where} PATH_SUFFIXES lib)
add_library(libtorch INTERFACE)
target_include_directories(libtorch SYSTEM INTERFACE
  ${torch_include} ${torch_include}/torch/csrc/api/include)
target_link_libraries(libtorch INTERFACE ${torch_cpu} ${c10})

# The few files that include libtorch's headers, each of which takes most of a minute to compile.
add_library(dagpool_torch STATIC optimizer.cpp torch_network.cpp torch_policy.cpp)
target_link_libraries(dagpool_torch PRIVATE libtorch)
target_compile_options(dagpool_torch PRIVATE -O1)

# The rest, on the given builds of host/ and cuda/; the latter may be missing. The tests make more
# of these.
function(dagpool_add_trainers_library name host cuda)
  set(sources checkpoints.cpp device.cpp host_learner.cpp kernel_check.cpp trainer.cpp)
  if(TARGET ${cuda})
    list(APPEND sources cuda_lane.cpp cuda_learner.cpp cuda_network.cpp)
  endif()
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/trainers/)
  add_library(${name} STATIC ${sources})
  target_compile_definitions(${name} PUBLIC DAGPOOL_WITH_CUDA=$<TARGET_EXISTS:${cuda}>)
  target_link_libraries(${name} PUBLIC dagpool_torch $<TARGET_NAME_IF_EXISTS:${cuda}> ${host})
endfunction()

dagpool_add_trainers_library(dagpool_trainers dagpool_host dagpool_cuda)
