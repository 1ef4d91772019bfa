"""The MSVC ABI, through clang and a stand-in for Microsoft's C headers."""

import re
import shutil

import pytest
from hosts import ANSWERS_C, run
from toolchains import HERE, NEWEST_CLANG, golden_isas

CPUS = ["x86_64", "i686", "aarch64", "arm64ec"]
# Debian's clang has the older immintrin.h, and does not know ARM64EC.
CLANGS = [("clang", "x86_64"), *((NEWEST_CLANG, cpu) for cpu in CPUS)]
EVERY_CLANG = pytest.mark.parametrize(("clang", "cpu"), CLANGS, ids=["older x86_64", *CPUS])


@pytest.fixture
def windows(host):
    """The two files, and crt/ for the include path."""
    (host / "crt").mkdir()
    for name in ["fenv", "malloc", "math", "setjmp", "stdlib", "string"]:
        (host / f"crt/{name}.h").write_text(f'#include "{HERE}/msvc_crt.h"\n')
    return host


def clang_cl(clang, cpu):
    return f"{clang} --driver-mode=cl --target={cpu}-pc-windows-msvc /imsvc crt /W4 /WX -Wvla"


@EVERY_CLANG
def test_clang_cl_compiles_it_as_c_and_as_cpp(windows, clang, cpu):
    # Only code generation finds an intrinsic or an asm operand that the target lacks.
    run(f"{clang_cl(clang, cpu)} /std:c11 /c tokpick.c", cwd=windows)
    symbols = (windows / "tokpick.obj").read_bytes()
    assert (b"tp_kernels_avx512" in symbols) == (cpu == "x86_64")
    assert (b"tp_kernels_neon" in symbols) == (cpu in ["aarch64", "arm64ec"])
    run(f"{clang_cl(clang, cpu)} /std:c++17 /TP /Zs tokpick.c", cwd=windows)


@pytest.mark.parametrize("cpu", CPUS)
def test_the_branches_for_microsofts_own_compiler_are_sound_c(windows, cpu):
    flags = "/U__clang__ -Wno-unknown-pragmas -Wno-unused-function /std:c11 /Zs"
    run(f"{clang_cl(NEWEST_CLANG, cpu)} {flags} tokpick.c", cwd=windows)


@EVERY_CLANG
def test_a_product_is_not_fused_where_the_compiler_would_like_to(windows, clang, cpu):
    def fuses(product):
        function = f"double probe(double a, double b, double c) {{ return {product} + c; }}"
        (windows / "probe.c").write_text(
            f'#define TOKPICK_STATIC\n#include "tokpick.c"\n{function}'
        )
        flags = "-O2 -ffp-contract=fast " + ("-mfma" if "86" in cpu else "")
        compiler = f"{clang} --target={cpu}-pc-windows-msvc -isystem crt {flags}"
        return bool(re.search("fmadd", run(f"{compiler} -S -o - probe.c", cwd=windows)))

    assert fuses("a * b")
    assert not fuses("tp_product(a, b)")


@pytest.mark.skipif(not shutil.which("wine"), reason="Wine is not installed")
def test_clang_cls_object_gives_the_same_answers_under_wine(windows, expected):
    flags = "/O2 /arch:AVX2 /fp:contract /GS- /Zl /c /Fotokpick.o"
    run(f"{clang_cl(NEWEST_CLANG, 'x86_64')} {flags} tokpick.c", cwd=windows)
    (windows / "runtime.c").write_text(
        'int _fltused; __asm__(".text\\n.globl __chkstk\\n__chkstk: jmp ___chkstk_ms");\n'
    )
    linker = "x86_64-w64-mingw32-gcc -static runtime.c"
    assert "avx2" in golden_isas(windows, linker, "wine")
    run(f"{linker} -I. -o answers.exe", ANSWERS_C, "tokpick.o", cwd=windows)
    assert run("wine answers.exe", cwd=windows) == expected
