"""What PyPTO Pro's own tests expect around the language."""

from softmax_course.running.runner import run_script

SCRIPT = """
import pypto
import torch

@pypto.options(pass_options={})
def show():
    print(torch.npu.get_device_name())

show()
from pypto_pro.runtime.tilingkey import TilingKeyField
show()
"""


def test_the_device_is_a_950_once_its_language_is_imported(tmp_path, capsys):
    script = tmp_path / "name.py"
    script.write_text(SCRIPT)
    assert [run_script(script).status for _ in range(2)] == [0, 0]
    names = [line[:9] for line in capsys.readouterr().out.splitlines()]
    assert names == ["Ascend910", "Ascend950"] * 2
