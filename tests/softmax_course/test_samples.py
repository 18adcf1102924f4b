import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays

from softmax_course import samples


@pytest.mark.parametrize(
    ("sample", "shape"),
    [
        (samples.attention_scores, (256, 256)),
        (samples.top_logits, (256, 1024)),
        (samples.vocabulary_logits, (4, 50257)),
        (lambda: torch.stack(samples.attention_head()), (3, 128, 64)),
    ],
)
def test_samples_are_finite_float32_and_fresh(sample, shape):
    first = sample()
    assert (first.shape, first.dtype) == (shape, torch.float32)
    assert first.isfinite().all()
    first.zero_()
    assert sample().any()


def test_samples_break_the_naive_formula_as_documented():
    assert samples.attention_scores().half().exp().isinf().any(-1).sum() == 5
    assert (samples.top_logits().half().exp() == 0).all(-1).sum() == 253
    assert (samples.vocabulary_logits().half().exp() == 0).all()


def test_top_logits_are_not_sorted():
    assert 0.4 < (samples.top_logits().diff() > 0).float().mean() < 0.6


def test_tokens_match_the_tensors():
    prompts = samples.vocabulary_prompts()
    columns = [list(prompt.likeliest.values()) for prompt in prompts]
    assert columns == samples.vocabulary_logits().topk(10).indices.tolist()
    assert next(iter(prompts[1].likeliest)) == " Friday"
    assert len(samples.attention_head_tokens()) == 128


def test_the_sample_is_under_2_mb():
    data = Path(samples.__file__).parent / "data"
    assert 0 < sum(file.stat().st_size for file in data.glob("gpt2*")) <= 2_000_000


@pytest.mark.slow
def test_samples_do_not_import_tilelang():
    code = "import sys, softmax_course.samples; sys.exit('tilelang' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


WRITERS = {
    "npy": np.save,
    "npz": np.savez,
    "pt": lambda path, array: torch.save(torch.from_numpy(array), path),
    "csv": lambda path, array: np.savetxt(path, array.reshape(-1, array.shape[-1]), delimiter=","),
}


@pytest.mark.parametrize("suffix", WRITERS)
@given(array=arrays(np.float32, array_shapes(max_dims=4)))
def test_load_returns_what_was_saved_as_rows(tmp_path_factory, suffix, array):
    path = tmp_path_factory.getbasetemp() / f"我的 scores.{suffix}"
    WRITERS[suffix](path, array)
    with np.errstate(invalid="ignore"):
        rows = samples.load(path).numpy()
    np.testing.assert_array_equal(rows, array.reshape(-1, array.shape[-1]), strict=True)


@pytest.mark.parametrize(
    ("suffix", "save"),
    [
        ("npy", lambda path: np.save(path, np.array([[1, 2]], ">i2"))),
        ("pt", lambda path: torch.save(torch.tensor([1.0, 2.0]).bfloat16().requires_grad_(), path)),
        ("CSV", lambda path: path.write_bytes(b'\xef\xbb\xbf"1", 2\r\n\r\n')),
    ],
)
def test_load_converts_other_tools_output(tmp_path, suffix, save):
    save(tmp_path / f"x.{suffix}")
    assert samples.load(tmp_path / f"x.{suffix}").numpy().tolist() == [[1, 2]]


@pytest.mark.parametrize(
    "text",
    [
        "1.5\t-2\n3\t4\n",
        "1.5;-2\n3;4\n",
        "1,5;-2\n3;4\n",
        "  1.5   -2\n  3      4\n",
        "1.5,\t-2\n3,\t4\n",
        "1.5,-2,\n,,\n \n3,4,\n\n",
        "Scores; run 7\n\na,b\n1.5,-2\n3,4\n",
        ",0,1\n0,1.5,-2.0\n1,3.0,4.0\n",
        ",a,b\nfirst,1.5,-2.0\nsecond,3.0,4.0\n",
    ],
)
@pytest.mark.filterwarnings("error")
def test_load_reads_a_table_however_it_was_saved(tmp_path, text):
    (tmp_path / "x.csv").write_text(text)
    assert samples.load(tmp_path / "x.csv").tolist() == [[1.5, -2], [3, 4]]


@pytest.mark.parametrize(
    ("below", "taken", "rows"), [("3.0,4.0,5.0", "a header", 1), ("3,4,5", "data", 2)]
)
def test_load_says_how_it_took_a_row_that_counts_from_0(tmp_path, below, taken, rows):
    both = [[0, 1, 2], [3, 4, 5]]
    (path := tmp_path / "x.csv").write_text(f"0,1,2\n{below}\n")
    with pytest.warns(UserWarning, match=f"taken for {taken}"):
        assert samples.load(path).tolist() == both[-rows:]
    assert samples.load(path, header=True).tolist() == both[1:]
    assert samples.load(path, header=False).tolist() == both


def test_load_picks_a_tensor_by_name(tmp_path):
    np.savez(tmp_path / "x.npz", q=[1], k=[2])
    assert samples.load(tmp_path / "x.npz", "k").item() == 2
    with pytest.raises(ValueError, match="holds 'q', 'k'"):
        samples.load(tmp_path / "x.npz")


class TouchesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("suffix", ["npy", "npz", "pt"])
def test_load_runs_no_pickled_code(tmp_path, suffix):
    path, payload = tmp_path / f"x.{suffix}", TouchesAFile(tmp_path / "ran")
    if suffix == "pt":
        torch.save(payload, path)
    else:
        WRITERS[suffix](path, np.array([payload]))
    with pytest.raises(ValueError, match="Python objects"):
        samples.load(path)
    assert not payload.path.exists()


def saved(suffix, array):
    stream = io.BytesIO()
    WRITERS[suffix](stream, np.asarray(array))
    return stream.getvalue()


BAD_FILES = [
    ("x.txt", b"1", r"one of \.npy"),
    ("x.csv", b"", "no numbers"),
    ("x.csv", b"1,b\n1,2\n", "line 1: 'b' is not a number"),
    ("x.csv", b"1,2,3\n\n4,,6\n", "line 3: an empty cell"),
    ("x.csv", b",0,1\n0,1.5,\n1,2.5,\n", "line 2: the last cell is empty"),
    ("x.csv", b"1,234;2\n", "'1,234' may mark decimals or thousands"),
    ("x.csv", "1,2".encode("utf-16"), "CSV UTF-8"),
    ("x.csv", b"1,2\n3\n", "line 2: 1 values, but the first row has 2"),
    ("x.csv", b"1e300", "float32 ends"),
    ("x.npy", saved("npy", ["a"]), "real numbers"),
    ("x.pt", saved("pt", [1j]), "real numbers"),
    ("x.npy", saved("npy", np.zeros((4, 0))), "no numbers"),
    *[
        (f"x.{suffix}", content, "damaged")
        for suffix in ("npy", "npz", "pt")
        for content in (b"", b"hello", b"Jo", saved(suffix, np.ones(2000))[:-400])
    ],
]


@pytest.mark.parametrize(("name", "content", "message"), BAD_FILES, ids=range(len(BAD_FILES)))
def test_load_explains_a_bad_file(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        samples.load(tmp_path / name)


def test_load_names_a_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"gone\.npy"):
        samples.load(tmp_path / "gone.npy")
