"""Makes a transformers model's own `generate` sample with tokpick.

`generate` builds a list of logits processors and then runs its loop. The patch takes the end of
that list, as far back as tokpick has the same processors, and puts one draw in its place.
The loop stays transformers' own, and with it the cache, streamers and stopping criteria. Where it
pays, the output layer is skipped too: see _shortcut.py.
"""

import contextlib
import contextvars
import dataclasses
import functools
import zlib
from typing import Any, Self, Unpack

import torch
import transformers as hf

import tokpick
from tokpick._needs import names_of, require
from tokpick.transformers import _shortcut
from tokpick.transformers._draw import COUNTERPARTS, MAX_VOCAB, Draw, Text

__all__ = ["Patch", "patch"]

_NEEDS = {
    "GenerationMixin.generate": "_get_logits_processor stopping_criteria assistant_model",
    "GenerationMixin._get_logits_processor": "generation_config logits_processor model_kwargs "
    "input_ids_seq_length encoder_input_ids _eos_token_tensor",
    "GenerationMixin._sample": "do_sample argmax",
    "GenerationConfig.get_generation_mode": "",
    "LogitNormalization": "",
} | {kind: "" for kind, _, _ in COUNTERPARTS}

# What the generation config says, and where it says it; `patch` and `generate` take the rest.
_IN_CONFIG = {name: name for _, name, _ in COUNTERPARTS} | {
    "no_repeat_ngram": "no_repeat_ngram_size",
    "bad_words": "bad_words_ids",
    "min_tokens": "min_new_tokens",
    "end_tokens": "eos_token_id",
}
_OWN_KEYWORDS = tokpick.Params.__annotations__.keys() - _IN_CONFIG.keys()
_LONG_HISTORY = 1 << 20


@dataclasses.dataclass
class _Call:
    """One call of `generate`, which may run that of a decoder inside the model."""

    params: dict[str, Any]
    arguments: dict[Any, Any]  # by name, or by place
    cleanup: contextlib.ExitStack
    was_seen: bool = False

    def given(self, name: str, place: int | None = None) -> bool:
        return self.arguments.get(name, self.arguments.get(place)) is not None

    def fingerprints(self) -> list[int]:
        """Stand in the noise for inputs that are not tokens, such as images and sound."""
        inputs = [*self.arguments.values(), (self.arguments.get("encoder_outputs") or [None])[0]]
        media = [
            one.flatten() for one in inputs if torch.is_tensor(one) and one.is_floating_point()
        ]
        samples = [one[:: len(one) // 4096 + 1].detach().float().cpu() for one in media]
        return sorted(zlib.crc32(sample.numpy().tobytes()) >> 1 for sample in samples)


_call: contextvars.ContextVar[_Call | None] = contextvars.ContextVar("call", default=None)


def _refuse(params: dict[str, Any]) -> None:
    if params:
        raise ValueError(f"tokpick's {sorted(params)} need plain sampling or greedy search")


def _params_in(config: Any) -> dict[str, Any]:
    given = {name: value for name, value in vars(config).items() if value is not None}
    for name in given.keys() & _IN_CONFIG.keys() - set(_IN_CONFIG.values()):
        raise ValueError(f"the generation config has {name}, but must say {_IN_CONFIG[name]}")
    # Some published configs spell out a penalty of 0.
    return {
        name: given[name]
        for name in _OWN_KEYWORDS & given.keys()
        if given[name] != 0 or not name.endswith("_penalty")
    }


def _text(model: Any, call: _Call, arguments: dict[str, Any]) -> Text:
    inputs, source = arguments.get("model_kwargs") or {}, arguments.get("encoder_input_ids")
    mask, sources = inputs.get("attention_mask"), [[]]  # type: ignore[var-annotated]
    if model.config.is_encoder_decoder:
        if source is not None and source.ndim == 2 and not source.is_floating_point():
            mask = call.arguments.get("attention_mask")
            kept = torch.ones_like(source) if mask is None else mask
            sources = [ids[keep != 0].tolist() for ids, keep in zip(source, kept, strict=True)]
        mask = inputs.get("decoder_attention_mask")
    fingerprints = call.fingerprints()
    return Text(mask, [fingerprints + ids for ids in sources])


def _get_logits_processor(owner: "Patch", model: Any, generation_config: Any, **given: Any) -> Any:
    config, call = generation_config, _call.get()
    processors = type(model)._get_logits_processor(model, config, **given)
    if call:
        call.was_seen = True
    if config.is_assistant:
        return processors
    params = {**owner._params, **_params_in(config), **(call.params if call else {})}
    # A model that writes its own `generate` passes no model_kwargs, but may still use the loop.
    uses_loop = given.get("input_ids_seq_length") is not None and (
        given.get("model_kwargs") is not None or "_sample" in names_of(type(model).generate)
    )
    if (
        call is None
        or not uses_loop
        or call.given("assistant_model", 6)
        or call.given("custom_generate", 10)
        or config.get_generation_mode() not in ("sample", "greedy_search")
    ):
        _refuse(params)
        return processors
    draw = None
    if params or (config.do_sample and model.device.type == "cpu"):
        # The user's own stopping criteria may take the place of the config's length.
        length = max(config.max_length + 1, _LONG_HISTORY * call.given("stopping_criteria", 3))
        draw = Draw(params, config, _text(model, call, given), min(length, 16 * _LONG_HISTORY))
        draw.take_over(
            processors, given.get("logits_processor") or [], given["input_ids_seq_length"]
        )
        config.do_sample = False  # this call's own copy
    return _shortcut.around(processors, draw, model, config, call.cleanup)


class _Method(functools.partial[Any]):
    """Unlike a closure, it follows a copy or a pickle of the model. `help` sees a method."""

    def __get__(self, *owner: object) -> Self:
        return self


def _has_plain_loop(module: Any) -> bool:
    return isinstance(module, hf.GenerationMixin) and all(
        getattr(type(module), name) is getattr(hf.GenerationMixin, name)
        for name in ("_sample", "_get_logits_processor")
    )


class Patch:
    """A model's patch. `remove` undoes it, and so does leaving its `with` block."""

    def __init__(self, model: Any, params: tokpick.Params) -> None:
        self._model, self._params, self._is_removed = model, params, False
        self._earlier = _patch_of(model)
        self._hidden: Any = self._earlier._hidden if self._earlier else vars(model).get("generate")
        self._install()

    def _install(self) -> None:
        model = self._model
        stock = self._hidden or type(model).generate.__get__(model)
        named = ("__name__", "__qualname__", "__doc__")  # its annotations cannot be pickled
        model.generate = functools.update_wrapper(_Method(Patch._generate, self), stock, named, ())
        for module in self._modules():
            module._get_logits_processor = _Method(_get_logits_processor, self, module)

    def _modules(self) -> list[Any]:
        inner = (one for one in self._model.modules() if one is self._model or not _patch_of(one))
        return list(filter(_has_plain_loop, inner))

    def remove(self) -> None:
        """An earlier patch that is still in force comes back."""
        self._is_removed = True
        if _patch_of(self._model) is not self:
            return
        del self._model.generate
        for module in self._modules():
            vars(module).pop("_get_logits_processor", None)
        earlier = self._earlier
        while earlier and earlier._is_removed:
            earlier = earlier._earlier
        if earlier:
            earlier._install()
        elif self._hidden:
            self._model.generate = self._hidden

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()

    def _generate(self, /, *args: Any, **kwargs: Any) -> Any:
        own = {name: kwargs.pop(name) for name in _OWN_KEYWORDS & kwargs.keys()}
        call = _Call(own, dict(enumerate(args)) | kwargs, contextlib.ExitStack())
        if call.given("custom_generate", 10) or kwargs.get("cache_implementation") == "paged":
            _refuse({**self._params, **own})
        generate = self._hidden or functools.partial(type(self._model).generate, self._model)
        with call.cleanup:
            call.cleanup.callback(_call.reset, _call.set(call))
            _shortcut.leave_loop_until(call.cleanup)
            result = generate(*args, **kwargs)
        if not call.was_seen:  # a model with ways of its own never asked for processors
            _refuse({**self._params, **own})
        return result


def _patch_of(model: Any) -> Patch | None:
    generate = vars(model).get("generate")
    return generate.args[0] if isinstance(generate, _Method) else None


def patch(model: Any, **params: Unpack[tokpick.Params]) -> Patch:
    """Makes `model.generate`, and pipelines over the model, sample with tokpick.

    `params` are filters and penalties that transformers lacks, such as `dry_multiplier`. A call of
    `generate` and a generation config take them too, and `seed`. A later patch hides this one.
    """
    require(hf, _NEEDS)
    for name in params.keys() & (_IN_CONFIG.keys() | {"seed"}):
        raise TypeError(f"pass {_IN_CONFIG.get(name, name)} to generate, not {name} to patch")
    model = model.get_base_model() if hasattr(model, "peft_type") else model
    model = getattr(model, "_orig_mod", model)  # from torch.compile
    if not isinstance(model, hf.PreTrainedModel) or not hasattr(type(model), "generate"):
        raise TypeError(f"{type(model).__name__} is not a transformers model that can generate")
    if type(model.generate) is functools.partial or not any(map(_has_plain_loop, model.modules())):
        raise TypeError(f"{type(model).__name__} samples in a loop of its own")
    tokpick.check_params(MAX_VOCAB, **params)
    return Patch(model, params)
