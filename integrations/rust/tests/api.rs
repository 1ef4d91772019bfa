//! What the crate adds to the C library: lengths, errors, ownership and threads.

use std::fmt::Debug;
use std::thread;

use tokpick::{
    mask_allow, stream_seed, ErrorKind, Params, Result, Row, Sampler, Stage, Workspace, FOLLOW_TEXT,
};

const LOGITS: [f32; 5] = [1.0, 4.0, 3.5, -2.0, 3.0];

fn generate(sampler: &mut Sampler, count: usize) -> Result<Vec<u32>> {
    let mut workspace = Workspace::new(LOGITS.len())?;
    let step = |_| {
        let token = sampler.sample(&mut workspace, &LOGITS)?;
        sampler.accept(token).map(|()| token)
    };
    (0..count).map(step).collect()
}

fn kept(params: Params) -> Result<Vec<u32>> {
    let shortlist = Workspace::new(5)?.shortlist(&LOGITS, &params, usize::MAX)?;
    Ok(shortlist.iter().map(|candidate| candidate.token).collect())
}

fn warm() -> Params {
    Params::new().temperature(1.0).seed(7)
}

#[test]
fn probabilities_and_logprobs_are_those_of_the_kept_tokens() -> Result<()> {
    let (mut workspace, params) = (Workspace::new(5)?, warm().top_k(2));
    let best = 1.0 / (1.0 + (-0.5_f32).exp());
    let (mut probs, mut sampler_probs) = ([9.0; 5], [9.0; 5]);
    workspace.filter(&LOGITS, &params, &mut probs)?;
    Sampler::new(&params, 5, 8)?.filter(&mut workspace, &LOGITS, &mut sampler_probs)?;
    assert_eq!(probs, sampler_probs);
    assert!((probs[1] - best).abs() < 1e-5 && probs[4] == 0.0);

    let first = workspace.shortlist(&LOGITS, &params, 1)?;
    assert_eq!((first.len(), first[0].token, first[0].logit), (1, 1, 4.0));
    assert!((first[0].prob - best).abs() < 1e-5);

    let processed = workspace.logprobs(&LOGITS, Some(&params), 4, usize::MAX)?;
    assert_eq!(
        (processed.logprob, processed.top.len()),
        (f32::NEG_INFINITY, 2)
    );
    assert!(processed.top[0].0 == 1 && (processed.top[0].1 - best.ln()).abs() < 1e-4);
    let raw = workspace.logprobs(&LOGITS, None, 4, 0)?;
    let unfiltered = workspace.logprobs(&LOGITS, Some(&Params::new()), 4, 0)?;
    assert_eq!(unfiltered.logprob, raw.logprob);
    let total: f32 = LOGITS.iter().map(|logit| logit.exp()).sum();
    assert!((raw.logprob - (3.0 - total.ln())).abs() < 1e-4 && raw.top.is_empty());
    Ok(())
}

#[test]
fn a_step_gives_each_kind_of_logprobs_and_the_entropy() -> Result<()> {
    use tokpick::Scores::{Processed, Raw, Unfiltered};
    let (logits, params) = (
        [2.0, 1.0, 0.0],
        Params::new().temperature(0.5).top_p(0.9).seed(3),
    );
    let (mut ws, mut sampler) = (Workspace::new(3)?, Sampler::new(&params, 3, 8)?);
    let kinds = [
        (Raw, 3, -0.4076, 0.8324),
        (Processed, 2, -0.1269, 0.3653),
        (Unfiltered, 3, -0.1429, 0.4411),
    ];
    for (scores, kept, best, entropy) in kinds {
        let steps = [
            (
                ws.step(&logits, &params, 4, scores, 9)?,
                ws.sample(&logits, &params, 4)?,
            ),
            (
                sampler.step(&mut ws, &logits, scores, 9)?,
                sampler.sample(&mut ws, &logits)?,
            ),
        ];
        for (step, token) in steps {
            assert_eq!((step.token, step.top.len()), (token, kept));
            assert_eq!(step.top[token as usize], (token, step.logprob));
            assert!((step.top[0].1 - best).abs() < 1e-4 && (step.entropy - entropy).abs() < 1e-4);
        }
    }
    Ok(())
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, kind: ErrorKind, word: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(word), "{error}");
}

#[test]
fn a_refusal_has_its_kind_and_names_its_cause() -> Result<()> {
    use ErrorKind::{BadArgument, NanLogit, NoCandidate, TooLarge};
    let invalid = [
        (warm().top_p(1.5), "top_p"),
        (warm().bias([(u32::MAX, 1.0)]), "bias"),
        (warm().bad_words(&[vec![1], vec![]]), "bad_words"),
    ];
    for (params, word) in invalid {
        assert_refused(params.check(5), BadArgument, word);
    }

    let (mut ws, params) = (Workspace::new(5)?, warm());
    let rows = [
        (Row::from(&[]), BadArgument, "row"),
        (Row::from(&[0.0; 6]), TooLarge, "workspace"),
        (Row::from(&[0.0, f32::NAN]), NanLogit, "NaN"),
        (Row::f32(&LOGITS).mask(&[]), NoCandidate, "masked"),
        (Row::f32(&LOGITS).mask(&[0, 4]), BadArgument, "allowed_ids"),
    ];
    for (row, kind, word) in rows {
        assert_refused(ws.sample(row, &params, 0), kind, word);
    }

    let too_short = ws.filter(&LOGITS, &params, &mut [0.0; 4]);
    assert_refused(too_short, BadArgument, "probs");
    let no_such_token = ws.logprobs(&LOGITS, None, u32::MAX, 0);
    assert_refused(no_such_token, BadArgument, "token");
    assert_refused(kept(warm().allowed_ids(&[])), NoCandidate, "masked");
    assert_refused(mask_allow(&[32], &mut [0]), BadArgument, "mask");
    assert_refused(Workspace::new(usize::MAX), TooLarge, "vocab");
    assert_refused(Sampler::new(&params, 5, 8)?.rewind(1), BadArgument, "");
    assert_refused(Sampler::restore(b"no sampler"), BadArgument, "");
    Ok(())
}

#[test]
fn lists_and_huge_numbers_keep_their_meaning() -> Result<()> {
    assert_eq!(kept(warm().top_k(usize::MAX))?, [1, 2, 4, 0, 3]);
    assert_eq!(kept(warm().allowed_ids(&[0, 4]))?, [4, 0]);
    assert_eq!(kept(warm().bad_words(&[[u32::MAX]]))?, [1, 2, 4, 0, 3]);
    assert_eq!(kept(Params::new().stages(&[]))?.len(), 5);
    let nucleus = warm().top_k(2).top_p(0.6);
    assert_eq!(
        kept(nucleus.clone().stages(&[Stage::TopK, Stage::TopP]))?,
        [1]
    );
    assert_eq!(kept(nucleus.stages(&[Stage::TopP, Stage::TopK]))?, [1, 2]);
    Ok(())
}

#[test]
fn no_seed_means_fresh_noise() -> Result<()> {
    let params = Params::new().temperature(2.0);
    let mut sampler = Sampler::new(&params, 5, 64)?;
    let first = generate(&mut sampler, 64)?;
    assert_ne!(generate(&mut Sampler::new(&params, 5, 64)?, 64)?, first);
    sampler.reset();
    assert_ne!(generate(&mut sampler, 64)?, first);
    let mut workspace = Workspace::new(5)?;
    let steps = (0..64).map(|_| workspace.sample(&LOGITS, &params, 0));
    let tokens = steps.collect::<Result<Vec<_>>>()?;
    assert!(tokens.iter().any(|&token| token != tokens[0]));
    Ok(())
}

#[test]
fn a_sampler_follows_its_text_and_outlives_its_parameters() -> Result<()> {
    let params = || warm().bias([(0, 3.0), (1, f64::NEG_INFINITY)]);
    let mut sampler = Sampler::new(&params(), 5, 32)?;
    let tokens = generate(&mut sampler, 32)?;
    let mut resumed = Sampler::new(&params().seed(0), 5, 32)?;
    resumed.context(&tokens[..4])?;
    resumed.prompt(&tokens[4..8])?;
    resumed.reseed(7, FOLLOW_TEXT);
    assert_eq!(generate(&mut resumed, 24)?, tokens[8..]);
    assert!(tokens.contains(&0) && !tokens.contains(&1));
    assert_refused(sampler.accept(0), ErrorKind::TooLarge, "");
    Ok(())
}

#[test]
fn forks_and_rewinds_go_on_as_the_original_does() -> Result<()> {
    let mut sampler = Sampler::new(&warm().frequency_penalty(0.2), 5, 64)?;
    let start = generate(&mut sampler, 16)?;
    let (mut clone, mut restored) = (sampler.clone(), Sampler::restore(&sampler.save()?)?);
    let rest = generate(&mut sampler, 16)?;
    assert_eq!(
        thread::spawn(move || generate(&mut clone, 16))
            .join()
            .unwrap()?,
        rest
    );
    assert_eq!(generate(&mut restored, 16)?, rest);
    sampler.rewind(16)?;
    assert_eq!(
        (sampler.position(), generate(&mut sampler, 16)?),
        (16, rest)
    );
    sampler.reset();
    assert_eq!(generate(&mut sampler, 16)?, start);
    Ok(())
}

#[test]
fn an_endless_chat_takes_new_turns_seeds_and_parameters() -> Result<()> {
    let mut sampler = Sampler::new(&warm().endless(true), 5, 8)?;
    let first = generate(&mut sampler, 40)?;
    sampler.new_turn();
    sampler.prompt(&[3, 3])?;
    assert_ne!(generate(&mut sampler, 40)?, first);
    sampler.reseed(7, 0);
    assert_eq!(generate(&mut sampler, 40)?, first);
    sampler.reseed(stream_seed(7, 0), 0);
    assert_ne!(generate(&mut sampler, 40)?, first);
    sampler.set_params(&Params::new().endless(true))?;
    assert_eq!(generate(&mut sampler, 3)?, [1, 1, 1]);
    Ok(())
}

#[test]
fn threads_share_parameters_and_a_row() -> Result<()> {
    let (params, row) = (Params::new(), Row::f32(&LOGITS).mask(&[0b11101]));
    let mut workspace = Workspace::new(5)?;
    let token = thread::scope(|scope| scope.spawn(|| workspace.sample(row, &params, 0)).join());
    assert_eq!(token.unwrap()?, 2);
    Ok(())
}
