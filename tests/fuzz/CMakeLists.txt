# Each NAME_fuzz.c is a libFuzzer target. The script `run` gives the compiler and its flags.
file(GLOB targets CONFIGURE_DEPENDS *_fuzz.c)
foreach(source IN LISTS targets)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE query)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()
