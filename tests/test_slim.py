"""The slim package. `make test-slim` installs it for real, and runs the demo."""

import subprocess
import sys
import tomllib
import zipfile

import pytest

from tests import ROOT

FULL, SLIM = (tomllib.loads((folder / "pyproject.toml").read_text()) for folder in (ROOT, ROOT / "slim"))
LEFT_OUT = [each for each in FULL["project"]["dependencies"] if each.startswith(("torch", "transformers"))]


def test_the_two_projects_differ_only_in_torch_and_transformers():
    full = FULL["project"]
    assert len(LEFT_OUT) == 2
    assert SLIM["build-system"] == FULL["build-system"]
    assert SLIM["project"] == full | {
        "name": f"{full['name']}-slim",
        "dependencies": [each for each in full["dependencies"] if each not in LEFT_OUT],
        "optional-dependencies": {name: each for name, each in full["optional-dependencies"].items() if name != "dev"},
    }


@pytest.mark.parametrize("options", [["--wheel"], []], ids=["directly", "by way of the sdist"])
def test_the_wheel_holds_the_whole_package(tmp_path, options):
    build = [sys.executable, "-m", "build", "--no-isolation", *options, "--outdir", tmp_path, ROOT / "slim"]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("langgraph_trimemory_slim-*.whl"))) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
        [licence] = (wheel.read(name) for name in wheel.namelist() if name.endswith("/LICENSE"))
    files = (file for file in (ROOT / "langgraph_trimemory").rglob("*.*") if "__pycache__" not in file.parts)
    assert names == {file.relative_to(ROOT).as_posix() for file in files}
    assert licence == (ROOT / "LICENSE").read_bytes()


@pytest.mark.parametrize(
    "use",
    [
        "import langgraph_trimemory.engine",
        "from langgraph_trimemory.cli.main import main; main(['train-gate', 'gate'], standalone_mode=False)",
        "import os; os.environ['TRIMEMORY_ENCODER'] = '.'; "  # a folder with no ONNX file
        "from langgraph_trimemory.memory.retrievers import default_encoder; default_encoder()",
    ],
    ids=["the engine", "train-gate", "an encoder"],
)
def test_what_needs_torch_names_what_to_install(use, tmp_path):
    script = f"import sys; sys.modules.update(torch=None, transformers=None); {use}"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "pip install " + " ".join(map(repr, LEFT_OUT)) in done.stderr
