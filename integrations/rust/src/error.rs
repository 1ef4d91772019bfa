use std::ffi::CStr;
use std::fmt;

use crate::ffi;

/// Why a call was refused. A refused call changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    cause: &'static str,
}

/// The C library's statuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A parameter is out of range or NaN, or the row is empty.
    BadArgument,
    /// A token that is neither masked nor banned has a logit of NaN.
    NanLogit,
    /// Every token is masked or banned.
    NoCandidate,
    /// An input is past one of the library's limits, or past an object's capacity.
    TooLarge,
    /// This CPU lacks the instruction set.
    UnsupportedIsa,
    /// The C library could not allocate.
    OutOfMemory,
}

/// The result of any call that can be refused.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// The kind of refusal. `Display` gives its cause, such as "top_p must be from 0 to 1".
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.cause)
    }
}

impl std::error::Error for Error {}

pub(crate) fn require(condition: bool, cause: &'static str) -> Result<()> {
    let kind = ErrorKind::BadArgument;
    condition.then_some(()).ok_or(Error { kind, cause })
}

/// Takes the status of this thread's latest call.
pub(crate) fn check(status: ffi::Status) -> Result<()> {
    let kind = match status {
        0 => return Ok(()),
        2 => ErrorKind::NanLogit,
        3 => ErrorKind::NoCandidate,
        4 => ErrorKind::TooLarge,
        5 => ErrorKind::UnsupportedIsa,
        6 => ErrorKind::OutOfMemory,
        _ => ErrorKind::BadArgument,
    };
    // SAFETY: the library's strings end in NUL and live for ever.
    let cause = unsafe { CStr::from_ptr(ffi::tokpick_last_error()) };
    let cause = cause.to_str().expect("the library's causes are ASCII");
    Err(Error { kind, cause })
}
