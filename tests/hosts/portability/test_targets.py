"""32-bit and big-endian CPUs, under qemu."""

import pytest
from hosts import ROOT, STRICT, attempt, run
from toolchains import HERE, check_float_modes, golden_isas

TARGETS = {
    "i386": "i686-linux-gnu-gcc -msse2 -mfpmath=sse",
    "arm": "arm-linux-gnueabihf-gcc -mfpu=neon-vfpv4",  # with FMA, like the other two
    "s390x": "s390x-linux-gnu-gcc -std=c11",  # which evaluates floats as doubles
    "aarch64": "aarch64-linux-gnu-gcc",
}


@pytest.mark.parametrize("cpu", TARGETS)
def test_the_same_answers_in_every_float_mode(host, expected, cpu):
    compiler, qemu = f"{TARGETS[cpu]} -static", f"qemu-{cpu}"
    run(f"{compiler} {STRICT} -O2 -c tokpick.c", cwd=host)
    assert "scalar" in golden_isas(host, compiler, qemu)
    check_float_modes(host, expected, compiler, qemu)


@pytest.mark.parametrize(
    "compiler",
    [
        "i686-linux-gnu-gcc",
        "i686-linux-gnu-gcc -msse2",
        "i686-linux-gnu-gcc -msse2 -mfpmath=both",
        "i686-linux-gnu-gcc -msse -mfpmath=sse",
        "clang --target=i686-linux-gnu -march=pentium3",
        "gcc -mfpmath=both",
        "gcc -mfpmath=387",
    ],
)
def test_any_use_of_the_x87_is_refused(host, compiler):
    result = attempt(f"{compiler} -E tokpick.c", cwd=host)
    assert result.returncode != 0
    assert "add -msse2 -mfpmath=sse" in result.stderr


@pytest.mark.parametrize(
    ("has_avx512", "darwin", "isa"),
    [
        ("yes", "21.3.0", "avx512"),
        ("yes", "21.10.0", "avx512"),
        ("yes", "25.0.0", "avx512"),
        ("yes", "21.2.0", "avx2"),
        ("yes", "20.6.0", "avx2"),
        ("yes", "", "avx2"),
        ("no", "25.0.0", "avx2"),
    ],
)
def test_an_intel_mac_gets_avx512_before_xcr0_shows_it(build_once, has_avx512, darwin, isa):
    def build(folder):
        compiler = f"cc {STRICT} -D__APPLE__ -I. -Iinclude -o"
        run(compiler, folder / "mac", HERE / "intel_mac.c", cwd=ROOT)

    mac = build_once("mac", build) / "mac"
    assert run("qemu-x86_64 -cpu Haswell-v4", mac, has_avx512, darwin).strip() == isa
