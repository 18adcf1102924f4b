"""Runs GPT-2 on a short text and saves the sample that `softmax_course.samples` reads.

    pip install -e ".[data]"
    python tools/make_gpt2_sample.py

docs/reference/data.md describes the result.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "openai-community/gpt2"
DATA = Path(__file__).resolve().parents[1] / "src" / "softmax_course" / "data"

SEED = 0
ROWS = 256
KEYS = 256
TOP = 1024
HEAD_LAYER, HEAD_INDEX, HEAD_TOKENS = 2, 4, 128

PROMPTS = (
    "The ferry was late again, so we waited in the café and ordered a cup of",
    "Monday, Tuesday, Wednesday, Thursday,",
    "To add up a long list of numbers, a computer first has to",
    "She opened the door and saw",
)

TEXT = """\
The ferry to the island leaves at seven, and Marta has not missed it in eleven years. She keeps \
the only bakery on the far side, and the flour has to cross the water with her. On calm days the \
trip takes forty minutes. On rough days it takes an hour, and the sacks are tied to the rail under \
a sheet of canvas. The captain, a quiet man named Oskar, always asks whether there will be rye \
bread, and Marta always says that it depends on the oven. The oven is older than both of them. It \
holds twelve loaves at a time, so the whole morning is planned around that number. While one batch \
bakes, the next one rises, and a third is being shaped on the long table by the window.

Her nephew came to help last summer. He was studying engineering in the city and wanted to know \
why she did not simply buy a larger oven. Marta told him to watch for a week before he gave any \
advice. By Thursday he had filled half a notebook. The oven, he found, stood empty for almost a \
third of the morning, because the flour was kept in the cellar and someone had to go down for it. \
They moved two sacks to a shelf beside the table, and on Friday the shop opened twenty minutes \
early. Nobody came, of course. The customers had their own habits, and they arrived at the usual \
time.

In autumn the visitors leave and the island grows quiet. The school has nine pupils and one \
teacher, who also runs the library and reads the rain gauge. Every evening she writes the figure \
in a green book, and at the end of the month the children add up the column. They rarely agree. \
Some round each day to the nearest millimetre, some keep every digit, and the youngest leaves out \
the small numbers because they do not seem to matter. The teacher writes all the answers on the \
board and asks which one is right. It usually takes the rest of the lesson to find out.

When the first storm comes, the ferry stays in the harbour for two or three days. People check \
their roofs, bring in the boats and count their candles. Marta bakes with whatever is left, and \
the bread gets darker as the white flour runs out. Then the wind drops, the gulls return to the \
pier, and a small grey shape appears on the horizon. Oskar ties up, lifts the canvas and asks \
whether there will be rye bread. For once, she says, there is nothing else.
"""


def project_heads(model: Any, ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns the logits, and Q, K and V as (3, layer, head, token, 64)."""
    projections: list[torch.Tensor] = []
    hooks = [
        block.attn.c_attn.register_forward_hook(lambda _m, _x, qkv: projections.append(qkv[0]))
        for block in model.transformer.h
    ]
    result = model(ids[None], output_attentions=True)
    for hook in hooks:
        hook.remove()
    qkv = torch.stack(projections).reshape(len(projections), len(ids), 3, model.config.n_head, -1)
    qkv = qkv.permute(2, 0, 3, 1, 4)

    # The model does not expose its scores, so hold ours to the weights that it made from them.
    future = torch.ones(len(ids), len(ids), dtype=torch.bool).triu(1)
    weights = scaled_scores(qkv).masked_fill(future, -torch.inf).softmax(-1)
    torch.testing.assert_close(weights, torch.cat(result.attentions), atol=1e-4, rtol=1e-4)
    return result.logits[0], qkv


def scaled_scores(qkv: torch.Tensor) -> torch.Tensor:
    scores: torch.Tensor = qkv[0] @ qkv[1].mT / qkv.shape[-1] ** 0.5
    return scores


def draw(count: int, rng: np.random.Generator) -> torch.Tensor:
    """Returns ROWS indices below `count`, uniformly at random and ascending."""
    return torch.from_numpy(np.sort(rng.choice(count, ROWS, replace=False)))


def describe(name: str, rows: torch.Tensor) -> None:
    """Prints one line of the table in docs/reference/data.md."""
    cells = [
        name,
        f"{rows.shape[0]:,} × {rows.shape[1]:,}",
        f"{rows.min():.1f} to {rows.max():.1f}",
    ]
    for dtype in (torch.float16, torch.float32):
        exps = rows.to(dtype).exp()
        for failed in (exps.isinf().any(-1), (exps == 0).all(-1)):
            cells.append(f"{failed.float().mean():.1%}")
    print("|", " | ".join(cells), "|")


@torch.no_grad()
def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, attn_implementation="eager").eval()
    rng = np.random.default_rng(SEED)

    def encode(text: str) -> torch.Tensor:
        return torch.tensor(tokenizer.encode(text))

    def spell(ids: torch.Tensor) -> list[str]:
        return [tokenizer.decode([token]) for token in ids.tolist()]

    ids = encode(TEXT)
    logits, qkv = project_heads(model, ids)

    # These queries see all of the first KEYS tokens, so no score in their rows is masked.
    all_scores = scaled_scores(qkv)[:, :, KEYS - 1 :, :KEYS].flatten(0, 2)
    scores = all_scores[draw(len(all_scores), rng)]

    positions = draw(len(logits), rng)
    top_ids = logits[positions].topk(TOP).indices.sort().values
    top = logits[positions].gather(1, top_ids)

    whole = torch.stack([model(encode(prompt)[None]).logits[0, -1] for prompt in PROMPTS])
    q, k, v = qkv[:, HEAD_LAYER, HEAD_INDEX, :HEAD_TOKENS]

    arrays = {"scores": scores, "top": top, "vocabulary": whole, "q": q, "k": k, "v": v}
    saved: dict[str, Any] = {name: array.contiguous().numpy() for name, array in arrays.items()}
    np.savez_compressed(DATA / "gpt2.npz", **saved)
    words = {
        "head_tokens": spell(ids[:HEAD_TOKENS]),
        "prompts": [
            {"text": text, "likeliest": dict(zip(spell(best), best.tolist(), strict=True))}
            for text, best in zip(PROMPTS, whole.topk(10).indices, strict=True)
        ],
    }
    (DATA / "gpt2.json").write_text(json.dumps(words, indent=1) + "\n", encoding="utf-8")

    describe("`attention_scores()`", scores)
    describe("drawn from", all_scores)
    describe("`top_logits()`", top)
    describe("drawn from", logits)
    describe("`vocabulary_logits()`", whole)


if __name__ == "__main__":
    main()
