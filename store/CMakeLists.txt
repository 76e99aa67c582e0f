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
add_library(store_writing OBJECT ${writing} ${CMAKE_CURRENT_BINARY_DIR}/migrations.c)

# What only the CLI needs.
file(GLOB_RECURSE reading CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM reading ${writing})
add_library(store_reading STATIC ${reading})
target_link_libraries(store_reading PUBLIC hindstat_static)
