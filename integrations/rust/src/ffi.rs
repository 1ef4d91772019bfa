//! The part of tokpick.h that the crate uses. Ids are `u32` wherever C does not take -1 for an end.

use std::ffi::c_void;
use std::os::raw::{c_char, c_int};

pub type Status = c_int;

#[repr(C)]
pub struct Workspace([u8; 0]);

#[repr(C)]
pub struct Sampler([u8; 0]);

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Row {
    pub size: usize,
    pub dtype: c_int,
    pub logits: *const c_void,
    pub length: usize,
    pub mask: *const u32,
    pub mask_words: usize,
    pub grammar: *const c_void,
    pub grammar_context: *mut c_void,
    pub shift: f64,
}

/// A pointer field with the length that follows it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct List<T> {
    pub items: *const T,
    pub length: usize,
}

impl<T> List<T> {
    pub fn of(items: &[T]) -> Self {
        let (items, length) = (items.as_ptr(), items.len());
        Self { items, length }
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Params {
    pub size: usize,
    pub order: c_int,
    pub seed: u64,
    pub temperature: f64,
    pub top_k: i64,
    pub top_p: f64,
    pub min_p: f64,
    pub min_keep: i64,
    pub bias_ids: *const i32,
    pub bias_values: List<f64>,
    pub repetition_penalty: f64,
    pub presence_penalty: f64,
    pub frequency_penalty: f64,
    pub penalty_window: i64,
    pub dry_multiplier: f64,
    pub dry_base: f64,
    pub dry_allowed_length: i64,
    pub dry_window: i64,
    pub dry_breakers: List<i32>,
    pub min_tokens: i64,
    pub end_tokens: List<i32>,
    pub no_repeat_ngram: i64,
    pub bad_words: List<i32>,
    pub top_n_sigma: f64,
    pub typical_p: f64,
    pub epsilon_cutoff: f64,
    pub eta_cutoff: f64,
    pub xtc_probability: f64,
    pub xtc_threshold: f64,
    pub dynatemp_range: f64,
    pub dynatemp_exponent: f64,
    pub mirostat_tau: f64,
    pub mirostat_eta: f64,
    pub adaptive_target: f64,
    pub adaptive_decay: f64,
    pub stages: List<i32>,
    pub endless: i64,
    pub allowed_ids: List<i32>,
}

#[repr(C)]
pub struct Outputs {
    pub size: usize,
    pub scores: c_int,
    pub accept: i32,
    pub tokens: *mut u32,
    pub statuses: *mut Status,
    pub causes: *mut *const c_char,
    pub logprobs: *mut f32,
    pub ranks: *mut i32,
    pub top_n: usize,
    pub top_ids: *mut u32,
    pub top_logprobs: *mut f32,
    pub wanted: *const i32,
    pub entropies: *mut f32,
}

/// The start of a `tokpick_param_info`.
#[repr(C)]
pub struct ParamInfo {
    pub name: *const c_char,
    pub kind: c_int,
    pub offset: usize,
}

extern "C" {
    pub fn tokpick_last_error() -> *const c_char;
    pub fn tokpick_mask_allow(
        ids: *const u32,
        count: usize,
        mask: *mut u32,
        words: usize,
    ) -> Status;
    pub fn tokpick_mask_check(mask: *const u32, words: usize, vocab: usize) -> Status;
    pub fn tokpick_params_init(params: *mut Params, size: usize) -> Status;
    pub fn tokpick_params_check(params: &Params, vocab: usize) -> Status;
    pub fn tokpick_params_resolve(params: &mut Params, named: u64, has_position: c_int) -> Status;
    pub fn tokpick_param_at(index: usize) -> Option<&'static ParamInfo>;
    pub fn tokpick_stream_seed(seed: u64, stream: u64) -> u64;

    pub fn tokpick_workspace_create(
        max_vocab: usize,
        isa: c_int,
        out: &mut *mut Workspace,
    ) -> Status;
    pub fn tokpick_workspace_destroy(ws: *mut Workspace);
    pub fn tokpick_workspace_isa(ws: *const Workspace) -> c_int;
    pub fn tokpick_sample(
        ws: *mut Workspace,
        row: &Row,
        params: &Params,
        position: u64,
        token: &mut u32,
    ) -> Status;
    pub fn tokpick_step(
        ws: *mut Workspace,
        row: &Row,
        params: &Params,
        position: u64,
        outputs: &Outputs,
    ) -> Status;
    pub fn tokpick_filter(
        ws: *mut Workspace,
        row: &Row,
        params: &Params,
        probs: *mut f32,
    ) -> Status;
    pub fn tokpick_shortlist(
        ws: *mut Workspace,
        row: &Row,
        params: &Params,
        capacity: usize,
        ids: *mut u32,
        logits: *mut f32,
        probs: *mut f32,
        count: &mut usize,
    ) -> Status;
    pub fn tokpick_logprobs(
        ws: *mut Workspace,
        row: &Row,
        params: Option<&Params>,
        token: u32,
        logprob: &mut f32,
        top_n: usize,
        top_ids: *mut u32,
        top_logprobs: *mut f32,
        count: &mut usize,
    ) -> Status;

    pub fn tokpick_sampler_create(
        params: &Params,
        vocab: usize,
        max_history: usize,
        out: &mut *mut Sampler,
    ) -> Status;
    pub fn tokpick_sampler_clone(sampler: *const Sampler, out: &mut *mut Sampler) -> Status;
    pub fn tokpick_sampler_destroy(sampler: *mut Sampler);
    pub fn tokpick_sampler_save(
        sampler: *const Sampler,
        bytes: *mut u8,
        capacity: usize,
        length: &mut usize,
    ) -> Status;
    pub fn tokpick_sampler_restore(
        bytes: *const u8,
        length: usize,
        out: &mut *mut Sampler,
    ) -> Status;
    pub fn tokpick_sampler_set_params(sampler: *mut Sampler, params: &Params) -> Status;
    pub fn tokpick_sampler_prompt(sampler: *mut Sampler, ids: *const u32, count: usize) -> Status;
    pub fn tokpick_sampler_context(sampler: *mut Sampler, ids: *const u32, count: usize) -> Status;
    pub fn tokpick_sampler_accept(sampler: *mut Sampler, token: u32) -> Status;
    pub fn tokpick_sampler_rewind(sampler: *mut Sampler, count: usize) -> Status;
    pub fn tokpick_sampler_new_turn(sampler: *mut Sampler);
    pub fn tokpick_sampler_reset(sampler: *mut Sampler);
    pub fn tokpick_sampler_reseed(sampler: *mut Sampler, seed: u64, position: u64);
    pub fn tokpick_sampler_position(sampler: *const Sampler) -> u64;
    pub fn tokpick_sampler_sample(
        sampler: *mut Sampler,
        ws: *mut Workspace,
        row: &Row,
        token: &mut u32,
    ) -> Status;
    pub fn tokpick_sampler_step(
        sampler: *mut Sampler,
        ws: *mut Workspace,
        row: &Row,
        outputs: &Outputs,
    ) -> Status;
    pub fn tokpick_sampler_filter(
        sampler: *mut Sampler,
        ws: *mut Workspace,
        row: &Row,
        probs: *mut f32,
    ) -> Status;
    pub fn tokpick_sampler_shortlist(
        sampler: *mut Sampler,
        ws: *mut Workspace,
        row: &Row,
        capacity: usize,
        ids: *mut u32,
        logits: *mut f32,
        probs: *mut f32,
        count: &mut usize,
    ) -> Status;
    pub fn tokpick_sampler_logprobs(
        sampler: *mut Sampler,
        ws: *mut Workspace,
        row: &Row,
        token: u32,
        logprob: &mut f32,
        top_n: usize,
        top_ids: *mut u32,
        top_logprobs: *mut f32,
        count: &mut usize,
    ) -> Status;
}
