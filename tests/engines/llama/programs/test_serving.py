"""Busy slots, the command-line programs, the build and the manual."""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from comparing import STOCK_LINE, mixed_fields
from llama_server import llama_server
from tiny_models import WIDTH, write_model, write_projector

ROOT = Path(__file__).parents[4]
COPIED = [f"common/{name}.cpp" for name in ("common", "sampling", "speculative")]
BUILD = ROOT / "tools/build-llama.sh"
ONE_ANSWER = ["--single-turn", "--simple-io", "--no-show-timings"]


def mixed_request(seed):
    prompt = ["Once", "1, 2,", "def"][seed % 3]
    return mixed_fields(seed) | {"prompt": prompt, "n_predict": 1 + seed % 4}


def resident_megabytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) / 1024


def test_500_mixed_requests_on_four_slots(prefix, model):
    options = ["--parallel", 4, "--ctx-size", 1024]
    with (
        llama_server(prefix, model, *options, tokpick=True) as server,
        ThreadPoolExecutor(4) as pool,
    ):
        memory = []
        for first in range(0, 500, 50):
            requests = [mixed_request(seed) for seed in range(first, first + 50)]
            answers = pool.map(lambda request: server.call("/completion", request), requests)
            for request, (status, text) in zip(requests, answers, strict=True):
                assert status == 200, (request, text)
                assert '"stop":true' in text, (request, text)
            memory.append(resident_megabytes(server))
        assert 0 < server.log().count(STOCK_LINE) < 150
        assert "ending the sequence" not in server.log()
    # The heap wanders by a few MB. Leaking each request's sampler adds about 40 between these.
    assert min(memory[-3:]) < max(memory[2:5]) + 5, memory


def run(prefix, program, model, *options, **environment):
    command = [prefix / "bin" / program, "-m", model, "-t", "1", "--offline", *options]
    env = os.environ | environment
    return subprocess.run(command, env=env, input=b"", capture_output=True, check=True)


def test_the_cli_samples_with_tokpick(prefix, model):
    said = []

    def answer(tokpick, *options):
        options = ["-c", "256", "-n", "16", "-p", "Name a colour.", *ONE_ANSWER, *options]
        done = run(prefix, "llama-cli", model, *options, TOKPICK=tokpick)
        said.append(done.stderr.decode(errors="replace"))
        return done.stdout.split(b"Name a colour.")[1]

    assert answer("1", "--temp", "0") == answer("0", "--temp", "0")
    hot = ["--temp", "3", "--min-p", "0", "--seed", "1"]
    assert answer("1", *hot) == answer("1", *hot) != answer("0", *hot)
    answer("1", "--mirostat", "1")
    assert (": on" in said[0], STOCK_LINE in said[0], STOCK_LINE in said[-1]) == (True, False, True)


@pytest.mark.parametrize("program", ["llama-cli", "llama-completion", "llama-mtmd-cli"])
def test_each_program_gets_a_head(prefix, tmp_path, program):
    tiny = write_model(prefix, tmp_path, "llama", "Q8_0")
    (tmp_path / "image.ppm").write_bytes(b"P6 16 16 255\n" + bytes(768))
    projector = write_projector(tmp_path / "projector.gguf", WIDTH)
    own = {
        "llama-cli": ONE_ANSWER,
        "llama-completion": ["--single-turn"],
        "llama-mtmd-cli": ["--mmproj", projector, "--image", tmp_path / "image.ppm"],
    }
    options = ["-n", "700", "-c", "1024", "-p", "a colour", "--chat-template", "chatml"]
    options += ["--ignore-eos", "-s", "1", *own[program]]
    plain, ours = (run(prefix, program, tiny, *options, TOKPICK_HEAD=head) for head in "01")
    assert ours.stdout[-1500:] == plain.stdout[-1500:] and len(ours.stdout) > 1500
    assert re.search(rb"a head served [1-9]\d* of \d+ steps, unbuilt", ours.stderr)
    assert b"a head served" not in plain.stderr


def test_the_common_library_lists_none_of_tokpicks_private_symbols(prefix):
    symbols = subprocess.check_output(["nm", "-D", prefix / "bin/libllama-common.so"], text=True)
    assert "common_sampler_init" in symbols and not re.search(r"[ _]tp_", symbols)


def test_the_manuals_c_compiles(prefix):
    page = (ROOT / "docs/llama-cpp.md").read_text(encoding="utf-8")
    headers = prefix / "llama-cpp-python/vendor/llama.cpp"
    folders = [ROOT / "include", ROOT / "integrations/llama"]
    folders += [headers / "include", headers / "ggml/include"]
    source = """#include "tokpick_llama.h"
    void host(struct llama_model *model, struct llama_vocab *vocab, size_t context_length,
              struct llama_context *context, struct llama_sampler *grammar, const char *path) {
    """
    source += "".join(re.findall(r"```c\n(.*?)```", page, re.DOTALL)) + "}\n"
    command = ["cc", "-fsyntax-only", "-Werror", "-xc", "-", *(f"-I{it}" for it in folders)]
    subprocess.run(command, input=source, text=True, check=True)


def test_a_source_that_does_not_fit_is_refused_and_left_alone(prefix, tmp_path):
    pinned, source = prefix / "llama-cpp-python/vendor/llama.cpp", tmp_path / "source"

    def build():
        result = subprocess.run([BUILD, tmp_path / "out", source], capture_output=True, text=True)
        assert result.returncode != 0
        return " ".join(result.stderr.split())

    assert "is no checkout of llama.cpp" in build()
    for path in ("CMakeLists.txt", "include/llama.h", *COPIED):
        (source / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(pinned / path, source / path)
    assert "does not fit this llama.cpp: it has no tools/server/server-context.cpp" in build()

    sampling = source / "common/sampling.cpp"
    sampling.write_text(changed := sampling.read_text().replace("set_logits", "load_row"))
    assert "common/sampling.cpp lacks `gsmpl->set_logits(`" in build()
    assert sampling.read_text() == changed
