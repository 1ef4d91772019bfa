//! The two files of cases in tests/golden, whose tops describe them.

use std::collections::HashMap;
use std::fmt::Debug;
use std::str::FromStr;

use tokpick::{mask_allow, ErrorKind, Isa, Order, Params, Row, Sampler, Stage, Workspace};

const VECTORS: &str = include_str!("../../../tests/golden/vectors.txt");
const SETTINGS: &str = include_str!("../../../tests/golden/settings.txt");
const VOCAB: usize = 50257;

fn golden_row() -> Vec<f32> {
    let logit = |count: u64| {
        let mut bits = count.wrapping_mul(0x9e3779b97f4a7c15).wrapping_add(2026);
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58476d1ce4e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d049bb133111eb);
        bits ^= bits >> 31;
        let peak = if bits >> 54 == 0 { 6000 } else { 0 };
        (bits % 4096 + bits / 4096 % 4096 + peak) as f32 / 512.0
    };
    (1..=VOCAB as u64).map(logit).collect()
}

/// Every logit is 0, or positive and normal in both types.
fn cut_to(dtype: &str, logit: f32) -> u16 {
    match dtype {
        "bf16" => (logit.to_bits() >> 16) as u16,
        _ => (logit.to_bits().saturating_sub(112 << 23) >> 13) as u16,
    }
}

fn number<T: FromStr>(text: &str) -> T
where
    T::Err: Debug,
{
    text.parse().unwrap()
}

fn ids(text: &str) -> Vec<u32> {
    text.split_terminator(',').map(number).collect()
}

fn sequences(text: &str) -> Vec<Vec<u32>> {
    text.split(",-1,").map(ids).collect()
}

fn stage(name: &str) -> Stage {
    match name {
        "temperature" => Stage::Temperature,
        "top_k" => Stage::TopK,
        "top_p" => Stage::TopP,
        _ => panic!("no stage is called {name}"),
    }
}

fn words_of(line: &str) -> HashMap<&str, &str> {
    let words = line.split(' ').map(|word| word.split_once('=').unwrap());
    words.collect()
}

fn with_word(params: Params, (&name, &text): (&&str, &&str)) -> Params {
    macro_rules! or_a_number {
        ($($field:ident)+) => {
            match name {
                $(stringify!($field) => params.$field(number(text)),)+
                _ => panic!("no parameter is called {name}"),
            }
        };
    }
    match (name, text) {
        ("order", "llama.cpp") => params.order(Order::LlamaCpp),
        ("order", "vllm") => params.order(Order::Vllm),
        ("stages", _) => params.stages(&text.split(',').map(stage).collect::<Vec<_>>()),
        ("end_tokens", _) => params.end_tokens(&ids(text)),
        ("bad_words", _) => params.bad_words(&sequences(text)),
        ("dry_breakers", _) => params.dry_breakers(&sequences(text)),
        ("bias", _) => {
            let pairs = text.split(',').map(|pair| pair.split_once(':').unwrap());
            params.bias(pairs.map(|(id, value)| (number(id), number(value))))
        }
        _ => or_a_number!(
            seed temperature top_k top_p min_p min_keep repetition_penalty presence_penalty
            frequency_penalty penalty_window dry_multiplier dry_base dry_allowed_length dry_window
            min_tokens no_repeat_ngram top_n_sigma typical_p epsilon_cutoff eta_cutoff
            xtc_probability xtc_threshold dynatemp_range mirostat_tau adaptive_target
        ),
    }
}

fn check_vector(line: &str, logits: &[f32], workspace: &mut Workspace) -> tokpick::Result<()> {
    let mut words = words_of(line);
    let mut take = |name| words.remove(name).unwrap_or("");
    let (dtype, allow_every, prompt) = (take("dtype"), take("allow_every"), take("prompt"));
    let (kept, logprob, tokens) = (take("kept"), take("logprob"), ids(take("tokens")));

    let halves: Vec<u16> = logits.iter().map(|&logit| cut_to(dtype, logit)).collect();
    let mut row = match dtype {
        "f16" => Row::f16(&halves),
        "bf16" => Row::bf16(&halves),
        _ => Row::f32(logits),
    };
    let mut mask = [0; VOCAB / 32 + 1];
    if !allow_every.is_empty() {
        let allowed: Vec<u32> = (0..VOCAB as u32).step_by(number(allow_every)).collect();
        mask_allow(&allowed, &mut mask)?;
        row = row.mask(&mask);
    }

    let mut sampler = Sampler::new(&words.iter().fold(Params::new(), with_word), VOCAB, 64)?;
    sampler.prompt(&ids(prompt))?;
    assert_eq!(
        sampler.shortlist(workspace, row, usize::MAX)?.len(),
        number(kept),
        "{line}"
    );
    let error = sampler.logprobs(workspace, row, tokens[0], 0)?.logprob - number::<f32>(logprob);
    assert!(error.abs() <= 1e-4, "{line}");
    for token in tokens {
        assert_eq!(sampler.sample(workspace, row)?, token, "{line}");
        sampler.accept(token)?;
    }
    Ok(())
}

#[test]
fn every_instruction_set_gives_the_golden_tokens() -> tokpick::Result<()> {
    let logits = golden_row();
    let mut checked = 0;
    for isa in [Isa::Scalar, Isa::Avx2, Isa::Avx512, Isa::Neon, Isa::Simd128] {
        let mut workspace = match Workspace::with_isa(VOCAB, isa) {
            Err(error) if error.kind() == ErrorKind::UnsupportedIsa => continue,
            other => other?,
        };
        assert_eq!(workspace.isa(), isa);
        for line in VECTORS.lines().filter(|line| line.starts_with("seed=")) {
            check_vector(line, &logits, &mut workspace)?;
            checked += 1;
        }
    }
    assert!(checked >= 30);
    Ok(())
}

/// Every draw of the crate has a position.
#[test]
fn settings_mean_what_they_do_everywhere() -> tokpick::Result<()> {
    let (row, mut workspace) = ([2.0, 1.0, 0.0], Workspace::new(3)?);
    let is_case = |line: &&str| !line.is_empty() && !line.starts_with('#');
    for line in SETTINGS.lines().filter(is_case) {
        let mut words = words_of(line);
        let [probs, needs, refused] = ["probs", "needs", "refused"].map(|name| words.remove(name));
        let params = words.iter().fold(Params::new(), with_word);
        let drawn = workspace.sample(&row, &params, 0);
        match refused.or(needs.filter(|&what| what == "sampler")) {
            Some(cause) => assert!(drawn.unwrap_err().to_string().contains(cause), "{line}"),
            None => assert!(drawn.is_ok(), "{line}"),
        }
        let sampler = Sampler::new(&params, 3, 1);
        assert_eq!(sampler.is_err(), refused.is_some(), "{line}");
        if let Some(probs) = probs {
            let mut got = [0.0; 3];
            sampler?.filter(&mut workspace, &row, &mut got)?;
            for (got, expected) in got.iter().zip(probs.split(',').map(number::<f32>)) {
                assert!((got - expected).abs() <= 1e-6, "{line}");
            }
        }
    }
    Ok(())
}
