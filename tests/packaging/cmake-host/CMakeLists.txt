# A host that takes tokpick from the git repository at URL or, without one, from tokpick/.
cmake_minimum_required(VERSION 3.14)
project(host LANGUAGES C)

if(URL)
  include(FetchContent)
  FetchContent_Declare(tokpick GIT_REPOSITORY ${URL} GIT_TAG main)
  FetchContent_MakeAvailable(tokpick)
else()
  add_subdirectory(tokpick)
endif()

add_executable(host main.c)
target_link_libraries(host PRIVATE tokpick::tokpick)
