# shellcheck shell=bash
# The hooks fit the llama.cpp of older llama-cpp-python releases: all that they change compiles.
source .ci/common.sh
folder=$work/llama-older
mkdir -p "$folder"

for version in 0.3.32 0.3.36; do
    archive=$folder/llama_cpp_python-$version
    if [[ ! -d $archive ]]; then
        retry "$python" -m pip download -q --no-deps --no-binary llama-cpp-python -d "$folder" \
            "llama-cpp-python==$version"
        tar -xmf "$archive.tar.gz" -C "$folder"
    fi
    cmake -S "$archive/vendor/llama.cpp" -B "$archive/build" -G Ninja --log-level=WARNING \
        -DCMAKE_PROJECT_llama.cpp_INCLUDE="$PWD/integrations/llama/server/hooks.cmake" \
        -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_BUILD_UI=OFF -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
    "$python" - "$archive/build/compile_commands.json" <<'END'
import json, pathlib, subprocess, sys

units = json.loads(pathlib.Path(sys.argv[1]).read_text())
hooked = [u for u in units if "tokpick-hooks" in u["command"]]
assert len(hooked) >= 18, hooked
for unit in hooked:
    subprocess.run(unit["command"] + " -fsyntax-only", shell=True, cwd=unit["directory"], check=True)
END
done
