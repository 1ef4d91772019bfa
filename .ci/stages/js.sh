# shellcheck shell=bash
# WebAssembly: the library's tests under node, and the npm package in node and in Chromium.
source .ci/common.sh

apt_install lld llvm wasi-libc libclang-rt-dev-wasm32 chromium
# Set this to use tools that are already installed. conda-forge's launchers look in CONDA_PREFIX.
export CONDA_PREFIX=${TOKPICK_CI_NODE:-$work/node}
conda_create "$CONDA_PREFIX" nodejs typescript=5 eslint=10
export PATH=$CONDA_PREFIX/bin:$PATH
export npm_config_offline=true npm_config_audit=false npm_config_update_notifier=false

[[ -e $work/wasi/build.ninja ]] || tests/bindings/js/wasi/configure.sh "$work/wasi" -Dwerror=true
TOKPICK_TEST_SCALE=${TOKPICK_TEST_SCALE:-0.2} run_tests wasi --suite simd128

archive=$work/$(npm pack --silent --pack-destination "$work" ./integrations/js)
rm -rf tests/bindings/js/node_modules
npm install --prefix tests/bindings/js --no-save --no-package-lock "$archive"
node --test --test-reporter=spec --test-timeout=300000 tests/bindings/js/*.test.js | tee "$work/js-tests.log"
# In the words that count_tests knows.
sed -n 's/^ℹ pass/Ok:/p' "$work/js-tests.log"

tsc -p integrations/js
tsc -p tests/bindings/js
eslint --config integrations/js/eslint.config.js --max-warnings 0 {integrations,tests/bindings,examples}/js
clang-tidy --quiet --warnings-as-errors='*' kernels/simd128.c integrations/js/{glue,bench/read}.c \
    tests/bindings/js/wasi/cmocka.c -- --target=wasm32-wasi -msimd128 -std=c11 -I. -Iinclude
