"""The oldest and newest gcc and clang, and hosts whose flags change the ABI."""

import re

import pytest
from hosts import AS_C, AS_CPP, STRICT, run
from toolchains import COMPILERS, check_float_modes, golden_isas


@pytest.mark.parametrize("name", COMPILERS)
def test_no_warnings_and_the_same_answers_in_every_float_mode(host, expected, name):
    run(f"{COMPILERS[name]} {AS_C} {STRICT} -O2 -fPIC -c tokpick.c", cwd=host)
    assert "avx2" in golden_isas(host, "cc")
    check_float_modes(host, expected, "cc")


@pytest.mark.parametrize("name", ["oldest clang", "newest clang"])
def test_clang_gives_no_warnings_as_cpp(host, name):
    run(f"{COMPILERS[name]} {AS_CPP} {STRICT} -fsyntax-only tokpick.c", cwd=host)


def test_a_host_with_short_enums_gets_the_golden_tokens(host):
    run("cc -c tokpick.c", cwd=host)
    for compiler in ["gcc", "clang"]:
        assert "scalar" in golden_isas(host, f"{compiler} -fshort-enums")


@pytest.mark.parametrize("compiler", ["gcc", "clang", "g++ -x c++", "clang++ -x c++"])
def test_short_enums_shrink_no_public_type(host, compiler):
    names = re.findall(r"^typedef enum (\w+)", (host / "tokpick.h").read_text(), re.MULTILINE)
    assert "tokpick_dtype" in names
    checks = "".join(f'static_assert(sizeof({name}) == 4, "");\n' for name in names)
    (host / "sizes.c").write_text(f'#include <assert.h>\n#include "tokpick.h"\n{checks}')
    run(f"{compiler} {STRICT} -fshort-enums -fsyntax-only sizes.c", cwd=host)
