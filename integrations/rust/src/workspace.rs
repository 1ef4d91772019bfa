use std::ptr;

use crate::error::{check, Result};
use crate::{ffi, outputs, Candidate, Logprobs, Params, Row, Scores, Step};

/// An instruction set. All give the same tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Isa {
    /// The fastest that this CPU runs.
    Auto = 0,
    /// Portable C.
    Scalar = 1,
    /// AVX2 with FMA and F16C.
    Avx2 = 2,
    /// AVX-512 F, VL, BW and DQ.
    Avx512 = 3,
    /// AArch64's NEON.
    Neon = 4,
    /// WebAssembly's SIMD128.
    Simd128 = 5,
}

/// Scratch memory for one thread, and the calls of one step with no history.
#[derive(Debug)]
pub struct Workspace {
    pub(crate) raw: *mut ffi::Workspace,
}

// SAFETY: a workspace owns its memory, and is tied to no thread.
unsafe impl Send for Workspace {}
// SAFETY: through `&self`, it is only read.
unsafe impl Sync for Workspace {}

impl Workspace {
    /// For rows of up to `max_vocab` logits, on the fastest instruction set.
    pub fn new(max_vocab: usize) -> Result<Self> {
        Self::with_isa(max_vocab, Isa::Auto)
    }

    /// The same on a chosen instruction set.
    pub fn with_isa(max_vocab: usize, isa: Isa) -> Result<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the library checks both numbers.
        check(unsafe { ffi::tokpick_workspace_create(max_vocab, isa as i32, &mut raw) })?;
        Ok(Self { raw })
    }

    /// The instruction set in use.
    pub fn isa(&self) -> Isa {
        use Isa::{Auto, Avx2, Avx512, Neon, Scalar, Simd128};
        // SAFETY: the workspace is live.
        let number = unsafe { ffi::tokpick_workspace_isa(self.raw) };
        [Auto, Scalar, Avx2, Avx512, Neon, Simd128][number as usize]
    }

    /// Edits, filters and draws. With a seed, the token is a pure function of the row, the parameters
    /// and `position`: a loop must advance it. What needs a history is refused.
    pub fn sample<'a>(
        &mut self,
        row: impl Into<Row<'a>>,
        params: &Params,
        position: u64,
    ) -> Result<u32> {
        let (row, mut token) = (Row::checked(row)?, 0);
        // SAFETY: the row and the parameters borrow what they point to.
        check(unsafe {
            ffi::tokpick_sample(self.raw, &row.raw, &params.raw(), position, &mut token)
        })?;
        Ok(token)
    }

    /// The same token, with its logprob, the best `top_n` and the entropy, from one scan of the row.
    pub fn step<'a>(
        &mut self,
        row: impl Into<Row<'a>>,
        params: &Params,
        position: u64,
        scores: Scores,
        top_n: usize,
    ) -> Result<Step> {
        let row = Row::checked(row)?;
        // SAFETY: as in `sample`, and the outputs have room.
        outputs::step(&row, scores, top_n, |outputs| unsafe {
            ffi::tokpick_step(self.raw, &row.raw, &params.raw(), position, outputs)
        })
    }

    /// Writes the distribution that `sample` draws from at position 0, with 0 for dropped tokens.
    pub fn filter<'a>(
        &mut self,
        row: impl Into<Row<'a>>,
        params: &Params,
        probs: &mut [f32],
    ) -> Result<()> {
        let row = Row::checked(row)?;
        // SAFETY: as in `sample`, and the output has room.
        outputs::filter(&row, probs, |probs| unsafe {
            ffi::tokpick_filter(self.raw, &row.raw, &params.raw(), probs)
        })
    }

    /// The best tokens of that distribution, ranked: all that are kept, or the first `most`.
    pub fn shortlist<'a>(
        &mut self,
        row: impl Into<Row<'a>>,
        params: &Params,
        most: usize,
    ) -> Result<Vec<Candidate>> {
        let (row, params) = (Row::checked(row)?, params.raw());
        // SAFETY: as in `filter`.
        outputs::shortlist(&row, most, |room, ids, logits, probs, count| unsafe {
            ffi::tokpick_shortlist(self.raw, &row.raw, &params, room, ids, logits, probs, count)
        })
    }

    /// The log-probabilities of `token` and of the best `top_n`, in that distribution or, with no
    /// parameters, in the raw row behind its mask. Here the temperature always defaults to 1.
    pub fn logprobs<'a>(
        &mut self,
        row: impl Into<Row<'a>>,
        params: Option<&Params>,
        token: u32,
        top_n: usize,
    ) -> Result<Logprobs> {
        let (row, params) = (Row::checked(row)?, params.map(Params::raw_for_logprobs));
        let (ws, params) = (self.raw, params.as_ref());
        // SAFETY: as in `filter`.
        outputs::logprobs(&row, top_n, |own, room, ids, top, count| unsafe {
            ffi::tokpick_logprobs(ws, &row.raw, params, token, own, room, ids, top, count)
        })
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // SAFETY: this is the only owner.
        unsafe { ffi::tokpick_workspace_destroy(self.raw) }
    }
}
