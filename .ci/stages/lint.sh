# shellcheck shell=bash
# Formatters, linters and the type checker. Each runs even if another has failed.
source .ci/common.sh
status=0

git ls-files -z '*.c' '*.cpp' '*.h' '*.hpp' | xargs -0 clang-format --dry-run --Werror || status=1
git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck --external-sources || status=1
"$python" -m ruff check . || status=1
"$python" -m ruff format --check . || status=1
"$python" -m mypy || status=1

configure tidy -Dbench=enabled -Dpeers="$peers_prefix" # for its list of commands
tidy=(clang-tidy --quiet --warnings-as-errors='*')
# The extra paths are for the files that this build leaves out. The stages js and llama lint the rest.
git ls-files -z '*.c' '*.cpp' ':!integrations/'{python,js,llama/server} ':!tests/bindings/js' \
    ':!bench/lib/ggml_head.cpp' ':!*/sketch_errors.c' |
    xargs -0 -n 1 -P "$(nproc)" "${tidy[@]}" -p "$work/tidy" \
        --extra-arg=-I"$PWD"/{,include,tests/support,tools/rows,tools/cli/readers} || status=1
read -ra python_includes < <("$python" -m pybind11 --includes | sed 's/-I/-isystem/g')
git ls-files -z 'integrations/python/*.cpp' | xargs -0 -I FILE -P "$(nproc)" \
    "${tidy[@]}" FILE -- -std=c++17 -Iinclude "${python_includes[@]}" || status=1
# The kernels that this machine's compiler skips.
"${tidy[@]}" kernels/{avx2,avx512,neon}.c -- \
    --target="$other_cpu-linux-gnu" -std=c11 -I. -Iinclude -DTOKPICK_{SLEEF,HEAD} || status=1
exit $status
