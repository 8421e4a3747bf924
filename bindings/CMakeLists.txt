pybind11_add_module(_core NO_EXTRAS
  extensions/core_env_batch.cpp extensions/core_learning.cpp extensions/core_module.cpp
  extensions/core_networks.cpp extensions/core_plugin.cpp extensions/core_python_schedulers.cpp
  extensions/core_rollouts.cpp extensions/core_schedulers.cpp
  extensions/core_settings.cpp extensions/core_workload.cpp)
target_link_libraries(_core PRIVATE dagpool_host)
# For the benchmark's records. Outside a checkout the commit is empty.
execute_process(
  COMMAND git --git-dir=.git describe --always --dirty --abbrev=12 --exclude=*
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
set_property(SOURCE extensions/core_module.cpp PROPERTY COMPILE_DEFINITIONS
  DAGPOOL_COMMIT="${commit}"
  DAGPOOL_COMPILER="${CMAKE_CXX_COMPILER_ID}-${CMAKE_CXX_COMPILER_VERSION}"
  DAGPOOL_TORCH_VERSION="${DAGPOOL_TORCH_VERSION}")

# It gets no path to libtorch: it must use the one that `import torch` has loaded.
pybind11_add_module(_libtorch NO_EXTRAS extensions/libtorch_module.cpp)
target_link_libraries(_libtorch PRIVATE dagpool_torch dagpool_host)

pybind11_add_module(_trainer NO_EXTRAS extensions/trainer_module.cpp)
target_link_libraries(_trainer PRIVATE dagpool_trainers)
# Keeps our static CUDA runtime apart from the one that torch loads.
target_link_options(_trainer PRIVATE LINKER:--exclude-libs,ALL)

if(TARGET dagpool_cuda)
  pybind11_add_module(_cuda NO_EXTRAS extensions/cuda_module.cpp)
  target_link_libraries(_cuda PRIVATE dagpool_cuda dagpool_host)
  target_link_options(_cuda PRIVATE LINKER:--exclude-libs,ALL)
endif()

# The plug-in's library goes to other machines inside a jar, so it needs no more than their libc.
add_library(dagpool_spark MODULE spark/jni.cpp)
target_link_libraries(dagpool_spark PRIVATE dagpool_host)
target_link_options(dagpool_spark PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)

if(SKBUILD)
  install(TARGETS dagpool_spark DESTINATION dagpool/spark)
  install(DIRECTORY spark/ DESTINATION dagpool/spark FILES_MATCHING PATTERN *.java)
  install(TARGETS _core _libtorch _trainer DESTINATION dagpool)
  if(TARGET _cuda)
    install(TARGETS _cuda DESTINATION dagpool)
  endif()
endif()
