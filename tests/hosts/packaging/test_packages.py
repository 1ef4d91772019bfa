"""Meson, CMake and a bare compiler, by the very lines that the docs give."""

import os
import re
import shutil

import pytest
from hosts import ANSWERS_C, EXPORTS, ROOT, block, global_symbols, run

MANUAL = "docs/vendoring.md"


def pkg_config(prefix, options):
    return run(f"env PKG_CONFIG_PATH={prefix}/lib/pkgconfig pkg-config {options} tokpick").split()


def test_the_export_list_is_what_the_header_declares(source):
    header = (source / "include/tokpick.h").read_text()
    assert sorted(re.findall(r"^TOKPICK_API [^(]*?(\w+)\(", header, re.MULTILINE)) == EXPORTS
    assert all(name.startswith("tokpick_") for name in EXPORTS)


def test_the_shared_library_exports_the_list_alone(prefix):
    assert global_symbols(prefix / "lib/libtokpick.so", "--dynamic") == EXPORTS


def test_the_static_library_keeps_to_its_two_prefixes(prefix):
    symbols = global_symbols(prefix / "lib/libtokpick.a")
    assert [name for name in symbols if not name.startswith("tp_")] == EXPORTS


def test_pkg_config_links_the_shared_library_by_its_soname(prefix, expected, tmp_path):
    run("cc -o host", ANSWERS_C, *pkg_config(prefix, "--cflags --libs"), cwd=tmp_path)
    assert "[libtokpick.so.3]" in run("readelf --dynamic host", cwd=tmp_path)
    assert run(f"env LD_LIBRARY_PATH={prefix}/lib ./host", cwd=tmp_path) == expected


def test_pkg_config_links_the_static_library(prefix, expected, tmp_path):
    flags = pkg_config(prefix, "--static --cflags --libs")
    flags[flags.index("-ltokpick")] = "-l:libtokpick.a"
    run("cc -o host", ANSWERS_C, *flags, cwd=tmp_path)
    assert run("./host", cwd=tmp_path) == expected


def test_the_package_and_the_header_give_one_version(prefix):
    (version,) = pkg_config(prefix, "--modversion")
    assert f'#define TOKPICK_VERSION "{version}"' in (prefix / "include/tokpick.h").read_text()


def test_the_installed_programs_run_without_the_build_folder(prefix):
    assert "scalar" in run("bin/tokpick info", cwd=prefix)
    assert "--logits" in run("bin/tokpick-bench --help", cwd=prefix)


def test_meson_builds_with_a_c_compiler_alone(source, tmp_path):
    bare = "env PKG_CONFIG_LIBDIR=/nonexistent CMAKE=false CXX=false"
    assert "sleef found: NO" in run(f"{bare} meson setup -Doptimization=1", tmp_path, source)
    run("meson compile", cwd=tmp_path)
    assert len(run("examples/minimal", cwd=tmp_path).split()) == 8


def test_a_meson_subproject_builds_and_installs_nothing_of_its_own(source, expected, tmp_path):
    shutil.copy(ANSWERS_C, tmp_path / "engine.c")
    (tmp_path / "meson.build").write_text("project('engine', 'c')\n" + block(MANUAL, "dependency("))
    shutil.copytree(source, tmp_path / "subprojects/tokpick")
    run("meson setup build --force-fallback-for=tokpick --prefix", tmp_path / "usr", cwd=tmp_path)
    run("meson install -C build", cwd=tmp_path)
    assert not (tmp_path / "usr").exists()
    assert run("build/engine", cwd=tmp_path) == expected


def test_cmake_add_subdirectory_with_sleef(source, tmp_path):
    run("cmake -G Ninja -DTOKPICK_SLEEF=ON -S", source / "tests/golden", cwd=tmp_path)
    run("cmake --build .", cwd=tmp_path)
    assert "libsleef" in run("readelf --dynamic check_golden", cwd=tmp_path)
    run("ctest --output-on-failure --no-tests=error", cwd=tmp_path)


def test_cmake_fetch_content_into_a_fast_math_host(source, expected, tmp_path):
    lines = block(MANUAL, "FetchContent").replace("<this repository's URL>", f'"file://{source}"')
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.14)\nproject(engine LANGUAGES C)\n"
        f'add_executable(engine "{ANSWERS_C}")\n{lines.replace("<a commit>", "main")}'
    )
    run("cmake -G Ninja -B build -DCMAKE_C_FLAGS=-ffast-math", cwd=tmp_path)
    run("cmake --build build", cwd=tmp_path)
    assert run("build/engine", cwd=tmp_path) == expected


def test_the_readme_compiles_as_the_manual_does():
    readme, manual = (block(page, "amalgamate.py") for page in ("README.md", MANUAL))
    assert readme.replace(" && ./minimal", "") == manual


@pytest.mark.parametrize("words", ["amalgamate.py", "$(find"])
def test_the_compile_lines_of_the_manual_build_the_example(source, tmp_path, words):
    shutil.copytree(source, tmp_path, dirs_exist_ok=True)
    run("bash -ec", block(MANUAL, words), cwd=tmp_path)
    assert len(run("./minimal", cwd=tmp_path).split()) == 8


def test_the_installed_command_prints_what_its_page_shows(prefix):
    page = (ROOT / "docs/command.md").read_text(encoding="utf-8")
    shown = re.findall(r"^\$ (.*)\n((?:(?![$`]).*\n)*)", page, re.MULTILINE)
    assert len(shown) >= 5
    paths = [f"PATH={prefix}/bin:{os.environ['PATH']}", f"LD_LIBRARY_PATH={prefix}/lib"]
    for command, output in shown:
        printed = run("env", *paths, "bash", "-c", command, cwd=ROOT)
        assert printed == output if output else printed
