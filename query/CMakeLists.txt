pkg_check_modules(CLI_DEPS REQUIRED IMPORTED_TARGET zlib)

# libdw and the line editor are loaded when they are used, so only their headers are needed here.
pkg_check_modules(libdw REQUIRED libdw)
set_source_files_properties(profile/binaries.c PROPERTIES
                            INCLUDE_DIRECTORIES "${libdw_INCLUDE_DIRS}")

# readline is under the GPL, and so is a program that uses it. libedit has a BSD licence.
option(HINDSTAT_LIBEDIT "Edit the shell's lines with libedit, in place of readline" OFF)
if(HINDSTAT_LIBEDIT)
    set(editor libedit)
    set_source_files_properties(shell/editor.c PROPERTIES COMPILE_DEFINITIONS HST_WITH_LIBEDIT)
else()
    set(editor readline)
endif()
pkg_check_modules(${editor} REQUIRED ${editor})
set_source_files_properties(shell/editor.c PROPERTIES
                            INCLUDE_DIRECTORIES "${${editor}_INCLUDE_DIRS}")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
list(FILTER sources EXCLUDE REGEX "/query/manual/[^/]*$")

# Each NAME.css and NAME.js is embedded as the C string hst_NAME_css or hst_NAME_js.
file(GLOB_RECURSE assets CONFIGURE_DEPENDS *.css *.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
set(embedded "")
foreach(asset IN LISTS assets)
    get_filename_component(name ${asset} NAME)
    string(MAKE_C_IDENTIFIER hst_${name} name)
    file(READ ${asset} bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
    string(APPEND embedded "const char ${name}[] = \"${bytes}\";\n")
endforeach()
file(GENERATE OUTPUT assets.c CONTENT "${embedded}")
list(APPEND sources ${CMAKE_CURRENT_BINARY_DIR}/assets.c)

add_library(query STATIC ${sources})
target_link_libraries(query PUBLIC store_reading PkgConfig::CLI_DEPS ${CMAKE_DL_LIBS})
file(RELATIVE_PATH libdir_from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(commands/adapters.c PROPERTIES
                            COMPILE_DEFINITIONS HST_LIBDIR_FROM_BINDIR="${libdir_from_bindir}")

# It holds its own copy of the library, and so runs from any prefix.
add_executable(hindstat_cli main.c)
set_target_properties(hindstat_cli PROPERTIES OUTPUT_NAME hindstat)
target_link_libraries(hindstat_cli PRIVATE query)
target_link_options(hindstat_cli PRIVATE LINKER:--gc-sections)
install(TARGETS hindstat_cli)
install(FILES shell/hindstat.bash RENAME hindstat
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES shell/hindstat.zsh RENAME _hindstat
        DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)

add_subdirectory(manual)
