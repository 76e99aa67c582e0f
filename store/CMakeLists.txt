# The migrations are embedded as an array of C strings.
file(GLOB migrations CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/migrations/*.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${migrations})
set(embedded "")
foreach(migration IN LISTS migrations)
    file(READ ${migration} bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
    string(APPEND embedded "    \"${bytes}\",\n")
endforeach()
file(GENERATE OUTPUT migrations.c CONTENT
     "#include \"store/file/schema.h\"\nconst char *const hst_migrations[] = {\n${embedded}    0};\n")

# What the recorder needs, in other people's processes.
file(GLOB writing CONFIGURE_DEPENDS base/*.c model/*.c file/*.c upkeep/*.c)
add_library(hindstat_store OBJECT ${writing} ${CMAKE_CURRENT_BINARY_DIR}/migrations.c)

if(NOT HINDSTAT_TOOLS)
    return()
endif()

# What only the CLI needs.
file(GLOB_RECURSE reading CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM reading ${writing} ${CMAKE_CURRENT_SOURCE_DIR}/sql/loadable.c)
add_library(store_reading STATIC ${reading})
target_link_libraries(store_reading PUBLIC hindstat_static ${CMAKE_DL_LIBS} m)

# libcurl is loaded when a server is used, and never linked: it would slow every command's start.
find_path(CURL_HEADERS curl/curl.h)
if(CURL_HEADERS)
    target_include_directories(store_reading PRIVATE ${CURL_HEADERS})
else()
    message(NOTICE "Left out push and clickhouse://: libcurl's headers were not found")
    set_source_files_properties(fleet/http.c PROPERTIES COMPILE_DEFINITIONS HST_WITHOUT_CURL)
endif()

# The loadable extension links no SQLite, so `-z defs` refuses any call that bypasses its host's.
add_library(hindstat_sqlite MODULE
            sql/loadable.c sql/percentile.c sql/trace_columns.c sql/trace_events.c)
target_compile_definitions(hindstat_sqlite PRIVATE HST_LOADABLE)
set(zstd ${HINDSTAT_DEPS_LINK_LIBRARIES})
list(FILTER zstd INCLUDE REGEX zstd)
target_link_libraries(hindstat_sqlite PRIVATE $<TARGET_FILE:hindstat_static> ${zstd} m)
target_link_options(hindstat_sqlite PRIVATE LINKER:--gc-sections LINKER:--exclude-libs,ALL)
if(NOT CMAKE_C_FLAGS MATCHES -fsanitize) # Clang leaves a sanitizer's symbols undefined.
    target_link_options(hindstat_sqlite PRIVATE LINKER:-z,defs)
endif()
add_dependencies(hindstat_sqlite hindstat_static)
install(TARGETS hindstat_sqlite DESTINATION ${CMAKE_INSTALL_LIBDIR})
