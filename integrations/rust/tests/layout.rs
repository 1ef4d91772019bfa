//! A unit test of src/params.rs, which holds the Rust struct to the library's table of parameters.

use super::*;

macro_rules! offsets {
    ($raw:ident: $($field:ident)+) => {
        vec![$((stringify!($field), &$raw.$field as *const _ as usize - &$raw as *const _ as usize)),+]
    };
}

#[test]
fn every_parameter_is_where_the_library_has_it() {
    let raw = Params::new().raw();
    let mut ours = offsets!(raw:
        order seed temperature top_k top_p min_p min_keep bias_ids repetition_penalty
        presence_penalty frequency_penalty penalty_window dry_multiplier dry_base
        dry_allowed_length dry_window dry_breakers min_tokens end_tokens no_repeat_ngram bad_words
        top_n_sigma typical_p epsilon_cutoff eta_cutoff xtc_probability xtc_threshold
        dynatemp_range dynatemp_exponent mirostat_tau mirostat_eta adaptive_target adaptive_decay
        stages endless allowed_ids
    );
    let field = |name| if name == "bias" { "bias_ids" } else { name };
    let mut theirs: Vec<_> = table().map(|(name, at)| (field(name), at)).collect();
    ours.sort_unstable();
    theirs.sort_unstable();
    assert_eq!(ours, theirs);
}
