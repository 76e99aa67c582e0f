# The package is put together in python/hindstat, which is also what a wheel holds. On the stable
# ABI any Python's headers will do, and no Python library is linked.
if(NOT PYTHON_INCLUDE_DIR AND NOT CMAKE_CROSSCOMPILING)
    execute_process(COMMAND python3 -c "import sysconfig; print(sysconfig.get_path('include'))"
                    OUTPUT_VARIABLE headers OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    find_path(PYTHON_INCLUDE_DIR Python.h HINTS ${headers} NO_DEFAULT_PATH)
endif()
if(NOT PYTHON_INCLUDE_DIR)
    message(NOTICE "Left out the Python module: it needs Python.h, in PYTHON_INCLUDE_DIR")
    return()
endif()

set(HINDSTAT_PYTHON_DIR lib/python3/dist-packages CACHE STRING
    "Where the Python package is installed, under the prefix")
set(package ${PROJECT_BINARY_DIR}/python/hindstat)
get_filename_component(installed ${HINDSTAT_PYTHON_DIR}/hindstat ABSOLUTE
                       BASE_DIR ${CMAKE_INSTALL_PREFIX}/)
file(RELATIVE_PATH libdir_from_package ${installed} ${CMAKE_INSTALL_FULL_LIBDIR})

# Like the other adapters it does not link the recorder. Its run path is for dlopen.
add_library(hindstat_python MODULE module.c series.c span.c ../adapter.c)
set_target_properties(hindstat_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
    LIBRARY_OUTPUT_DIRECTORY ${package} BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH "$ORIGIN;$ORIGIN/${libdir_from_package}")
target_include_directories(hindstat_python SYSTEM PRIVATE ${PYTHON_INCLUDE_DIR})
target_link_libraries(hindstat_python PRIVATE $<TARGET_FILE:hindstat_static> ${CMAKE_DL_LIBS})
target_link_options(hindstat_python PRIVATE LINKER:--gc-sections)
add_dependencies(hindstat_python hindstat hindstat_static)

get_target_property(soversion hindstat SOVERSION)
file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ../../lib/libhindstat.so.${soversion} ${package}/libhindstat.so.${soversion}
     SYMBOLIC)
file(GLOB scripts CONFIGURE_DEPENDS hindstat/*.py hindstat/*.pyi hindstat/py.typed)
foreach(script IN LISTS scripts)
    configure_file(${script} ${package} COPYONLY)
endforeach()

install(TARGETS hindstat_python DESTINATION ${HINDSTAT_PYTHON_DIR}/hindstat)
install(FILES ${scripts} DESTINATION ${HINDSTAT_PYTHON_DIR}/hindstat)
