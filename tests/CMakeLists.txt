pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_package(Python3 3.8 REQUIRED COMPONENTS Interpreter)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_compile_options(-Wno-conversion -fno-omit-frame-pointer)

# Builds a program in which each __wrap_f that it defines takes the place of f.
function(add_test_program name source)
    add_executable(${name} ${source} ${ARGN})
    target_link_libraries(${name} PRIVATE query PkgConfig::CMOCKA)
    file(READ ${source} text)
    if(text MATCHES "tests/unit/failing_allocations.h")
        string(APPEND text "__wrap_malloc __wrap_calloc __wrap_reallocarray")
    endif()
    string(REGEX MATCHALL "__wrap_[a-z0-9_]+" wrapped "${text}")
    if(wrapped)
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
        list(TRANSFORM wrapped REPLACE "__wrap_" "LINKER:--wrap=")
        target_link_options(${name} PRIVATE ${wrapped})
    endif()
endfunction()

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.c)
foreach(source IN LISTS unit_tests)
    get_filename_component(name ${source} NAME_WE)
    add_test_program(${name} ${source})
    add_test(NAME unit.${name} COMMAND ${name})
endforeach()

# Drivers are programs that use the shared library as a user's would. Modules are loaded into them.
file(GLOB drivers CONFIGURE_DEPENDS system/drivers/*.c)
foreach(source IN LISTS drivers)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name}_driver ${source})
    target_link_libraries(${name}_driver PRIVATE hindstat Threads::Threads ${CMAKE_DL_LIBS} m)
    target_link_options(${name}_driver PRIVATE LINKER:--as-needed)
endforeach()
file(GLOB modules CONFIGURE_DEPENDS system/modules/*.c)
foreach(source IN LISTS modules)
    get_filename_component(name ${source} NAME_WE)
    add_library(${name}_module MODULE ${source})
    set_target_properties(${name}_module PROPERTIES PREFIX "" C_VISIBILITY_PRESET default
                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    target_link_libraries(${name}_module PRIVATE hindstat ${CMAKE_DL_LIBS})
    target_link_options(${name}_module PRIVATE LINKER:--as-needed)
endforeach()

# It writes stores as no recorder could in the time of a test: for days, and for many nodes.
add_executable(simulated_fleet system/fleet/simulated_fleet.c)
target_link_libraries(simulated_fleet PRIVATE store_reading)

# For fixtures/make_release.
add_test_program(make_stores fixtures/make_stores.c)

add_subdirectory(system/vendors vendors)

file(GLOB system_tests CONFIGURE_DEPENDS system/test_*.py)
foreach(script IN LISTS system_tests)
    get_filename_component(name ${script} NAME_WE)
    add_test(NAME system.${name} COMMAND Python3::Interpreter -B -m unittest -v ${name}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/system)
    set_tests_properties(system.${name} PROPERTIES ENVIRONMENT TEST_BUILD_DIR=${PROJECT_BINARY_DIR})
endforeach()

# Two servers do most of its work.
set_tests_properties(system.test_clickhouse PROPERTIES TIMEOUT 1800)

add_subdirectory(bench)
add_subdirectory(fuzz)
