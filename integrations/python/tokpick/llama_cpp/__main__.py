"""Runs llama-cpp-python's server with tokpick, and takes that server's options."""

import inspect
import logging
from typing import Any

import llama_cpp
import pydantic
from llama_cpp.server import types as requests

import tokpick
from tokpick.llama_cpp import _KEYWORDS, _log, patch


def _serve() -> None:
    for name in ("CreateCompletionRequest", "CreateChatCompletionRequest"):
        stock = getattr(requests, name)
        known = {*stock.model_fields, *inspect.signature(llama_cpp.Llama.__call__).parameters}
        added: dict[str, Any] = {
            keyword: (kind | None, None)
            for keyword, kind in tokpick.Params.__annotations__.items()
            if keyword in _KEYWORDS - known
        }
        setattr(requests, name, pydantic.create_model(name, __base__=stock, **added))
    from llama_cpp.server.__main__ import main  # which binds those names

    _log.addHandler(logging.StreamHandler())
    _log.setLevel(logging.INFO)
    patch(llama_cpp.Llama)
    main()


if __name__ == "__main__":
    _serve()
