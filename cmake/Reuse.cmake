# Lets a second build take the objects of the first where it would compile them alike.

set(FUSE_BASE_BUILD "" CACHE PATH
    "A finished build of the same sources. This one takes its C++ objects, and the Python package its C objects too")

# As target_sources, for a target of the top folder. With `AS name`, that target has the objects in the base build.
function(fuse_add_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 given "" AS "")
  if(NOT given_AS)
    set(given_AS ${target})
  endif()
  get_target_property(kind ${target} TYPE)
  foreach(source ${given_UNPARSED_ARGUMENTS})
    set(scope PRIVATE)
    if(FUSE_BASE_BUILD AND (SKBUILD OR source MATCHES "\\.cpp$"))
      cmake_path(ABSOLUTE_PATH source)
      # Generated sources are named as if they were among the others.
      string(REPLACE ${PROJECT_BINARY_DIR}/ ${PROJECT_SOURCE_DIR}/ source ${source})
      cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
      set(source ${FUSE_BASE_BUILD}/CMakeFiles/${given_AS}.dir/${source}.o)
      # An object library does not pass on objects that it did not compile.
      if(kind STREQUAL OBJECT_LIBRARY)
        set(scope INTERFACE)
      endif()
    endif()
    target_sources(${target} ${scope} ${source})
  endforeach()
endfunction()
