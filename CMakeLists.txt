cmake_minimum_required(VERSION 3.16)

file(STRINGS include/hindstat/hindstat.h version_line REGEX "^#define HST_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(hindstat VERSION ${version} LANGUAGES C
        DESCRIPTION "Records counters, latencies and spans into SQLite")

# Inside another project, only the library is built unless more is asked for.
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" stands_alone)
option(HINDSTAT_TOOLS "Build the CLI, the adapters, the SQLite extension and the examples"
       ${stands_alone})
option(HINDSTAT_PYTHON "Build the Python module if Python's headers are found" ${stands_alone})
option(HINDSTAT_INSTALL "Install the library, its headers and its CMake package" ${stands_alone})
option(HINDSTAT_TESTS "Build the tests and the benchmark (needs cmocka and Python 3)" OFF)
option(HINDSTAT_WERROR "Treat warnings as errors" OFF)

if(stands_alone)
    set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
    if(NOT CMAKE_BUILD_TYPE)
        set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
    endif()
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
set(library_packages "sqlite3>=3.37" yaml-0.1 libzstd libelf) # 3.37 brought STRICT tables.
pkg_check_modules(HINDSTAT_DEPS REQUIRED IMPORTED_TARGET ${library_packages})

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -ffunction-sections -fdata-sections
                    $<$<BOOL:${HINDSTAT_WERROR}>:-Werror>)
include_directories(. include ${HINDSTAT_DEPS_INCLUDE_DIRS})

add_subdirectory(store)
add_subdirectory(recorder)
if(HINDSTAT_TOOLS)
    add_subdirectory(query)
    add_subdirectory(examples)
endif()
if(HINDSTAT_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()

if(stands_alone)
    # After a `sudo cmake --install` the list is root's, and a later install could not rewrite it.
    install(CODE "file(REMOVE [[${PROJECT_BINARY_DIR}/install_manifest.txt]])")
endif()
if(stands_alone AND HINDSTAT_TOOLS)
    include(packages.cmake)
endif()
