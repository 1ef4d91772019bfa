# The library alone, for hosts that use add_subdirectory or FetchContent. Meson builds the rest.
cmake_minimum_required(VERSION 3.14...3.31)
project(tokpick LANGUAGES C)

option(TOKPICK_SLEEF "The precise softmax, through SLEEF" OFF)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS kernels/*.c dispatch/*.c sampler/*.c decode/*.c)
add_library(tokpick STATIC ${sources})
add_library(tokpick::tokpick ALIAS tokpick)
target_include_directories(tokpick PUBLIC include PRIVATE .)
set_target_properties(tokpick PROPERTIES
  C_STANDARD 11
  C_VISIBILITY_PRESET hidden
  POSITION_INDEPENDENT_CODE ON
)

if(NOT MSVC)
  # A host that names no build type would get unoptimised kernels, and one that uses -ffast-math
  # a refusal to compile.
  target_compile_options(tokpick PRIVATE $<$<CONFIG:>:-O2> -fno-fast-math)
  target_link_libraries(tokpick PRIVATE m)
endif()

if(TOKPICK_SLEEF)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(sleef REQUIRED IMPORTED_TARGET GLOBAL sleef)
  target_compile_definitions(tokpick PRIVATE TOKPICK_SLEEF)
  target_link_libraries(tokpick PRIVATE PkgConfig::sleef)
endif()
