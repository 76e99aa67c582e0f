set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
# They are compiled as a user's program would be, with loops aligned so that ratios repeat.
add_compile_options(-fomit-frame-pointer -falign-loops=64)

add_library(empty_call SHARED empty_call.c)
set_target_properties(empty_call PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Each programs/NAME.c becomes NAME_bench, linked to the shared library.
file(GLOB programs CONFIGURE_DEPENDS programs/*.c)
foreach(source IN LISTS programs)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name}_bench ${source})
    target_link_libraries(${name}_bench PRIVATE hindstat empty_call Threads::Threads m
                          ${CMAKE_DL_LIBS})
    target_link_options(${name}_bench PRIVATE LINKER:--as-needed)
endforeach()
set_source_files_properties(programs/sampled.c PROPERTIES COMPILE_OPTIONS -fno-omit-frame-pointer)

# This one writes months of history, and so uses the store's own writer.
add_executable(history_bench history.c)
target_link_libraries(history_bench PRIVATE store_reading)

add_subdirectory(peers)
