"""Compiles the llama.cpp adapter's head for the installed llama-cpp-python.

It needs Linux and a C++17 compiler, which CXX may name. Run it again when a package is upgraded.
"""

import argparse
import importlib.metadata
import os
import shlex
import subprocess
from pathlib import Path

from tokpick import _native
from tokpick.llama_cpp import _adapter

_SOURCES = Path(__file__).with_name("adapter")


def _installed_headers() -> list[Path]:
    """They do not fit libraries that were built elsewhere."""
    if "LLAMA_CPP_LIB_PATH" in os.environ:
        return []
    files = importlib.metadata.files("llama-cpp-python") or []
    return [Path(str(each.locate())).parent for each in files if each.name == "llama.h"]


def main() -> None:
    parser = argparse.ArgumentParser(f"python -m {__package__}.compile_head", description=__doc__)
    parser.add_argument("--source", type=Path, help="the checkout behind LLAMA_CPP_LIB_PATH")
    source = parser.parse_args().source
    headers = [source / "include", source / "ggml/include"] if source else _installed_headers()
    if not any((folder / "llama.h").exists() for folder in headers):
        parser.error(
            "no llama.h was found; give --source the checkout that libllama was built from"
        )

    output, libraries = _adapter.path(), _adapter.LIBLLAMA.parent
    command: list[str | Path] = [*shlex.split(os.environ.get("CXX", "c++"))]
    command += ["-std=c++17", "-O2", "-shared", "-fPIC", "-pthread", "-o", output]
    command += [*(f"-I{folder}" for folder in [_SOURCES, *headers]), *_SOURCES.glob("head/*.cpp")]
    # tokpick's own calls come from its module, so the head and the sampler share one library.
    command += [_native.__file__, f"-L{libraries}", "-lllama", "-lggml", "-lggml-base"]
    try:
        subprocess.run([*command, "-Wl,--no-undefined"], check=True)
    except FileNotFoundError:
        parser.error(f"there is no compiler named {command[0]}; install one, or set CXX")
    except subprocess.CalledProcessError:
        parser.exit(1, "The head did not compile. The patch works without it.\n")
    print(f"Wrote {output}")


if __name__ == "__main__":
    main()
