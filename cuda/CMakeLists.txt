# The tests compile these same files as C++, against tests/emulator.
set(sources advantages.cu devices.cu frame_sender.cu graph_arrays.cu moments.cu policy.cu runtime.cu)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(DAGPOOL_CUDA_SOURCES ${sources} PARENT_SCOPE)

if(NOT DAGPOOL_WITH_CUDA)
  return()
endif()

add_library(dagpool_cuda STATIC ${sources})
# Headers are read once for each unit and architecture. VectorEnv links only the first unit.
set_source_files_properties(devices.cu frame_sender.cu graph_arrays.cu runtime.cu PROPERTIES UNITY_GROUP sending)
set_source_files_properties(advantages.cu moments.cu policy.cu PROPERTIES UNITY_GROUP learning)
set_target_properties(dagpool_cuda PROPERTIES
  UNITY_BUILD ON
  UNITY_BUILD_MODE GROUP
  CUDA_STANDARD 20
  CUDA_STANDARD_REQUIRED ON
  CUDA_RUNTIME_LIBRARY Static
  CUDA_VISIBILITY_PRESET hidden)
target_compile_options(dagpool_cuda PRIVATE -lineinfo --threads=0)
if(DAGPOOL_WERROR)
  target_compile_options(dagpool_cuda PRIVATE --Werror=all-warnings -Xptxas=--warn-on-spills,--warning-as-error)
endif()
find_package(CUDAToolkit REQUIRED)
target_link_libraries(dagpool_cuda PUBLIC CUDA::cudart_static ${CMAKE_DL_LIBS})
