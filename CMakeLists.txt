# The library alone, for hosts that use add_subdirectory or FetchContent. Meson builds the rest.
cmake_minimum_required(VERSION 3.14...3.31)
project(tokpick LANGUAGES C)

option(TOKPICK_SLEEF "The precise softmax, through SLEEF" OFF)
option(TOKPICK_HEAD "Sampling from the hidden state" ON)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS kernels/*.c dispatch/*.c sampler/*.c decode/*.c)
add_library(tokpick STATIC ${sources})
add_library(tokpick::tokpick ALIAS tokpick)
target_include_directories(tokpick PUBLIC include PRIVATE .)
set_target_properties(tokpick PROPERTIES
  C_STANDARD 11
  C_VISIBILITY_PRESET hidden
  POSITION_INDEPENDENT_CODE ON
)

# A host that uses -ffast-math would get a refusal to compile, and one that names no build type
# unoptimised kernels.
if(MSVC)
  target_compile_options(tokpick PRIVATE /fp:precise)
else()
  target_compile_options(tokpick PRIVATE -fno-fast-math $<$<CONFIG:>:-O2>)
endif()
if(NOT WIN32)
  target_link_libraries(tokpick PRIVATE m)
endif()

if(TOKPICK_HEAD)
  target_compile_definitions(tokpick PRIVATE TOKPICK_HEAD)
endif()
if(TOKPICK_SLEEF)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(sleef REQUIRED IMPORTED_TARGET GLOBAL sleef)
  target_compile_definitions(tokpick PRIVATE TOKPICK_SLEEF)
  target_link_libraries(tokpick PRIVATE PkgConfig::sleef)
endif()
