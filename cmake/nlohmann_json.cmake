# Provides nlohmann_json::nlohmann_json, which is only headers. It is the system's if there is one,
# else that of the Python package which pyproject.toml asks for, and is fetched otherwise.
find_package(nlohmann_json 3.10 CONFIG QUIET GLOBAL)

if(NOT TARGET nlohmann_json::nlohmann_json AND Python_EXECUTABLE)
  # Importing the package would need one more, so it is only looked up.
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
      "import importlib.util as u; print(*u.find_spec('nlohmann_json').submodule_search_locations)"
    OUTPUT_VARIABLE json_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(json_package AND EXISTS "${json_package}/include/nlohmann/json.hpp")
    add_library(nlohmann_json::nlohmann_json INTERFACE IMPORTED GLOBAL)
    target_include_directories(nlohmann_json::nlohmann_json INTERFACE "${json_package}/include")
  endif()
endif()

if(NOT TARGET nlohmann_json::nlohmann_json)
  message(STATUS "Fetching nlohmann's JSON library. To build without a network, install it first: "
    "nlohmann-json3-dev from Debian, or nlohmann-json from PyPI")
  include(FetchContent)
  FetchContent_Declare(nlohmann_json
    GIT_REPOSITORY https://github.com/nlohmann/json.git
    GIT_TAG v3.12.0
    GIT_SHALLOW ON)
  FetchContent_MakeAvailable(nlohmann_json)
endif()
