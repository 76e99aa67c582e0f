pkg_check_modules(CLI_DEPS REQUIRED IMPORTED_TARGET smartcols zlib)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
add_library(query STATIC ${sources})
target_link_libraries(query PUBLIC store_reading PkgConfig::CLI_DEPS)

# It holds its own copy of the library, and so runs from any prefix.
add_executable(hindstat_cli main.c)
set_target_properties(hindstat_cli PROPERTIES OUTPUT_NAME hindstat)
target_link_libraries(hindstat_cli PRIVATE query)
target_link_options(hindstat_cli PRIVATE LINKER:--gc-sections)
install(TARGETS hindstat_cli)
