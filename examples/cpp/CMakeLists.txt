cmake_minimum_required(VERSION 3.25)
project(compare LANGUAGES CXX)

# With -DDAGPOOL_SOURCE=FOLDER, this builds dagpool from there instead of finding an installed one.
if(DAGPOOL_SOURCE)
  add_subdirectory(${DAGPOOL_SOURCE} dagpool)
else()
  find_package(dagpool 0.1 REQUIRED)
endif()

add_executable(compare compare.cpp)
target_link_libraries(compare PRIVATE dagpool::host)
