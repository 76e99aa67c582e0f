add_executable(hindstat-hello-example hello.c)
target_link_libraries(hindstat-hello-example PRIVATE hindstat::hindstat)

file(GLOB cache CONFIGURE_DEPENDS cache/*.c)
add_executable(hindstat-cache-example ${cache})
target_link_libraries(hindstat-cache-example PRIVATE hindstat::hindstat Threads::Threads m)
target_compile_options(hindstat-cache-example PRIVATE -fno-omit-frame-pointer) # For PMU stacks.

add_executable(hindstat-simulator-example simulator.c)
target_link_libraries(hindstat-simulator-example PRIVATE hindstat::hindstat)

install(FILES hindstat-push@.service DESTINATION lib/systemd/system)
