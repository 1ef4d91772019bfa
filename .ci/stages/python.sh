# shellcheck shell=bash
# The binding, from a manylinux wheel that is built by way of the source archive. Then pip's route
# from git, on free-threaded Python.
source .ci/common.sh
free_threaded=${TOKPICK_CI_FREE_THREADED:-$work/python-free-threaded}
export TOKPICK_WHEELS=$work/wheels
export PATH=$python_prefix/bin:$PATH # auditwheel runs patchelf

rm -rf "$TOKPICK_WHEELS"
retry "$python" -m build -Csetup-args=-Dwerror=true --outdir "$TOKPICK_WHEELS/built"
"$python" -m auditwheel repair --wheel-dir "$TOKPICK_WHEELS" "$TOKPICK_WHEELS"/built/*.whl
"$python" -m pip install -q --force-reinstall --no-deps "$TOKPICK_WHEELS"/*.whl
"$python" -m pytest -q tests/bindings/python tests/bench

[[ -x $free_threaded/bin/python ]] ||
    retry micromamba create -q -y -p "$free_threaded" -c conda-forge python-freethreading=3.14 pip
retry "$free_threaded/bin/python" -m pip install -q numpy "$(grep ^pytest== .ci/requirements.txt)"
retry "$free_threaded/bin/python" -m pip install -q --force-reinstall --no-deps \
    -Csetup-args=-Dwerror=true "git+file://$PWD"
"$free_threaded/bin/python" -c 'import sys, tokpick; sys.exit(sys._is_gil_enabled())'
"$free_threaded/bin/python" -m pytest -q tests/bindings/python/test_threads.py
