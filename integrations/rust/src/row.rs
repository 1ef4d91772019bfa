use std::marker::PhantomData;
use std::{mem, ptr};

use crate::error::{check, Result};
use crate::ffi;

/// A borrowed row of logits, with an optional mask. Calls also take `&[f32]` in its place.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    pub(crate) raw: ffi::Row,
    borrowed: PhantomData<&'a [f32]>,
}

// SAFETY: a row is two shared slices of numbers.
unsafe impl Send for Row<'_> {}
// SAFETY: likewise.
unsafe impl Sync for Row<'_> {}

impl<'a> Row<'a> {
    /// A row of `f32`.
    pub fn f32(logits: &'a [f32]) -> Self {
        Self::of(0, logits)
    }

    /// A row of IEEE half-precision numbers, by their bits.
    pub fn f16(logits: &'a [u16]) -> Self {
        Self::of(1, logits)
    }

    /// A row of bfloat16, by their bits.
    pub fn bf16(logits: &'a [u16]) -> Self {
        Self::of(2, logits)
    }

    /// Allows token `t` only if bit `t % 32` of word `t / 32` is 1, as llguidance and xgrammar
    /// write it. Ids past the end of a short mask are banned.
    #[must_use]
    pub fn mask(mut self, words: &'a [u32]) -> Self {
        self.raw.mask = words.as_ptr();
        self.raw.mask_words = words.len();
        self
    }

    /// Refuses a mask that holds token ids.
    pub(crate) fn checked(row: impl Into<Self>) -> Result<Self> {
        let row = row.into();
        // SAFETY: the mask goes with its length.
        check(unsafe {
            ffi::tokpick_mask_check(row.raw.mask, row.raw.mask_words, row.raw.length)
        })?;
        Ok(row)
    }

    fn of<T>(dtype: i32, logits: &'a [T]) -> Self {
        let raw = ffi::Row {
            size: mem::size_of::<ffi::Row>(),
            dtype,
            logits: logits.as_ptr().cast(),
            length: logits.len(),
            mask: ptr::null(),
            mask_words: 0,
            grammar: ptr::null(),
            grammar_context: ptr::null_mut(),
            shift: 0.0,
        };
        let borrowed = PhantomData;
        Self { raw, borrowed }
    }
}

impl<'a, T: AsRef<[f32]> + ?Sized> From<&'a T> for Row<'a> {
    fn from(logits: &'a T) -> Self {
        Self::f32(logits.as_ref())
    }
}

/// Writes the mask that allows exactly `ids`. It needs a word for every 32 tokens.
pub fn mask_allow(ids: &[u32], mask: &mut [u32]) -> Result<()> {
    // SAFETY: both slices go with their lengths.
    check(unsafe {
        ffi::tokpick_mask_allow(ids.as_ptr(), ids.len(), mask.as_mut_ptr(), mask.len())
    })
}
