"""Each test here runs once for every release in releases/, which record.py stores."""

import json
import zipfile
from pathlib import Path

import pytest

RELEASES = sorted(Path(__file__).with_name("releases").iterdir())


def pytest_generate_tests(metafunc):
    """`lesson` and `exercise` are the names of those that the release had."""
    if "release" not in metafunc.fixturenames:
        return
    for argument, folder in (("lesson", "notebooks"), ("exercise", "exercises")):
        if argument in metafunc.fixturenames:
            cases = [
                pytest.param(release, file.stem, id=f"{release.name}-{file.stem}")
                for release in RELEASES
                for file in zipfile.Path(release / "course.zip", f"{folder}/").iterdir()
            ]
            metafunc.parametrize(("release", argument), cases)
            return
    metafunc.parametrize("release", RELEASES, ids=lambda release: release.name)


@pytest.fixture
def offered(release):
    return json.loads((release / "offered.json").read_bytes())


@pytest.fixture
def folder(release, tmp_path):
    """As the release's `start --solutions` laid it out, but for the lessons' outputs."""
    with zipfile.ZipFile(release / "course.zip") as stored:
        stored.extractall(tmp_path / "course")
    return tmp_path / "course"
