# For CMAKE_PROJECT_ggml_INCLUDE: saves most of the time that the pinned llama.cpp takes to build.
# Of its C++, only ggml's arithmetic is optimised, and files that share headers are compiled as one.
add_compile_options(-O3)

function(compile_together)
  set_target_properties(llama-common server-context llama-server-impl llama-cli-impl
    PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 32)
  set(common "${CMAKE_SOURCE_DIR}/common")
  file(GLOB clashing
    "${common}/chat.cpp" "${common}/json.cpp" "${common}/json-schema.cpp" "${common}/jinja/*.cpp")
  set_source_files_properties(${clashing} TARGET_DIRECTORY llama-common
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL compile_together)
