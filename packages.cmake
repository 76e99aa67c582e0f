# `cpack`, in a build folder, makes a .deb and a tarball of all that `cmake --install` gives.
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)

set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(DPKG_SHLIBDEPS)
    list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_FILE_NAME hindstat-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The hindstat project" CACHE STRING "The maintainer of the .deb")
set(CPACK_PACKAGE_DESCRIPTION
    "A C library records a program's counters, latencies, spans and PMU samples,
and one command reports on them. This package also has the headers, the
Python module and the SQLite extension.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR "")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
get_target_property(soversion hindstat SOVERSION)
set(control ${PROJECT_BINARY_DIR}/debian)
file(WRITE ${control}/triggers "activate-noawait ldconfig\n")
file(WRITE ${control}/shlibs "libhindstat ${soversion} hindstat (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${control}/triggers ${control}/shlibs)
if(TARGET hindstat_python) # Bytecode that stayed behind would still import, as an empty package.
    file(WRITE ${control}/prerm
         "#!/bin/sh\nset -e\nrm -rf '/usr/${HINDSTAT_PYTHON_DIR}/hindstat/__pycache__'\n")
    list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${control}/prerm)
endif()
# dpkg-shlibdeps sees neither the SQL that we need of SQLite, nor what is loaded with dlopen.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(editor libreadline8)
if(HINDSTAT_LIBEDIT)
    set(editor libedit2)
endif()
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libsqlite3-0 (>= 3.37), libdw1, ${editor}")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libcurl4 | libcurl3-gnutls, libpfm4, libstdc++6")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "python3 (>= 3.8), sqlite3")
include(CPack)
