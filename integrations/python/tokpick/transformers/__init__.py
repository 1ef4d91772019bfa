"""Makes a transformers model's own `generate` sample with tokpick.

`generate` builds a list of logits processors and then runs its loop. The patch takes the end of
that list, as far back as tokpick has the same processors, and puts one draw in its place.
The loop stays transformers' own, and with it the cache, streamers and stopping criteria. Where it
pays, the output layer is skipped too: see _shortcut.py.
"""

import collections
import contextlib
import contextvars
import dataclasses
import functools
import inspect
import itertools
import weakref
import zlib
from typing import Any, Self, Unpack

import torch
import transformers as hf

import tokpick
from tokpick._needs import names_of, require
from tokpick.transformers import _shortcut
from tokpick.transformers._draw import COUNTERPARTS, MAX_VOCAB, Draw, Text
from tokpick.transformers._methods import Method, Wrapper
from tokpick.transformers._sketch import sketch_of

__all__ = ["Patch", "patch"]

_NEEDS = {
    "GenerationMixin.generate": "_get_logits_processor stopping_criteria assistant_model "
    "custom_generate",
    "GenerationMixin._get_logits_processor": "generation_config logits_processor model_kwargs "
    "input_ids_seq_length encoder_input_ids _eos_token_tensor",
    "GenerationMixin._sample": "do_sample argmax _has_unfinished_sequences",
    "GenerationMixin._has_unfinished_sequences": "",
    "GenerationConfig.get_generation_mode": "",
    "LogitNormalization": "",
} | {kind: "" for kind, _, _ in COUNTERPARTS}
_NEEDS_OF_TORCH = {
    "Tensor": "_make_wrapper_subclass _version",
    "_C.DisableTorchFunctionSubclass": "",
    "compiler.set_stance": "",
    "backends.mkldnn.matmul.fp32_precision": "",
    "nn.Module": "_compiled_call_impl",
    "nn.Module.register_forward_hook": "_forward_hooks",
    "nn.modules.module._global_forward_hooks": "",
    "utils._pytree.tree_map_only": "",
}

# What the generation config says, and where it says it; `patch` and `generate` take the rest.
_IN_CONFIG = {name: name for _, name, _ in COUNTERPARTS} | {
    "no_repeat_ngram": "no_repeat_ngram_size",
    "bad_words": "bad_words_ids",
    "min_tokens": "min_new_tokens",
    "end_tokens": "eos_token_id",
}
_OWN_KEYWORDS = tokpick.Params.__annotations__.keys() - _IN_CONFIG.keys()
_LONG_HISTORY = 1 << 20
_FITTING = {
    "do_sample": True,
    "seed": 0,
    "num_beams": 1,
    "min_new_tokens": 16,
    "max_new_tokens": 16,
}


@dataclasses.dataclass
class _Own:
    """What a patch leaves in the model."""

    params: dict[str, Any]
    steps: _shortcut.Steps


@dataclasses.dataclass
class _Call:
    """One call of `generate`, which may run that of a decoder inside the model."""

    params: dict[str, Any]
    arguments: dict[Any, Any]  # by name, if they have one
    cleanup: contextlib.ExitStack
    was_seen: bool = False

    def given(self, name: str) -> bool:
        return self.arguments.get(name) is not None

    def fingerprints(self) -> list[int]:
        """Stand in the noise for inputs that are not tokens, such as images and sound."""
        inputs = [*self.arguments.values(), (self.arguments.get("encoder_outputs") or [None])[0]]
        media = [
            one.flatten() for one in inputs if torch.is_tensor(one) and one.is_floating_point()
        ]
        samples = [one[:: len(one) // 4096 + 1].detach().float().cpu() for one in media]
        return sorted(zlib.crc32(sample.numpy().tobytes()) >> 1 for sample in samples)


_call: contextvars.ContextVar[_Call | None] = contextvars.ContextVar("call", default=None)


def _by_name(method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[Any, Any]:
    parameters = inspect.signature(method).parameters.values() if args else ()
    names = (each.name for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD)
    return dict(zip(itertools.chain(names, itertools.count()), args, strict=False)) | kwargs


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
            # The mask may be that of an outer model's input, or of `encoder_outputs`.
            kept: Any = (
                mask if getattr(mask, "shape", None) == source.shape else torch.ones_like(source)
            )
            sources = [ids[keep != 0].tolist() for ids, keep in zip(source, kept, strict=True)]
        mask = inputs.get("decoder_attention_mask")
    fingerprints = call.fingerprints()
    return Text(mask, [fingerprints + ids for ids in sources])


def _get_logits_processor(own: _Own, model: Any, stock: Any, /, *args: Any, **kwargs: Any) -> Any:
    processors, given = stock(*args, **kwargs), _by_name(stock, args, kwargs)
    config, call = given["generation_config"], _call.get()
    if call:
        call.was_seen = True
    if config.is_assistant:
        return processors
    params = {**own.params, **_params_in(config), **(call.params if call else {})}
    # A model that writes its own `generate` passes no model_kwargs, but may still use the loop.
    uses_loop = given.get("input_ids_seq_length") is not None and (
        given.get("model_kwargs") is not None or "_sample" in names_of(type(model).generate)
    )
    if (
        call is None
        or not uses_loop
        or call.given("assistant_model")
        or call.given("custom_generate")
        or config.get_generation_mode() not in ("sample", "greedy_search")
    ):
        _refuse(params)
        return _shortcut.counted(processors, own.steps, "search") if uses_loop else processors
    draw, start = None, given["input_ids_seq_length"]
    if params or (config.do_sample and model.device.type == "cpu"):
        # The user's own stopping criteria may take the place of the config's length.
        length = max(config.max_length + 1, _LONG_HISTORY * call.given("stopping_criteria"))
        draw = Draw(params, config, _text(model, call, given), min(length, 16 * _LONG_HISTORY))
        draw.take_over(processors, given.get("logits_processor") or [], start)
        config.do_sample = False  # this call's own copy
    return _shortcut.around(processors, draw, model, config, start, own.steps, call.cleanup)


def _generate(own: _Own, model: Any, stock: Any, /, *args: Any, **kwargs: Any) -> Any:
    params = {name: kwargs.pop(name) for name in _OWN_KEYWORDS & kwargs.keys()}
    if params.get("seed", 0) is None:  # as a wrapper passes it on; `set_seed` still decides
        del params["seed"]
    call = _Call(params, _by_name(stock, args, kwargs), contextlib.ExitStack())
    if call.given("custom_generate") or kwargs.get("cache_implementation") == "paged":
        _refuse({**own.params, **params})
    with call.cleanup:
        call.cleanup.callback(_call.reset, _call.set(call))
        _shortcut.leave_loop_until(call.cleanup)
        result = stock(*args, **kwargs)
    if not call.was_seen:  # a model with ways of its own never asked for processors
        _refuse({**own.params, **params})
    return result


def _has_plain_loop(module: Any) -> bool:
    return isinstance(module, hf.GenerationMixin) and all(
        getattr(type(module), name) is getattr(hf.GenerationMixin, name)
        for name in ("_sample", "_get_logits_processor")
    )


class Patch:
    """A model's patch. `remove` undoes it, and so does leaving its `with` block."""

    def __init__(self, model: Any, params: tokpick.Params) -> None:
        self._own = _Own(dict(params), collections.Counter())
        inner = (one for one in model.modules() if one is model or not Wrapper.of(one, "generate"))
        self._wrappers = [self._wrap(model, "generate", _generate)] + [
            self._wrap(one, "_get_logits_processor", _get_logits_processor)
            for one in filter(_has_plain_loop, inner)
        ]

    def _wrap(self, module: Any, name: str, function: Any) -> tuple[weakref.ref[Any], Wrapper]:
        return weakref.ref(module), Wrapper(module, name, functools.partial(function, self._own))

    @property
    def steps(self) -> collections.Counter[str]:
        """How many tokens a head has "served", and for the others, the reason that it did not."""
        return self._own.steps.copy()

    def build(self, *args: Any, **kwargs: Any) -> None:
        """Builds the head now, rather than in the course of the first few hundred tokens.

        It is fitted to a few tokens that the model generates. The arguments are for that call of
        `generate`, and a model that can start from nothing needs none.
        """
        model, *decoders = (reference() for reference, _ in self._wrappers)
        if model is None:
            raise ValueError("the patched model is gone")
        before = self.steps
        model.generate(*args, **_FITTING | kwargs)
        layers = filter(None, map(_shortcut.output_layer, decoders))
        if not sum(sketch_of(layer).finish(layer.weight) for layer in layers):
            raise ValueError(f"no head can serve that call: {', '.join(self.steps - before)}")

    def remove(self) -> None:
        """An earlier patch that is still in force comes back."""
        for reference, wrapper in self._wrappers:
            if (module := reference()) is not None:
                wrapper.remove(module)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()

    def _generate(self, /, *args: Any, **kwargs: Any) -> Any:
        """A model that was pickled with a patch of 2.0 calls this, once."""
        model = vars(self)["_model"]
        Patch(model, vars(self)["_params"])
        return model.generate(*args, **kwargs)


_Method = Method  # as such a pickle names it


def patch(model: Any, **params: Unpack[tokpick.Params]) -> Patch:
    """Makes `model.generate`, and pipelines over the model, sample with tokpick.

    `params` are filters and penalties that transformers lacks, such as `dry_multiplier`. A call of
    `generate` and a generation config take them too, and `seed`. A later patch hides this one.
    """
    require(hf, _NEEDS)
    require(torch, _NEEDS_OF_TORCH)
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
