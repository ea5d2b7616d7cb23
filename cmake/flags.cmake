if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  add_compile_options(-Wall -Wextra)
endif()

# These follow the flags of a host or a packager, and undo those that would break the library: it relies on NaN,
# infinities and exact rounding, and the linker chooses its exports. With SHELL, CMake drops none of them as a repeat.
# At link time -ffast-math would make the library flush subnormals in every process that loads it.
set(weft_flags "SHELL:-fno-fast-math -fno-unsafe-math-optimizations -fvisibility=default")
if(WEFT_ALWAYS_OPTIMISE)
  list(PREPEND weft_flags "SHELL:-O3 -DNDEBUG")
endif()
