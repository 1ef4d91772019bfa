"""tokpick.c and tokpick.h under the compilers and flags that hosts use."""

import platform
import re
import shutil
from pathlib import Path

import pytest
from hosts import (
    ANSWERS_C,
    AS_C,
    AS_CPP,
    EXPORTS,
    ROOT,
    STRICT,
    WARNINGS,
    attempt,
    block,
    global_symbols,
    run,
)

OTHER = "aarch64" if platform.machine() == "x86_64" else "x86_64"

# Each compiler, and what runs its programs here.
QEMU = f"qemu-{OTHER}"
COMPILERS = {
    "gcc": "",
    "clang": "",
    f"{OTHER}-linux-gnu-gcc -static": QEMU,
    f"clang --target={OTHER}-linux-gnu -static": QEMU,
}
MINGW = "x86_64-w64-mingw32-gcc"


def answers(host, compiler, runner=""):
    """Links tokpick.o to a caller that is compiled with no special flags."""
    run(f"{compiler} -O1 -I. -o answers", ANSWERS_C, "tokpick.o", "-lm", cwd=host)
    return run(f"{runner} ./answers", cwd=host)


def test_the_files_depend_on_the_sources_alone(host):
    again = host / "new" / "folder"
    run("env PYTHONHASHSEED=1 LC_ALL=C", ROOT / "tools/amalgamate.py", again, cwd="/")
    assert sorted(path.name for path in again.iterdir()) == ["tokpick.c", "tokpick.h"]
    assert all(path.read_bytes() == (host / path.name).read_bytes() for path in again.iterdir())


def test_a_file_in_the_folders_place_is_named(host):
    result = attempt("python3", ROOT / "tools/amalgamate.py", "tokpick.h", cwd=host)
    assert result.returncode == 1
    assert result.stderr == "amalgamate.py: cannot write tokpick.h: File exists\n"


@pytest.mark.parametrize("language", [AS_C, AS_CPP])
@pytest.mark.parametrize("compiler", COMPILERS)
def test_no_warnings_no_other_symbols_and_the_same_answers(host, expected, compiler, language):
    run(f"{compiler} {language} {STRICT} -O2 -c tokpick.c", cwd=host)
    assert global_symbols(host / "tokpick.o") == EXPORTS
    assert answers(host, compiler, COMPILERS[compiler]) == expected


@pytest.mark.parametrize("compiler", [f"gcc {AS_C}", f"clang++ {AS_CPP}"])
def test_the_head_is_compiled_only_when_asked_for(host, compiler):
    run(f"{compiler} {WARNINGS} -c tokpick.c", cwd=host)
    assert "tokpick_sample" in global_symbols(host / "tokpick.o")
    assert not re.search("sketch|multiply_rows|tokpick_head_", run("nm tokpick.o", cwd=host))


@pytest.mark.parametrize("compiler", ["gcc", "clang -ffunction-sections"])
def test_a_shared_library_exports_the_list_alone(host, compiler):
    run(f"{compiler} {STRICT} -fPIC -shared -Wl,--gc-sections -o lib.so tokpick.c", cwd=host)
    assert global_symbols(host / "lib.so", "--dynamic") == EXPORTS


def outcomes_without(host, parts, compiler="gcc"):
    defines = [f"-DTOKPICK_NO_{part}" for part in parts.split()]
    run(f"{compiler} {WARNINGS} -c tokpick.c", *defines, cwd=host)
    run("cc -I. -o left_out", Path(__file__).with_name("left_out.c"), "tokpick.o", "-lm", cwd=host)
    return dict(line.split(": ") for line in run("./left_out", cwd=host).splitlines())


def test_scalar_code_alone_gives_the_same_answers_and_refuses_the_rest(host, expected):
    outcomes = outcomes_without(host, "AVX512 AVX2", f"clang++ {AS_CPP}")
    assert outcomes["auto bf16"] == "290 drawn"
    assert "TOKPICK_NO_" in outcomes["avx2 f32"]
    assert not re.search("_avx(2|512)", run("nm tokpick.o", cwd=host))
    assert answers(host, "cc") == expected


def test_avx2_and_f32_alone_refuse_the_rest_by_name(host):
    outcomes = outcomes_without(host, "AVX512 SCALAR 16_BIT", "gcc -DTOKPICK_HEAD")
    assert outcomes["auto f32"] == outcomes["avx2 f32"] == "290 drawn"
    assert "TOKPICK_NO_16_BIT" in outcomes["avx2 bf16"]
    assert "TOKPICK_NO_" in outcomes["scalar f32"]
    assert not re.search("_avx512|_scalar", run("nm tokpick.o", cwd=host))
    on_an_old_cpu = run("qemu-x86_64 -cpu Nehalem ./left_out", cwd=host).splitlines()[0]
    assert "TOKPICK_NO_SCALAR" in on_an_old_cpu


def test_a_build_with_no_instruction_set_is_refused(host):
    defines = [f"-DTOKPICK_NO_{isa}" for isa in ["AVX512", "AVX2", "SCALAR"]]
    result = attempt("gcc -E tokpick.c", *defines, cwd=host)
    assert result.returncode != 0
    assert "no instruction set" in result.stderr


def test_the_head_example_builds_as_it_says_and_computes_few_logits(source, tmp_path):
    shutil.copytree(source, tmp_path, dirs_exist_ok=True)
    for command in re.findall(r"^ \*     (.*)", (source / "examples/head.c").read_text(), re.M):
        run(command, cwd=tmp_path)
    counts = re.findall(r"from (\d+) logits", run("./head", cwd=tmp_path))
    assert len(counts) == 64 and counts[0] == "32000" and max(map(int, counts[-8:])) < 3200


@pytest.mark.parametrize("language", [AS_C, AS_CPP])
def test_mingw_gives_no_warnings_even_after_windows_h(host, language):
    windows = "-include windows.h -Wno-shadow"  # it has a global type called byte
    run(f"{MINGW} {language} {STRICT} {windows} -O2 -c tokpick.c", cwd=host)


@pytest.mark.skipif(not shutil.which("wine"), reason="Wine is not installed")
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_windows_gives_the_same_answers(host, expected, level):
    run(f"{MINGW} {level} -static -I. -o answers.exe tokpick.c", ANSWERS_C, cwd=host)
    assert run("wine answers.exe", cwd=host) == expected


@pytest.mark.parametrize("compiler", [f"gcc {AS_C}", f"clang++ {AS_CPP}"])
def test_tokpick_static_leaves_no_symbol(host, expected, compiler):
    lines = block("docs/vendoring.md", "TOKPICK_STATIC")
    (host / "host.c").write_text(f'{lines}#include "{ANSWERS_C}"\n')
    run(f"{compiler} {STRICT} -O1 -I. -c host.c", cwd=host)
    assert global_symbols(host / "host.o") == ["main"]
    run("cc -o host host.o -lm", cwd=host)
    assert run("./host", cwd=host) == expected


def test_the_minimal_example_is_short_and_runs(host, source):
    example = source / "examples/minimal.c"
    assert len(example.read_text().splitlines()) < 40
    run(f"cc {STRICT} -I. -o minimal tokpick.c", example, "-lm", cwd=host)
    tokens = run("./minimal", cwd=host).split()
    assert len(tokens) == 8
    assert set(tokens) <= {"1", "2", "4"}  # the nucleus of its row


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flag", ["-ffast-math", "-Ofast", "-ffinite-math-only"])
def test_fast_math_is_refused_by_name(host, compiler, flag):
    result = attempt(f"{compiler} {flag} -E tokpick.c", cwd=host)
    assert result.returncode != 0
    assert "add -fno-fast-math or /fp:precise for tokpick's file alone" in result.stderr


def test_an_engine_keeps_fast_math_as_the_manual_shows(host, expected):
    (host / "vendor").symlink_to(host)
    (host / "engine.c").symlink_to(ANSWERS_C)
    run("env CFLAGS=-ffast-math bash -ec", block("docs/vendoring.md", "-fno-fast-math"), cwd=host)
    assert run("./engine", cwd=host) == expected


@pytest.mark.parametrize(
    "command",
    [
        "gcc -funsafe-math-optimizations",
        "gcc -freciprocal-math",
        "gcc -fassociative-math -fno-signed-zeros -fno-trapping-math",
        "gcc -fno-signed-zeros -fno-trapping-math -fno-math-errno -ffp-contract=fast",
        "clang -funsafe-math-optimizations -fno-honor-nans -ffp-contract=fast",
        "clang -ffast-math -fhonor-nans",
    ],
)
def test_parts_of_fast_math_are_refused_or_change_nothing(host, expected, command):
    result = attempt(f"{command} -O2 -march=native -c tokpick.c", cwd=host)
    if result.returncode == 0:
        assert answers(host, "cc") == expected
    else:
        assert "add -fno-fast-math" in result.stderr
