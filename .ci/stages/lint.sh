# shellcheck shell=bash
# Formatters, linters and the type checker. Each runs even if another has failed.
source .ci/common.sh
status=0

git ls-files -z '*.c' '*.cpp' '*.h' '*.hpp' | xargs -0 clang-format --dry-run --Werror || status=1
git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck --external-sources || status=1
"$python" -m ruff check . || status=1
"$python" -m ruff format --check . || status=1
"$python" -m mypy || status=1

configure_with_peers
tidy=(clang-tidy --quiet --warnings-as-errors='*')
python_include=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
pybind_include=$("$python" -c 'import pybind11; print(pybind11.get_include())')
# The extra paths are for the fuzzers and the Python module, which that build leaves out.
git ls-files -z '*.c' '*.cpp' | xargs -0 -n 1 -P "$(nproc)" "${tidy[@]}" -p "$work/with-peers" \
    --extra-arg="-isystem$python_include" --extra-arg="-isystem$pybind_include" --extra-arg="-I$PWD/include" \
    --extra-arg="-I$PWD/tests/support" --extra-arg="-I$PWD/tools/rows" --extra-arg="-I$PWD/tools/logits" || status=1
# The kernels that this machine's compiler skips.
"${tidy[@]}" kernels/{avx2,avx512,neon}.c -- \
    --target="$other_cpu-linux-gnu" -std=c11 -I. -Iinclude -DTOKPICK_SLEEF || status=1
exit $status
