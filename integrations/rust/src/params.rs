use std::collections::hash_map::RandomState;
use std::convert::identity;
use std::ffi::CStr;
use std::hash::{BuildHasher, Hasher};
use std::mem::{self, MaybeUninit};

use crate::error::{check, Result};
use crate::ffi::{self, List};

/// Whose order of filters, and whose conventions, to follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Order {
    /// Top-k, temperature, top-p, min-p, as in transformers.
    Default = 0,
    /// The temperature comes after the filters, and all penalties count the prompt.
    LlamaCpp = 1,
    /// Temperature, min-p, top-k, top-p.
    Vllm = 2,
}

/// A filter, for an order of the caller's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)] // each is described by its parameters
pub enum Stage {
    TopNSigma = 0,
    TopK = 1,
    Temperature = 2,
    TopP = 3,
    MinP = 4,
    Typical = 5,
    Epsilon = 6,
    Eta = 7,
    Xtc = 8,
    Mirostat = 9,
    AdaptiveP = 10,
}

/// How to sample. It starts greedy with everything off, and has a method for each field of
/// `tokpick_params`. Values are checked where they are used, or earlier by [`Params::check`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Params {
    /// Its pointers stay null. `raw` points a copy at the lists.
    numbers: ffi::Params,
    bias_ids: Vec<i32>,
    bias_values: Vec<f64>,
    dry_breakers: Vec<i32>,
    end_tokens: Vec<i32>,
    bad_words: Vec<i32>,
    allowed_ids: Option<Vec<i32>>,
    stages: Option<Vec<i32>>,
    pub(crate) seed: Option<u64>,
    /// As `tokpick_params_resolve` takes it.
    named: u64,
}

// SAFETY: the only pointers in it are null.
unsafe impl Send for Params {}
// SAFETY: likewise.
unsafe impl Sync for Params {}

macro_rules! setters {
    ($type:ty => $convert:path, $($(#[$doc:meta])+ $name:ident,)+) => {$(
        $(#[$doc])+
        pub fn $name(mut self, value: $type) -> Self {
            self.numbers.$name = $convert(value);
            self.named |= bit_of(stringify!($name));
            self
        }
    )+};
}

impl Params {
    /// Greedy, with everything off.
    pub fn new() -> Self {
        Self::default()
    }

    /// Without a seed, every call and every sampler has fresh noise.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    setters! { f64 => identity,
        /// Divides the logits. At 0 the best token that is left is taken. The default is 1 once a
        /// filter is set, and else 0.
        temperature,
        /// Keeps a token while the total ranked above it is below this. Off at 1.
        top_p,
        /// Keeps what is at least this share of the top probability. Off at 0.
        min_p,
        /// Keeps logits within this many deviations of the top. Off at 0.
        top_n_sigma,
        /// Keeps this mass of the tokens nearest the entropy. Off at 1.
        typical_p,
        /// Keeps probabilities of at least this.
        epsilon_cutoff,
        /// The same, with a lower threshold at high entropy.
        eta_cutoff,
        /// The chance that XTC acts at a step.
        xtc_probability,
        /// Entropy moves the temperature this far each way.
        dynatemp_range,
        /// Mirostat 2's target surprisal, in bits. Off at 0.
        mirostat_tau,
        /// Adaptive-p favours tokens this likely. Off at 0.
        adaptive_target,
        /// Scales the logit of each distinct token of prompt and output. Off at 1.
        repetition_penalty,
        /// Subtracted once from each distinct token of the output.
        presence_penalty,
        /// Subtracted for each occurrence in the output.
        frequency_penalty,
        /// DRY's penalty for a token that would extend a repeat. Off at 0.
        dry_multiplier,
        /// Its growth with each repeated token. The default is 1.75.
        dry_base,
        /// Of the tokens this likely, XTC leaves only the least likely. The default is 0.1.
        xtc_threshold,
        /// The exponent of the entropy that moves the temperature. The default is 1.
        dynatemp_exponent,
        /// Mirostat's learning rate. The default is 0.1.
        mirostat_eta,
        /// How slowly adaptive-p forgets earlier tokens. The default is 0.9.
        adaptive_decay,
    }

    setters! { usize => saturated,
        /// Keeps exactly this many of the best tokens. Off at 0.
        top_k,
        /// Top-p, min-p, typical, epsilon, eta and XTC leave at least this many.
        min_keep,
        /// The three penalties see this many latest tokens; all at 0.
        penalty_window,
        /// The shortest repeat that DRY penalises. The default is 2.
        dry_allowed_length,
        /// DRY searches this many latest tokens; all at 0.
        dry_window,
        /// Bans the end tokens until the output has this many.
        min_tokens,
        /// No run of this many tokens comes twice. Off at 0.
        no_repeat_ngram,
    }

    setters! { bool => i64::from,
        /// A sampler whose history is full forgets what no window needs, and goes on.
        endless,
    }

    /// Follows an engine's order of filters.
    pub fn order(mut self, order: Order) -> Self {
        self.numbers.order = order as i32;
        self
    }

    /// Runs these filters alone, in this order. Each that is set must be listed.
    pub fn stages(mut self, stages: &[Stage]) -> Self {
        self.stages = Some(stages.iter().map(|&stage| stage as i32).collect());
        self.named |= bit_of("stages");
        self
    }

    /// Adds to logits: -inf bans a token, and +inf forces it.
    pub fn bias(mut self, biases: impl IntoIterator<Item = (u32, f64)>) -> Self {
        let signed = biases.into_iter().map(|(id, value)| (signed(&id), value));
        (self.bias_ids, self.bias_values) = signed.unzip();
        self
    }

    /// The tokens that `min_tokens` bans.
    pub fn end_tokens(mut self, ids: &[u32]) -> Self {
        self.end_tokens = ids.iter().map(signed).collect();
        self
    }

    /// Every other token is banned.
    pub fn allowed_ids(mut self, ids: &[u32]) -> Self {
        self.allowed_ids = Some(ids.iter().map(signed).collect());
        self
    }

    /// Sequences that are never completed.
    pub fn bad_words(mut self, words: &[impl AsRef<[u32]>]) -> Self {
        self.bad_words = joined(words);
        self
    }

    /// Sequences that no repeat reaches across.
    pub fn dry_breakers(mut self, breakers: &[impl AsRef<[u32]>]) -> Self {
        self.dry_breakers = joined(breakers);
        self
    }

    /// Lets a server refuse a request before it has logits. `vocab` is the rows' length.
    pub fn check(&self, vocab: usize) -> Result<()> {
        // SAFETY: the pointers are into `self`.
        check(unsafe { ffi::tokpick_params_check(&self.raw(), vocab) })
    }

    /// Valid while `self` is borrowed.
    pub(crate) fn raw(&self) -> ffi::Params {
        self.resolved(self.named)
    }

    /// The same as if a filter were set, so that the temperature defaults to 1.
    pub(crate) fn raw_for_logprobs(&self) -> ffi::Params {
        self.resolved(self.named | bit_of("top_p"))
    }

    fn resolved(&self, named: u64) -> ffi::Params {
        let absent = self.numbers.stages;
        let mut raw = ffi::Params {
            seed: self.seed.unwrap_or_else(fresh_seed),
            bias_ids: self.bias_ids.as_ptr(),
            bias_values: List::of(&self.bias_values),
            dry_breakers: List::of(&self.dry_breakers),
            end_tokens: List::of(&self.end_tokens),
            bad_words: List::of(&self.bad_words),
            allowed_ids: self.allowed_ids.as_deref().map_or(absent, List::of),
            stages: self.stages.as_deref().map_or(absent, List::of),
            ..self.numbers
        };
        // SAFETY: the pointers are into `self`. Every draw here has a position, so it cannot fail.
        unsafe { ffi::tokpick_params_resolve(&mut raw, named, 1) };
        raw
    }
}

impl Default for ffi::Params {
    fn default() -> Self {
        let mut raw = MaybeUninit::uninit();
        // SAFETY: the struct goes with its size.
        check(unsafe { ffi::tokpick_params_init(raw.as_mut_ptr(), mem::size_of::<Self>()) })
            .expect("the crate's struct is the library's");
        // SAFETY: the call wrote every field.
        unsafe { raw.assume_init() }
    }
}

/// The name and offset of each of the library's parameters.
fn table() -> impl Iterator<Item = (&'static str, usize)> {
    // SAFETY: any index is allowed, and a name ends in NUL and lives for ever.
    (0..).map_while(|index| unsafe {
        let info = ffi::tokpick_param_at(index)?;
        Some((CStr::from_ptr(info.name).to_str().ok()?, info.offset))
    })
}

fn bit_of(name: &str) -> u64 {
    1 << table().take_while(|&(each, _)| each != name).count()
}

/// The standard library keys each of its hashers anew, from the system's entropy.
pub(crate) fn fresh_seed() -> u64 {
    RandomState::new().build_hasher().finish()
}

fn saturated(count: usize) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}

/// A huge id stays past the row's end, rather than wrapping to the -1 that ends a sequence.
fn signed(id: &u32) -> i32 {
    i32::try_from(*id).unwrap_or(i32::MAX)
}

fn joined(sequences: &[impl AsRef<[u32]>]) -> Vec<i32> {
    let ended = sequences
        .iter()
        .map(|ids| ids.as_ref().iter().map(signed).chain([-1]));
    ended.flatten().collect()
}

/// The seed of stream number `stream` of `seed`, for a request or a row that needs noise of its own.
/// Unlike `seed + stream`, it shares no stream with a neighbouring seed.
pub fn stream_seed(seed: u64, stream: u64) -> u64 {
    // SAFETY: it is a pure function of two numbers.
    unsafe { ffi::tokpick_stream_seed(seed, stream) }
}

#[cfg(test)]
#[path = "../tests/layout.rs"]
mod layout;
