//! Prints the time that a token takes through the crate, as an item of a Markdown list.

use std::time::Instant;

use tokpick::{stream_seed, Params, Workspace};

const VOCAB: usize = 128_256;
const ROWS: u64 = 200;

/// A bell of deviation 2.5, with about 20 tokens from 14 to 24.
fn peaked_row(seed: u64) -> Vec<f32> {
    let logit = |id| {
        let bits = stream_seed(seed, id);
        let [a, b, c] = [0, 16, 32].map(|shift| f32::from((bits >> shift) as u16) / 65536.0);
        if bits >> 48 < 10 {
            14.0 + 10.0 * a
        } else {
            5.0 * (a + b + c - 1.5)
        }
    };
    (0..VOCAB as u64).map(logit).collect()
}

fn main() -> tokpick::Result<()> {
    let nucleus = Params::new().temperature(0.8).top_p(0.95);
    let recipes = [
        ("greedy", Params::new()),
        ("top-p", nucleus.clone()),
        ("top-k with top-p", nucleus.top_k(40)),
    ];
    let mut workspace = Workspace::new(VOCAB)?;
    let mut times = vec![Vec::new(); recipes.len()];
    for position in 0..ROWS {
        let row = peaked_row(position);
        for ((_, params), times) in recipes.iter().zip(&mut times) {
            workspace.sample(&row, params, position + ROWS)?; // warms the caches
            let start = Instant::now();
            workspace.sample(&row, params, position)?;
            times.push(start.elapsed());
        }
    }

    let profile = if cfg!(debug_assertions) {
        "Debug"
    } else {
        "Release"
    };
    let mut medians = Vec::new();
    for ((name, _), times) in recipes.iter().zip(&mut times) {
        times.sort_unstable();
        medians.push(format!("{name} {:.1?}", times[times.len() / 2]));
    }
    println!(
        "- {profile} build, {:?}: {}.",
        workspace.isa(),
        medians.join(", ")
    );
    Ok(())
}
