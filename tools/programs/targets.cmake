# Reads the CMakeLists.txt in the working folder, builds nothing, and prints its sources and definitions.
foreach(command project find_package add_executable add_library add_subdirectory add_dependencies
        add_custom_target
        add_custom_command add_compile_options include_directories link_directories install
        set_source_files_properties set_target_properties target_compile_options target_include_directories
        target_link_directories target_link_libraries target_link_options)
    function(${command})
    endfunction()
endforeach()
foreach(command add_definitions add_compile_definitions target_compile_definitions)
    function(${command})
        message(STATUS "defines;${ARGN}")
    endfunction()
endforeach()
set(CMAKE_ASC_ARCHITECTURES dav-2201 CACHE STRING "")
set(NPU_ARCH dav-2201 CACHE STRING "")
include(CMakeLists.txt)
message(STATUS "chip;${CMAKE_ASC_ARCHITECTURES}")
