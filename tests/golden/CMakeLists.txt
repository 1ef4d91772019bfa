# The golden vectors' check with no test library, for systems that the suite does not build on.
cmake_minimum_required(VERSION 3.19)
project(golden LANGUAGES C)
enable_testing()

add_subdirectory(../.. tokpick)
add_executable(check_golden check.c vectors.c ../../tools/rows/shapes.c)
set_target_properties(check_golden PROPERTIES C_STANDARD 11)
target_include_directories(check_golden PRIVATE ../../tools/rows)
target_link_libraries(check_golden PRIVATE tokpick::tokpick)
add_test(NAME golden COMMAND check_golden ${CMAKE_CURRENT_SOURCE_DIR}/vectors.txt)
