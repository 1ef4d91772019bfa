#![doc = include_str!("../../../docs/rust.md")]
#![warn(missing_docs, missing_debug_implementations)]
#![warn(clippy::undocumented_unsafe_blocks)]

mod error;
mod ffi;
mod outputs;
mod params;
mod row;
mod sampler;
mod workspace;

pub use error::{Error, ErrorKind, Result};
pub use outputs::{Candidate, Logprobs, Scores, Step};
pub use params::{stream_seed, Order, Params, Stage};
pub use row::{mask_allow, Row};
pub use sampler::{Sampler, FOLLOW_TEXT};
pub use workspace::{Isa, Workspace};
