# Makes llama.cpp's programs sample with tokpick. Configure llama.cpp with
#
#   -DCMAKE_PROJECT_llama.cpp_INCLUDE=/path/to/hooks.cmake
#
# The source is never changed. A few of its files are copied into the build folder, the calls of
# hooks.h are inserted there, and the copies are compiled in their place. redirects.h renames some
# calls in their neighbours too.
if(CMAKE_VERSION VERSION_LESS 3.20)
  message(FATAL_ERROR "tokpick: CMake 3.20 or later is needed")
endif()

set(tokpick_hooks "${CMAKE_CURRENT_LIST_DIR}")
set(tokpick_copies "${PROJECT_BINARY_DIR}/tokpick-hooks")

function(tokpick_misfit cause)
  message(FATAL_ERROR "tokpick does not fit this llama.cpp: ${cause}\n"
    "Run tools/build-llama.sh without SOURCE to build the version that it was written for.")
endfunction()

# A file is copied from top to bottom: `tokpick_copied` is done, and `tokpick_rest` is to come.
function(tokpick_open path)
  if(NOT EXISTS "${PROJECT_SOURCE_DIR}/${path}")
    tokpick_misfit("it has no ${path}")
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${path}")
  file(READ "${PROJECT_SOURCE_DIR}/${path}" text)
  set(tokpick_path "${path}" PARENT_SCOPE)
  set(tokpick_copied "#include \"tokpick-hooks.h\"\n" PARENT_SCOPE)
  set(tokpick_rest "${text}" PARENT_SCOPE)
endfunction()

# Takes what the hooks are for, or REQUIRED, and then pairs of landmark and code. Each code goes
# before the next place that has its landmark. It inserts all of them, or none.
function(tokpick_insert purpose)
  math(EXPR last "${ARGC} - 1")
  foreach(code RANGE 2 ${last} 2)
    math(EXPR landmark "${code} - 1")
    string(FIND "${tokpick_rest}" "${ARGV${landmark}}" at)
    if(at EQUAL -1 AND purpose MATCHES "^REQUIRED$")
      tokpick_misfit("${tokpick_path} lacks `${ARGV${landmark}}` where it is expected")
    elseif(at EQUAL -1)
      message(NOTICE "tokpick: this llama.cpp has no place for ${purpose}, and does without")
      return()
    endif()
    string(SUBSTRING "${tokpick_rest}" 0 ${at} passed)
    string(SUBSTRING "${tokpick_rest}" ${at} -1 tokpick_rest)
    string(APPEND tokpick_copied "${passed}${ARGV${code}} ")
  endforeach()
  set(tokpick_copied "${tokpick_copied}" PARENT_SCOPE)
  set(tokpick_rest "${tokpick_rest}" PARENT_SCOPE)
endfunction()

# Replaces each match in what is to come. Without one, the build does without that hook.
function(tokpick_replace pattern code)
  string(REGEX REPLACE "${pattern}" "${code}" rest "${tokpick_rest}")
  set(tokpick_rest "${rest}" PARENT_SCOPE)
endfunction()

# A file that makes a context keeps its head beside it.
function(tokpick_give_context_a_head)
  if(tokpick_rest MATCHES "llama_context_ptr context;")
    tokpick_replace("llama_context_ptr context;" "\\0 tokpick_hooks::owned_head head;")
    tokpick_replace("llama_init_from_model\\(" "pimpl->head.create_context(params, ")
  endif()
  set(tokpick_rest "${tokpick_rest}" PARENT_SCOPE)
endfunction()

# configure_file leaves an unchanged copy's time alone, so it is not compiled again.
function(tokpick_close)
  cmake_path(GET tokpick_path FILENAME name)
  file(WRITE "${tokpick_copies}/draft" "${tokpick_copied}${tokpick_rest}")
  configure_file("${tokpick_copies}/draft" "${tokpick_copies}/${name}" COPYONLY)
endfunction()

tokpick_open(common/sampling.cpp)
string(FIND "${tokpick_rest}" "llama_vocab_get_suppress_tokens" tokpick_suppression)
tokpick_insert(REQUIRED "common_sampler_init(" ""
  "if (params.mirostat == 0)" [[
  if (tokpick_hooks::take_request(vocab, params, params.backend_sampling && !grmr && !rbudget,
                                  samplers)) {} else]])
tokpick_insert("the seed of sampled drafts"
  "llama_sampler_get_seed(chain)" "tokpick_hooks::seed(chain) ^")
tokpick_insert(REQUIRED "llama_token common_sampler_sample(" ""
  "gsmpl->set_logits(" [[
  id = tokpick_hooks::sample(chain, ctx, idx, grammar_should_apply(gsmpl) ? grmr : nullptr,
                             rbudget, gsmpl->cur, cur_p);
  if (id != LLAMA_TOKEN_NULL) { return id; }]])
tokpick_insert(REQUIRED "llama_token_data_array * common_sampler_get_candidates(" ""
  "if (do_sort" "tokpick_hooks::list_candidates(gsmpl->chain, gsmpl->cur, *res);")
tokpick_close()

tokpick_open(common/common.cpp)
tokpick_give_context_a_head()
tokpick_close()

# Where a draft has a head, it is quicker to sample its logits than to shorten them on the backend.
tokpick_open(common/speculative.cpp)
tokpick_give_context_a_head()
tokpick_replace("common_sampler_init\\(" "tokpick_hooks::init_draft_sampler(")
tokpick_replace("common_sampler_reset\\(smpls\\[seq_id\\]\\.get\\(\\)\\)"
  "\\0, tokpick_hooks::start_draft(common_sampler_get(smpls[seq_id].get()), seq_id)")
tokpick_replace("if \\(this->params\\.backend_sampling\\)"
  "if (this->params.backend_sampling && !tokpick_hooks::head_of(this->params.ctx_dft))")
tokpick_close()

foreach(path tools/completion/completion.cpp tools/mtmd/mtmd-cli.cpp)
  if(EXISTS "${PROJECT_SOURCE_DIR}/${path}")
    tokpick_open(${path})
    tokpick_insert("a head in ${path}" "common_init();" "tokpick_hooks::allow_heads();")
    tokpick_close()
  endif()
endforeach()

tokpick_open(tools/server/server-context.cpp)
tokpick_insert("noise that follows images and sound"
  "void init_sampler(" ""
  "if (id != LLAMA_TOKEN_NULL)" [[
  if (id == LLAMA_TOKEN_NULL && (i == 0 || prompt.tokens[i - 1] != LLAMA_TOKEN_NULL))
    tokpick_hooks::follow_media(common_sampler_get(smpl.get()),
                                mtmd_input_chunk_get_id(prompt.tokens.find_chunk(i).get()));]])
set(tokpick_speaks false)
if(tokpick_rest MATCHES "mtmd_gen_audio")
  set(tokpick_speaks "mctx && mtmd_gen_audio_get_info(mctx).type != MTMD_GEN_AUDIO_TYPE_NONE")
endif()
tokpick_insert("the head's log"
  "void print_timings() const" ""
  "SLT_INF(" [[
  tokpick_hooks::log_head(ctx_tgt, "the");
  tokpick_hooks::log_head(ctx_dft, "the draft's");]])
tokpick_insert("the head"
  "llama_init = common_init_from_params(" "tokpick_hooks::allow_heads();"
  "ctx_tgt_seq_rm_type = common_context_can_seq_rm("
  "if (${tokpick_speaks}) { tokpick_hooks::leave_to_speech(ctx_tgt); }")
tokpick_insert("skipping unread candidates"
  "slot.smpl.reset(common_sampler_init(" ""
  "const bool need_pre_sample_logits" [[
  if (!task.params.post_sampling_probs) {
    tokpick_hooks::keep_no_candidates(common_sampler_get(slot.smpl.get())); }]])
tokpick_insert("fast n_probs"
  "void populate_token_probs(" ""
  "std::vector<llama_token_data> cur = get_token_probabilities(ctx_tgt, idx, n_probs_request)" [[
  auto best = tokpick_hooks::raw_probabilities(common_sampler_get(slot.smpl.get()), ctx_tgt, idx,
                                               n_probs_request, result.tok);]]
  "get_token_probabilities(" "!best.empty() ? std::move(best) :")
tokpick_insert("drafts that share the target's noise"
  "std::vector<server_slot *> drafting;" ""
  "common_speculative_draft(spec.get());" [[
  tokpick_hooks::draft_targets targets;
  for (const server_slot *each : drafting) {
    targets.chains[each->id] = common_sampler_get(each->smpl.get()); }]])
tokpick_insert("TOKPICK_TRACE"
  "id = common_sampler_sample(slot.smpl.get(), slot.ctx_tgt, tok_idx)"
  "tokpick_hooks::start_clock(slot.ctx_tgt);"
  "const int64_t t_now" "tokpick_hooks::pause_clock();"
  "if (slot.task->params.sampling.n_probs > 0)" "tokpick_hooks::resume_clock();"
  "if (!process_token(" "tokpick_hooks::stop_clock();")
tokpick_close()

configure_file("${tokpick_hooks}/hooks.h" "${tokpick_copies}/tokpick-hooks.h" COPYONLY)
set(TOKPICK_HEAD ON)
add_subdirectory("${tokpick_hooks}/../../.." tokpick EXCLUDE_FROM_ALL)

function(tokpick_swap_source target name)
  if(NOT TARGET ${target})
    return()
  endif()
  get_target_property(sources ${target} SOURCES)
  if(NOT name IN_LIST sources)
    tokpick_misfit("its target ${target} does not compile ${name}")
  endif()
  list(REMOVE_ITEM sources ${name})
  set_property(TARGET ${target} PROPERTY SOURCES "${tokpick_copies}/${name}" ${sources})
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:$<IF:$<BOOL:${MSVC}>,/FI,-include>${tokpick_hooks}/redirects.h>")
endfunction()

function(tokpick_link)
  foreach(name common.cpp sampling.cpp speculative.cpp)
    tokpick_swap_source(llama-common ${name})
  endforeach()
  tokpick_swap_source(server-context server-context.cpp)
  tokpick_swap_source(llama-completion-impl completion.cpp)
  tokpick_swap_source(llama-mtmd-cli mtmd-cli.cpp)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${tokpick_hooks}/../*.c" "${tokpick_hooks}/../*.cpp")
  add_library(tokpick-hooks OBJECT ${sources})
  set_target_properties(tokpick-hooks PROPERTIES
    C_STANDARD 11 CXX_STANDARD 17 POSITION_INDEPENDENT_CODE ON)
  target_include_directories(tokpick-hooks PRIVATE "${tokpick_hooks}/..")
  target_include_directories(tokpick-hooks SYSTEM PRIVATE "${PROJECT_SOURCE_DIR}/common")
  if(tokpick_suppression EQUAL -1)
    target_compile_definitions(tokpick-hooks PRIVATE TOKPICK_NO_SUPPRESSED_TOKENS)
  endif()
  target_link_libraries(tokpick-hooks PRIVATE tokpick llama)
  target_sources(llama-common PRIVATE $<TARGET_OBJECTS:tokpick-hooks>)
  target_link_libraries(llama-common PRIVATE $<LINK_ONLY:tokpick>)
endfunction()

# llama.cpp's targets exist only at the end of its CMakeLists.txt.
cmake_language(DEFER CALL tokpick_link)
