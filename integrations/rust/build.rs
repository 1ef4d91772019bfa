//! Compiles the C library into the crate.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const LAYERS: [&str; 4] = ["kernels", "dispatch", "sampler", "decode"];

fn find_sources(folder: &Path, sources: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            find_sources(&path, sources)?;
        } else if path.extension() == Some("c".as_ref()) {
            sources.push(path);
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let mut sources = Vec::new();
    for layer in LAYERS {
        find_sources(Path::new(layer), &mut sources)?;
        println!("cargo:rerun-if-changed={layer}");
    }
    println!("cargo:rerun-if-changed=include");
    sources.sort();

    let mut build = cc::Build::new();
    // Unoptimised, the kernels are many times slower, so the profile has no say.
    build.opt_level(2).debug(false);
    if build.get_compiler().is_like_msvc() {
        build.flag("/std:c11").flag("/fp:precise");
    } else {
        build.flag("-std=c11").flag("-fno-fast-math");
        if env::var("CARGO_CFG_TARGET_ARCH").as_deref() == Ok("x86") {
            build.flag("-msse2").flag("-mfpmath=sse");
        }
    }
    build.includes([".", "include"]);
    build.files(sources).compile("tokpick");
    Ok(())
}
