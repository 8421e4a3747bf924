# The extensions only convert arguments, and take several times as long to compile at -O3.
add_compile_options(-O1)

file(GLOB core_sources CONFIGURE_DEPENDS extensions/core_*.cpp)
pybind11_add_module(_core NO_EXTRAS ${core_sources})
set_target_properties(_core PROPERTIES UNITY_BUILD ON)
target_link_libraries(_core PRIVATE dagpool_host)
# For the benchmark's records. Outside a checkout the commit is empty.
execute_process(
  COMMAND git --git-dir=.git describe --always --dirty --abbrev=12 --exclude=*
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
file(CONFIGURE OUTPUT build_facts.cpp @ONLY CONTENT [[
namespace dagpool {
extern const char* const kCommit = "@commit@";
extern const char* const kCompiler = "@CMAKE_CXX_COMPILER_ID@-@CMAKE_CXX_COMPILER_VERSION@";
extern const char* const kTorchVersion = "@DAGPOOL_TORCH_VERSION@";
}
]])
target_sources(_core PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/build_facts.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/build_facts.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# It gets no path to libtorch: it must use the one that `import torch` has loaded.
if(TARGET dagpool_torch)
  Python_add_library(_libtorch MODULE WITH_SOABI extensions/libtorch_module.cpp)
  target_link_libraries(_libtorch PRIVATE dagpool_torch dagpool_host)
endif()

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
# Dropping what it does not call lets that libc be an older one.
add_library(dagpool_spark MODULE spark/jni.cpp spark/old_glibc.cpp)
target_link_libraries(dagpool_spark PRIVATE dagpool_host)
target_link_options(dagpool_spark PRIVATE -static-libstdc++ -static-libgcc
                    LINKER:--exclude-libs,ALL,--gc-sections)

if(SKBUILD)
  install(TARGETS dagpool_spark DESTINATION dagpool/spark)
  install(DIRECTORY spark/ DESTINATION dagpool/spark FILES_MATCHING PATTERN *.java)
  install(DIRECTORY ../config/ DESTINATION dagpool/recipes FILES_MATCHING PATTERN *.yaml)
  foreach(extension _core _trainer _libtorch _cuda)
    if(TARGET ${extension})
      install(TARGETS ${extension} DESTINATION dagpool)
    endif()
  endforeach()
endif()
