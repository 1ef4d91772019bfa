"""The head during and after TRL's GRPO, whose defaults wrap `forward` in bfloat16 autocast."""

import datasets
import pytest
import torch
import transformers as hf
import trl
from conftest import GPT2, generated_model
from tokpick.transformers import _sketch, patch

ROLLOUTS, ROWS, TOKENS = 4, 2, 24


def trained(folder, is_frozen):
    """A patched model after GRPO, and its handle."""
    tokenizer = hf.AutoTokenizer.from_pretrained(GPT2, pad_token="<|endoftext|>")
    model = generated_model(vocab_size=len(tokenizer))
    model.lm_head.requires_grad_(not is_frozen)
    handle = patch(model)
    settings = trl.GRPOConfig(
        str(folder),
        use_cpu=True,
        max_steps=ROLLOUTS,
        per_device_train_batch_size=ROWS,
        num_generations=ROWS,
        max_completion_length=TOKENS,
        generation_kwargs={"min_new_tokens": TOKENS},
        learning_rate=1e-3,
        report_to="none",
        save_strategy="no",
    )
    trl.GRPOTrainer(
        model,
        lambda completions, **_: [float(len(each)) for each in completions],
        settings,
        datasets.Dataset.from_dict({"prompt": ["One day"] * ROLLOUTS}),
        processing_class=tokenizer,
    ).train()
    return model, handle


@pytest.fixture(autouse=True)
def no_statistics(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)


def test_a_frozen_layer_is_served_in_rollouts_and_after(compare, tmp_path):
    model, handle = trained(tmp_path, is_frozen=True)
    assert handle.steps == {"unbuilt": 33 * ROWS, "served": (ROLLOUTS * TOKENS - 33) * ROWS}
    assert "forward" in vars(model)
    assert compare(model.eval()) > 0.8


def test_a_trained_layer_gets_no_sketch_until_it_rests(compare, tmp_path, monkeypatch):
    with monkeypatch.context() as undo:
        undo.delattr(_sketch.Sketch, "_build")
        undo.delattr(_sketch, "_checksums")
        model, handle = trained(tmp_path, is_frozen=False)
    assert handle.steps == {"unbuilt": ROLLOUTS * TOKENS * ROWS}
    assert compare(model.eval(), eos_token_id=None, max_new_tokens=120) > 0.25


def test_a_compiled_forward_is_left_alone(small, compare):
    small.forward = torch.compile(small.forward, backend="eager")
    with torch.compiler.set_stance("force_eager"):
        assert compare(small, eos_token_id=None) == 0
    assert small.handle.steps["layer"] == 48
