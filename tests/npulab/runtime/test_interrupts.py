"""Stop, pressed in a real Jupyter kernel at a chosen point of an import."""

import pytest
from jupyter_client.manager import start_new_kernel

PRESS = "import signal\nfor _ in range({}): signal.raise_signal(signal.SIGINT)\nwhole = True\n"
#: Presses Stop when TileLang is half loaded.
MIDWAY = """
import signal, sys, torch, softmax_kernels as sk
class Presser:
    def find_spec(self, name, *rest):
        if name == "tvm.tirx":
            signal.raise_signal(signal.SIGINT)
sys.meta_path.insert(0, Presser())
"""


@pytest.fixture
def cell(tmp_path):
    manager, client = start_new_kernel(cwd=tmp_path, startup_timeout=600)

    def run(code):
        reply = client.execute_interactive(code, output_hook=lambda _: None)["content"]
        return f"{reply['ename']}: {reply['evalue']}" if "ename" in reply else reply["status"]

    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_stop_waits_for_an_import_unless_it_is_pressed_three_times(cell, tmp_path):
    for presses in (1, 2, 3):
        (tmp_path / f"pressed_{presses}.py").write_text(PRESS.format(presses))
    assert cell("import sys, npulab") == "ok"
    for name in ("pressed_1", "pressed_2"):
        assert cell(f"import {name}\nwent_on = True") == "KeyboardInterrupt: "
        assert cell(f"assert sys.modules['{name}'].whole and 'went_on' not in dir()") == "ok"
    assert "Restart the kernel" in cell("import pressed_3")
    assert cell(PRESS.format(1)) == "KeyboardInterrupt: "
    assert cell("assert 'whole' not in dir()") == "ok"


def test_the_first_kernel_call_can_be_stopped_and_run_again(cell):
    call = "assert (sk.softmax(torch.zeros(2, 8), kernel='safe') == 0.125).all()"
    assert cell(MIDWAY) == "ok"
    assert cell(call) == "KeyboardInterrupt: "
    assert cell(call) == "ok"


def test_stop_inside_the_compiler_is_not_taken_for_a_refusal(cell):
    press = """
import signal, sys, softmax_kernels as sk
def press(frame, *_):
    if frame.f_code.co_name == "z3_schedule_loop_ffi":
        sys.setprofile(None)
        signal.raise_signal(signal.SIGINT)
sk.build("tuned", 2, 8, "float32")
sys.setprofile(press)
sk.build("tuned", 2, 64, "float32")
"""
    assert cell(press) == "KeyboardInterrupt: "
    assert cell('sk.build("tuned", 2, 64, "float32")') == "ok"
