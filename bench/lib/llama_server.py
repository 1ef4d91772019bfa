"""A server on loopback, and some requests for llama-server, for the benchmark and the tests."""

import contextlib
import http.client
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def _object(**properties: Json) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


_TEXT = {"type": "string", "maxLength": 40}
_COUNT = {"type": "integer", "minimum": 0, "maximum": 9999}
JSON_TASKS = [
    (
        "Describe a person as JSON, with a name, an age, a city and whether they are married.",
        _object(name=_TEXT, age=_COUNT, city=_TEXT, married={"type": "boolean"}),
    ),
    (
        "Give a recipe for soup as JSON, with a title, the minutes it takes and its ingredients.",
        _object(
            title=_TEXT,
            minutes=_COUNT,
            ingredients={"type": "array", "items": _TEXT, "maxItems": 3},
        ),
    ),
    (
        'Classify this review, and answer in JSON: "The battery died after two days."',
        _object(sentiment={"enum": ["positive", "neutral", "negative"]}, reason=_TEXT),
    ),
]


def chat_prompt(question: str) -> str:
    return f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int
    log_file: Path

    def send(self, path: str, body: Json | None = None) -> http.client.HTTPConnection:
        """Does not wait for the response. The caller closes the connection."""
        link = http.client.HTTPConnection("127.0.0.1", self.port, 900)
        method, text = ("GET", None) if body is None else ("POST", json.dumps(body))
        link.request(method, path, text, {"Content-Type": "application/json"})
        return link

    def call(self, path: str, body: Json | None = None) -> tuple[int, str]:
        with contextlib.closing(self.send(path, body)) as link:
            response = link.getresponse()
            return response.status, response.read().decode()

    def post(self, path: str, **body: Any) -> Json:
        status, text = self.call(path, body)
        if status != 200:
            raise RuntimeError(f"{path} answered {status}: {text}")
        return dict(json.loads(text))

    def complete(self, prompt: str, **fields: Any) -> Json:
        return self.post("/completion", prompt=prompt, **fields)

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")


@contextlib.contextmanager
def serve(command: Sequence[Any], ready: str, **environment: str) -> Iterator[Server]:
    """Runs a command that takes --host and --port, and waits until the path `ready` answers."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
    # llama-cpp-python's server lets these two override its options.
    env = os.environ | {"HOST": "127.0.0.1", "PORT": str(port)} | environment
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(words, env=env, stdout=log, stderr=log, process_group=0) as process,
    ):
        server = Server(process, port, Path(log.name))
        try:
            deadline = time.monotonic() + 600
            while not _answers(server, ready):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{words[0]} did not start:\n{server.log()}")
                time.sleep(0.1)
            yield server
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # vLLM has workers


def _answers(server: Server, path: str) -> bool:
    try:
        return server.call(path)[0] == 200
    except ConnectionError:
        return False


def llama_server(
    prefix: Path,
    model: Path,
    *options: Any,
    tokpick: bool,
    head: bool = True,
    trace: bool = True,
    threads: int = 1,
) -> contextlib.AbstractContextManager[Server]:
    """The server that tools/build-llama.sh left in `prefix`, with no cache of earlier prompts."""
    command = [prefix / "bin/llama-server", "--model", model, "--threads", threads, *options]
    command += ["--offline", "--no-ui", "--cache-ram", 0, "--fit", "off"]
    switches = {"TOKPICK": tokpick, "TOKPICK_HEAD": head, "TOKPICK_TRACE": trace}
    return serve(command, "/health", **{name: str(int(on)) for name, on in switches.items()})
