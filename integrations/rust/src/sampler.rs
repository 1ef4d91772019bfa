use std::ptr;

use crate::error::{check, Result};
use crate::params::fresh_seed;
use crate::{ffi, outputs, Candidate, Logprobs, Params, Row, Scores, Step, Workspace};

/// For [`Sampler::reseed`]: the noise goes on following the text.
pub const FOLLOW_TEXT: u64 = u64::MAX;

/// One sequence's parameters and history. Its noise depends on its seed and on the text so far.
///
/// It can move to another thread, but threads cannot share one:
///
/// ```compile_fail,E0277
/// fn share(_: &impl Sync) {}
/// share(&tokpick::Sampler::new(&tokpick::Params::new(), 8, 8).unwrap());
/// ```
#[derive(Debug)]
pub struct Sampler {
    raw: *mut ffi::Sampler,
    is_seeded: bool,
}

// SAFETY: a sampler owns its memory, and is tied to no thread. It is not `Sync`, since even a call
// that only reads it notes a failure in it.
unsafe impl Send for Sampler {}

impl Sampler {
    /// For rows of up to `vocab` logits, and up to `max_history` tokens of prompt and output.
    pub fn new(params: &Params, vocab: usize, max_history: usize) -> Result<Self> {
        // SAFETY: the library copies what the parameters point to.
        Self::from_call(params.seed.is_some(), |out| unsafe {
            ffi::tokpick_sampler_create(&params.raw(), vocab, max_history, out)
        })
    }

    /// Forks the sequence. Unlike `clone`, it does not panic if there is no memory.
    pub fn try_clone(&self) -> Result<Self> {
        // SAFETY: the sampler is live.
        Self::from_call(self.is_seeded, |out| unsafe {
            ffi::tokpick_sampler_clone(self.raw, out)
        })
    }

    /// The whole sampler, as bytes that open on any CPU, in any binding and in any later release.
    pub fn save(&self) -> Result<Vec<u8>> {
        let mut length = 0;
        // SAFETY: with no buffer, it gives only the length.
        check(unsafe { ffi::tokpick_sampler_save(self.raw, ptr::null_mut(), 0, &mut length) })?;
        let mut bytes = vec![0; length];
        // SAFETY: the buffer goes with its length.
        check(unsafe {
            ffi::tokpick_sampler_save(self.raw, bytes.as_mut_ptr(), bytes.len(), &mut length)
        })?;
        Ok(bytes)
    }

    /// Opens what `save` wrote. Damaged bytes are refused.
    pub fn restore(bytes: &[u8]) -> Result<Self> {
        // SAFETY: the bytes go with their length, and the library checks them.
        Self::from_call(true, |out| unsafe {
            ffi::tokpick_sampler_restore(bytes.as_ptr(), bytes.len(), out)
        })
    }

    /// Replaces the parameters and keeps the history.
    pub fn set_params(&mut self, params: &Params) -> Result<()> {
        // SAFETY: as in `new`.
        check(unsafe { ffi::tokpick_sampler_set_params(self.raw, &params.raw()) })?;
        self.is_seeded = params.seed.is_some();
        Ok(())
    }

    /// Appends to the prompt, which must come before the first accepted token. Ids outside the row
    /// take a place in the history, but no penalty.
    pub fn prompt(&mut self, ids: &[u32]) -> Result<()> {
        // SAFETY: the ids go with their length.
        check(unsafe { ffi::tokpick_sampler_prompt(self.raw, ids.as_ptr(), ids.len()) })
    }

    /// Appends tokens that the noise follows but no edit sees, such as an encoder's input.
    pub fn context(&mut self, ids: &[u32]) -> Result<()> {
        // SAFETY: the ids go with their length.
        check(unsafe { ffi::tokpick_sampler_context(self.raw, ids.as_ptr(), ids.len()) })
    }

    /// Appends to the output.
    pub fn accept(&mut self, token: u32) -> Result<()> {
        // SAFETY: the sampler is live.
        check(unsafe { ffi::tokpick_sampler_accept(self.raw, token) })
    }

    /// Takes back the latest `count` accepted tokens, and all that they changed.
    pub fn rewind(&mut self, count: usize) -> Result<()> {
        // SAFETY: the sampler is live.
        check(unsafe { ffi::tokpick_sampler_rewind(self.raw, count) })
    }

    /// Starts a chat's next turn: the output joins the prompt, and the noise goes on.
    pub fn new_turn(&mut self) {
        // SAFETY: the sampler is live.
        unsafe { ffi::tokpick_sampler_new_turn(self.raw) }
    }

    /// Forgets prompt and output. A sampler that was given no seed takes a fresh one.
    pub fn reset(&mut self) {
        // SAFETY: the sampler is live.
        unsafe { ffi::tokpick_sampler_reset(self.raw) };
        if !self.is_seeded {
            // SAFETY: likewise.
            unsafe { ffi::tokpick_sampler_reseed(self.raw, fresh_seed(), FOLLOW_TEXT) }
        }
    }

    /// Changes the seed. Any `position` but [`FOLLOW_TEXT`] stands in for the text so far.
    pub fn reseed(&mut self, seed: u64, position: u64) {
        self.is_seeded = true;
        // SAFETY: the sampler is live.
        unsafe { ffi::tokpick_sampler_reseed(self.raw, seed, position) }
    }

    /// The number of tokens in the output.
    pub fn position(&self) -> u64 {
        // SAFETY: the sampler is live.
        unsafe { ffi::tokpick_sampler_position(self.raw) }
    }

    /// Draws the next token. It joins the history only when it is given to `accept`.
    pub fn sample<'a>(
        &mut self,
        workspace: &mut Workspace,
        row: impl Into<Row<'a>>,
    ) -> Result<u32> {
        let (ws, row, mut token) = (workspace.raw, Row::checked(row)?, 0);
        // SAFETY: both objects are held alone, and the row borrows what it points to.
        check(unsafe { ffi::tokpick_sampler_sample(self.raw, ws, &row.raw, &mut token) })?;
        Ok(token)
    }

    /// [`Workspace::step`], with the sampler's parameters, history and position.
    pub fn step<'a>(
        &mut self,
        workspace: &mut Workspace,
        row: impl Into<Row<'a>>,
        scores: Scores,
        top_n: usize,
    ) -> Result<Step> {
        let row = Row::checked(row)?;
        // SAFETY: as in `sample`, and the outputs have room.
        outputs::step(&row, scores, top_n, |outputs| unsafe {
            ffi::tokpick_sampler_step(self.raw, workspace.raw, &row.raw, outputs)
        })
    }

    /// [`Workspace::filter`], likewise.
    pub fn filter<'a>(
        &mut self,
        workspace: &mut Workspace,
        row: impl Into<Row<'a>>,
        probs: &mut [f32],
    ) -> Result<()> {
        let row = Row::checked(row)?;
        // SAFETY: as in `sample`, and the output has room.
        outputs::filter(&row, probs, |probs| unsafe {
            ffi::tokpick_sampler_filter(self.raw, workspace.raw, &row.raw, probs)
        })
    }

    /// [`Workspace::shortlist`], likewise.
    pub fn shortlist<'a>(
        &mut self,
        workspace: &mut Workspace,
        row: impl Into<Row<'a>>,
        most: usize,
    ) -> Result<Vec<Candidate>> {
        let (ws, row) = (workspace.raw, Row::checked(row)?);
        // SAFETY: as in `filter`.
        outputs::shortlist(&row, most, |room, ids, logits, probs, count| unsafe {
            ffi::tokpick_sampler_shortlist(self.raw, ws, &row.raw, room, ids, logits, probs, count)
        })
    }

    /// [`Workspace::logprobs`], likewise.
    pub fn logprobs<'a>(
        &mut self,
        workspace: &mut Workspace,
        row: impl Into<Row<'a>>,
        token: u32,
        top_n: usize,
    ) -> Result<Logprobs> {
        let (ws, row) = (workspace.raw, Row::checked(row)?);
        // SAFETY: as in `filter`.
        outputs::logprobs(&row, top_n, |own, room, ids, top, count| unsafe {
            ffi::tokpick_sampler_logprobs(self.raw, ws, &row.raw, token, own, room, ids, top, count)
        })
    }

    fn from_call(
        is_seeded: bool,
        call: impl FnOnce(&mut *mut ffi::Sampler) -> ffi::Status,
    ) -> Result<Self> {
        let mut raw = ptr::null_mut();
        check(call(&mut raw))?;
        Ok(Self { raw, is_seeded })
    }
}

impl Clone for Sampler {
    fn clone(&self) -> Self {
        self.try_clone().expect("no memory to clone a sampler")
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        // SAFETY: this is the only owner.
        unsafe { ffi::tokpick_sampler_destroy(self.raw) }
    }
}
