"""The interactive views, driven through their controls."""

from types import SimpleNamespace

import pytest
import torch

import softmax_kernels as sk
from softmax_course import explore


@pytest.fixture
def view(monkeypatch):
    view = SimpleNamespace(controls={})

    def display(bundle, **_):
        view.bundle, view.text = bundle, bundle["text/plain"]
        return SimpleNamespace(update=display)

    def keep(controls):
        view.controls.update({each.description: each for each in controls})

    monkeypatch.setattr(explore, "display", display)
    monkeypatch.setattr(explore, "_show_controls", keep)
    return view


def test_the_step_view_follows_its_controls(view):
    x = torch.arange(20 * 64.0).reshape(20, 64)
    explore.steps(sk.build("brcb", 20, 64, "float32"), x, count=4)
    assert "holds rows 0 to 7 of x_gm" in view.text and "1. macros.py:" in view.text
    for name, value in {"core": 2, "row": 1, "column": 3}.items():
        view.controls[name].value = value
    assert "holds rows 16 to 19 of x_gm" in view.text
    assert f"x_ub[1, 3:9] {x[17, 3]:.0f} " in view.text
    view.controls["statement"].value = 6
    assert "<details open><summary><code> 6. line" in view.bundle["text/html"]
    view.controls["core"].value = 3
    assert "holds no row" in view.text


def test_the_length_view_follows_its_controls(view):
    explore.lengths("safe", "brcb", "online")
    assert "safe: meets the rule, 24,640 bytes" in view.text
    assert view.bundle["image/png"].startswith(b"\x89PNG")
    view.controls["dtype"].value = "float16"
    assert "safe: breaks the rule" in view.text
    view.controls["dtype"].value = "bfloat16"
    view.controls["columns"].value = 16_384
    assert "safe: does not take bfloat16\nbrcb: refused" in view.text
    assert "online: meets the rule" in view.text
