# shellcheck shell=bash
# The binding, from its wheel. Then pip's route from git, on free-threaded Python.
source .ci/common.sh
install_package
TOKPICK_WHEELS=$wheels "$python" -m pytest tests/bindings/python tests/bench

# The command, on the tables that pandas and NumPy write.
configure_native
ninja -C "$work/native" tools/tokpick
TOKPICK_COMMAND=$work/native/tools/tokpick "$python" -m pytest tests/tools/test_writers.py

free_threaded=${TOKPICK_CI_FREE_THREADED:-$work/python-free-threaded}
conda_create "$free_threaded" python-freethreading=3.14 pip
retry "$free_threaded/bin/python" -m pip install -q numpy "$(grep ^pytest== .ci/requirements.txt)"
retry "$free_threaded/bin/python" -m pip install -q --force-reinstall --no-deps \
    -Csetup-args=-D{werror=true,optimization=0} "git+file://$checkout"
"$free_threaded/bin/python" -c 'import sys, tokpick; sys.exit(sys._is_gil_enabled())'
"$free_threaded/bin/python" -m pytest tests/bindings/python/test_threads.py
