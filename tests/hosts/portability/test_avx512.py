"""The AVX-512 kernels on any CPU with AVX2, through SIMDe. The suite runs under cmocka 2 here."""

import shutil

from hosts import attempt, run
from toolchains import NEWEST

FLAGS = [
    "-march=haswell -Wno-psabi -Werror=deprecated-declarations -DTP_EMULATED_AVX512",
    "'-D__builtin_cpu_supports(feature)=1'",  # the tests' own opinion of the CPU
]
SUITE = "env TOKPICK_TEST_SCALE=0.01 meson test -C build --num-processes 1 -t10 --print-errorlogs"


def test_the_kernels_pass_the_suite_and_a_planted_fault_fails_it(source, tmp_path):
    shutil.copytree(source, tmp_path, dirs_exist_ok=True)
    headers = tmp_path / "tests/hosts/portability/simde"
    (headers / "simde").symlink_to(NEWEST / "include/simde")
    options = "-Doptimization=1 -Dsleef=disabled -Dbench=disabled -Dtests=enabled"
    run(
        f"meson setup build {options}",
        f"-Dpkg_config_path={NEWEST}/lib/pkgconfig",
        f"-Dc_args={' '.join(FLAGS)} -isystem {headers}",
        cwd=tmp_path,
    )
    report = run(f"{SUITE} --suite avx512", cwd=tmp_path)
    assert "kernels-avx512" in report
    assert "SKIP" not in report

    # The largest of 16 lanes, but for one quarter of them.
    primitives = tmp_path / "kernels/simd/avx512.h"
    right, wrong = "_mm256_extractf128_ps(half, 1)", "_mm256_extractf128_ps(half, 0)"
    primitives.write_text(primitives.read_text().replace(right, wrong, 1))
    run(f"{SUITE} kernels-avx2", cwd=tmp_path)
    assert "FAIL" in attempt(f"{SUITE} kernels-avx512", cwd=tmp_path).stdout
