import os
import subprocess
import sys
import zipfile

from tests import ROOT


def test_the_demo_runs_from_the_wheel_alone(tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]  # by way of the sdist
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        files = (file for file in (ROOT / "langgraph_trimemory").rglob("*.*") if file.suffix != ".pyc")
        assert {file.relative_to(ROOT).as_posix() for file in files} <= set(wheel.namelist())
    script = "import langgraph_trimemory.cli.main as cli; print(cli.__file__); cli.main(['demo'])"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
    assert (output.startswith(str(tmp_path / "site")), 'you said: "By the way' in output) == (True, True)
