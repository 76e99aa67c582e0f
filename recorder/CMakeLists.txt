file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/recorder/adapters/")
add_library(hindstat_recorder OBJECT ${sources})

set(objects $<TARGET_OBJECTS:hindstat_recorder> $<TARGET_OBJECTS:hindstat_store>)
add_library(hindstat SHARED ${objects})
add_library(hindstat_static STATIC ${objects})
add_library(hindstat::hindstat ALIAS hindstat)
add_library(hindstat::hindstat_static ALIAS hindstat_static)

foreach(library hindstat hindstat_static)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME hindstat)
    target_include_directories(${library} INTERFACE
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    target_link_libraries(${library} PRIVATE ${HINDSTAT_DEPS_LINK_LIBRARIES} m -pthread ${CMAKE_DL_LIBS})
endforeach()

# It is never unloaded: its thread and its fork and exit handlers may outlive a dlclose.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/libhindstat.map)
set_target_properties(hindstat PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 1
                      LINK_DEPENDS ${exports})
target_link_options(hindstat PRIVATE
    LINKER:--version-script=${exports} LINKER:-z,nodelete LINKER:-z,now LINKER:--gc-sections)

if(HINDSTAT_TOOLS)
    add_subdirectory(adapters)
endif()
if(HINDSTAT_PYTHON)
    add_subdirectory(adapters/python)
endif()

# The names of system calls come from the C library's headers, so they fit the target.
execute_process(COMMAND ${CMAKE_C_COMPILER} -E -dM -include sys/syscall.h -x c /dev/null
                OUTPUT_VARIABLE macros)
string(REGEX MATCHALL "#define SYS_[a-z0-9_]+" calls "${macros}")
list(SORT calls)
list(TRANSFORM calls REPLACE "#define SYS_(.*)" "    {\"\\1\", SYS_\\1},\n")
list(JOIN calls "" calls)
file(GENERATE OUTPUT call_names.c CONTENT "#include \"recorder/sources/pmu/calls.h\"
#include <sys/syscall.h>\nconst struct hst_call_name hst_call_names[] = {\n${calls}    {0}};\n")
target_sources(hindstat_recorder PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/call_names.c)

# libpfm4 is loaded at run time, and never linked.
find_path(PFM_HEADERS perfmon/pfmlib.h)
if(NOT PFM_HEADERS)
    message(NOTICE "Left out vendors' names of PMU events: libpfm4's headers were not found")
endif()

if(NOT HINDSTAT_INSTALL)
    return()
endif()

install(TARGETS hindstat hindstat_static EXPORT hindstat)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/hindstat TYPE INCLUDE)

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/hindstat)
install(EXPORT hindstat NAMESPACE hindstat:: FILE hindstat-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(hindstat-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/hindstat-config-version.cmake DESTINATION ${package_dir})

# Paths are relative to the file, so that it holds for any prefix that is given at install time.
file(RELATIVE_PATH headers_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM HINDSTAT_DEPS_STATIC_LIBRARIES PREPEND -l OUTPUT_VARIABLE private_libs)
list(JOIN private_libs " " private_libs)
configure_file(hindstat.pc.in hindstat.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/hindstat.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
