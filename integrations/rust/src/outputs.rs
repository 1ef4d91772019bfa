//! The results that a workspace and a sampler share. Each function gives `call` arrays with room
//! for as many items as it names.

use std::{mem, ptr};

use crate::error::{check, require, Result};
use crate::{ffi, Row};

/// A token that the filters keep.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Candidate {
    /// Its id.
    pub token: u32,
    /// Its logit after the edits.
    pub logit: f32,
    /// Its probability among all that are kept.
    pub prob: f32,
}

/// Natural log-probabilities.
#[derive(Clone, Debug, PartialEq)]
pub struct Logprobs {
    /// That of the token asked about; -inf if it is masked or dropped.
    pub logprob: f32,
    /// The best tokens with theirs, ranked.
    pub top: Vec<(u32, f32)>,
}

/// What a step's logprobs and entropy are of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scores {
    /// The row behind its mask.
    Raw = 0,
    /// The distribution that the token is drawn from.
    Processed = 1,
    /// That with no filter, at the temperature (1 if it is 0), as an RL trainer computes it.
    Unfiltered = 4,
}

/// A drawn token, and what the same scan of the row found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// Its id.
    pub token: u32,
    /// Its natural log-probability.
    pub logprob: f32,
    /// The best tokens with theirs, ranked.
    pub top: Vec<(u32, f32)>,
    /// In nats, within 1e-4.
    pub entropy: f32,
}

pub(crate) fn step(
    row: &Row,
    scores: Scores,
    top_n: usize,
    call: impl FnOnce(&ffi::Outputs) -> ffi::Status,
) -> Result<Step> {
    let (room, mut token, mut logprob, mut entropy) = (top_n.min(row.raw.length), 0, 0.0, 0.0);
    let (mut ids, mut values) = (vec![0; room], vec![0.0; room]);
    check(call(&ffi::Outputs {
        size: mem::size_of::<ffi::Outputs>(),
        scores: scores as i32,
        accept: 0,
        tokens: &mut token,
        statuses: ptr::null_mut(),
        causes: ptr::null_mut(),
        logprobs: &mut logprob,
        ranks: ptr::null_mut(),
        top_n: room,
        top_ids: ids.as_mut_ptr(),
        top_logprobs: values.as_mut_ptr(),
        wanted: ptr::null(),
        entropies: &mut entropy,
    }))?;
    let kept = ids.into_iter().take_while(|&id| id != u32::MAX);
    let top = kept.zip(values).collect();
    Ok(Step {
        token,
        logprob,
        top,
        entropy,
    })
}

pub(crate) fn filter(
    row: &Row,
    probs: &mut [f32],
    call: impl FnOnce(*mut f32) -> ffi::Status,
) -> Result<()> {
    require(
        probs.len() == row.raw.length,
        "probs must be as long as the row",
    )?;
    check(call(probs.as_mut_ptr()))
}

pub(crate) fn shortlist(
    row: &Row,
    most: usize,
    call: impl FnOnce(usize, *mut u32, *mut f32, *mut f32, &mut usize) -> ffi::Status,
) -> Result<Vec<Candidate>> {
    let (room, mut count) = (most.min(row.raw.length), 0);
    let (mut ids, mut logits, mut probs) = (vec![0; room], vec![0.0; room], vec![0.0; room]);
    check(call(
        room,
        ids.as_mut_ptr(),
        logits.as_mut_ptr(),
        probs.as_mut_ptr(),
        &mut count,
    ))?;
    let candidate = |rank: usize| Candidate {
        token: ids[rank],
        logit: logits[rank],
        prob: probs[rank],
    };
    Ok((0..count).map(candidate).collect())
}

pub(crate) fn logprobs(
    row: &Row,
    top_n: usize,
    call: impl FnOnce(&mut f32, usize, *mut u32, *mut f32, &mut usize) -> ffi::Status,
) -> Result<Logprobs> {
    let (room, mut count, mut logprob) = (top_n.min(row.raw.length), 0, 0.0);
    let (mut ids, mut values) = (vec![0; room], vec![0.0; room]);
    check(call(
        &mut logprob,
        room,
        ids.as_mut_ptr(),
        values.as_mut_ptr(),
        &mut count,
    ))?;
    let top = ids.into_iter().zip(values).take(count).collect();
    Ok(Logprobs { logprob, top })
}
