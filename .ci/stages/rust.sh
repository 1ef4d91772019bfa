# shellcheck shell=bash
# The crate: its linters, its tests from the archive that `cargo package` makes, and the first
# example of docs/rust.md in a host that takes it from git.
source .ci/common.sh
folder=$work/rust

if ! command -v cargo >/dev/null; then
    conda_create "$folder/toolchain" rust
    PATH=$folder/toolchain/bin:$PATH
fi
# The one dependency, cc, comes from Debian, so that no crate registry need be reached.
apt_install librust-cc-dev
export CARGO_HOME=$folder/home CARGO_TARGET_DIR=$folder/target
rm -rf "${folder:?}"/{home,archive,host}
mkdir -p "$CARGO_HOME" "$folder/archive"
cat >"$CARGO_HOME/config.toml" <<END
source.crates-io.replace-with = "debian"
source.debian.directory = "/usr/share/cargo/registry"
END

cargo package --allow-dirty --no-verify
tar -xmf "$CARGO_TARGET_DIR"/package/tokpick-*.crate -C "$folder/archive" --strip-components 1
cd "$folder/archive" || exit
grep -qx "version = $(sed -n 's/^#define TOKPICK_VERSION //p' include/tokpick.h)" "$checkout/Cargo.toml"
cargo fmt --check
CFLAGS=-O0 cargo clippy --all-targets -- -D warnings # which builds the C for itself
RUSTDOCFLAGS='-D warnings' cargo doc --no-deps
cargo test

# block LANGUAGE: the first block of it in the manual.
block() { sed -n "/^\`\`\`$1/,/^\`\`\`\$/{/^\`\`\`\$/q;/^\`\`\`/!p}" "$checkout/docs/rust.md"; }
cargo new --vcs none "$folder/host"
cd "$folder/host" || exit
TOKPICK_URL=file://$checkout bash -ec "$(block sh)"
block rust >src/main.rs
# A debug build, by a user whose own flags would be refused, gets optimised kernels.
CFLAGS='-ffast-math -frecord-gcc-switches' cargo run >tokens.txt
[[ $(grep -cx '[124]' tokens.txt) == 8 ]] # the nucleus of its row
readelf -p .GCC.command.line "$CARGO_TARGET_DIR/debug/host" >flags.txt
grep -q -e ' -O2 ' flags.txt
