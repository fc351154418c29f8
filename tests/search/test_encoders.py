"""The default encoder runs without torch and gives torch's output. A model with no ONNX file runs on torch."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from langgraph_trimemory import TriMemoryError
from langgraph_trimemory.engine import AgentMemory, TriMemoryEngine
from langgraph_trimemory.engine.layers.gate import Gate
from langgraph_trimemory.engine.torch_encoder import TorchEncoder, load_torch_encoder
from langgraph_trimemory.memory.retrievers import Engine, default_encoder
from langgraph_trimemory.search.encoder import DEFAULT_ENCODER
from langgraph_trimemory.search.onnx_encoder import OnnxEncoder, cached_file, local_files
from langgraph_trimemory.search.onnx_file import embedding_table, outline
from tests import ROOT
from tests.loopback import Handler, serve

TEXTS = ["What is my dog called?", "Où est la clé ? 退款 😀 [SEP] \x00\ud800", "", "word " * 900]
RECALLS = """
import sys
from benchmarks.spy import Spy
from langgraph_trimemory import TriMemory, TriMemoryChatModel
from langgraph_trimemory.support import SupportAgent
memory = TriMemory(":memory:")
memory.episodes.add("u", topic="pets", summary="A visit to the vet.")
model = TriMemoryChatModel(spy := Spy(), memory=memory)
for thread, text in enumerate(["My dog is called Biscotti", "What is my dog called?"]):
    model.invoke(text, {"configurable": {"thread_id": thread, "user_id": "u"}})
print("Biscotti" in spy.text, *sorted({"torch", "transformers", "onnxruntime"} & sys.modules.keys()))
"""


class Hub(Handler):
    """One that has nothing."""

    def do_HEAD(self):  # noqa: N802
        self.server.requests.append(self.path)
        self.send(404, "")

    do_GET = do_HEAD  # noqa: N815


def recall_in_new_process(script=RECALLS, **variables):
    with serve(Hub) as hub:
        environment = os.environ | {"HF_ENDPOINT": hub.url, **variables}
        done = subprocess.run(
            [sys.executable, "-c", script], cwd=ROOT, env=environment, capture_output=True, text=True, check=False
        )
    assert done.returncode == 0, done.stderr
    return done.stdout.split(), done.stderr, hub.requests


@pytest.mark.parametrize(("chosen", "expected"), [(None, "1"), ("0", "0")])
def test_onnxruntime_starts_with_its_telemetry_off_unless_the_application_chose(monkeypatch, chosen, expected):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    script = (
        "import os, sys; from langgraph_trimemory import TriMemory; "
        "print('onnxruntime' in sys.modules, os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    variables = {} if chosen is None else {"ORT_DISABLE_TELEMETRY": chosen}
    assert recall_in_new_process(script, **variables)[0] == ["False", expected]


@pytest.fixture
def onnx_folder(tmp_path, monkeypatch):
    default_encoder()
    for file in local_files(DEFAULT_ENCODER):
        shutil.copy(file, tmp_path)
    monkeypatch.setenv("TRIMEMORY_ENCODER", str(tmp_path))
    return tmp_path


def test_onnx_and_torch_read_alike():
    ours, theirs = default_encoder(), load_torch_encoder()
    assert (type(ours), ours.fingerprint) == (OnnxEncoder, theirs.fingerprint)
    for one, other in zip(ours.encode(TEXTS), theirs.encode(TEXTS), strict=True):
        assert (one.ids.tolist(), one.known) == (other.ids.tolist(), other.known)
        np.testing.assert_allclose(one.states, other.states, atol=1e-3)


def test_the_served_gate_gives_what_the_torch_gate_does():
    served, trained = Engine().retriever.gate, Gate(384)
    trained.linear.load_state_dict({"weight": torch.tensor(served.weight), "bias": torch.tensor(served.bias)})
    signs, available = torch.randn(20, 384).sign(), torch.tensor([True, False, True])
    expected = trained(signs, available).detach().numpy()
    np.testing.assert_allclose(served(signs.numpy(), available.numpy()), expected, atol=1e-5)


def test_the_default_path_imports_no_torch_and_asks_the_hub_nothing():
    default_encoder()
    script = (
        f"{RECALLS}\nSupportAgent(memory).chat('Refund?', user_id='u', thread_id='s'); print('torch' in sys.modules)"
    )
    assert recall_in_new_process(script) == (["True", "onnxruntime", "False"], "", [])


def test_someone_who_has_only_the_torch_weights_and_no_hub_keeps_working_and_is_told(tmp_path):
    load_torch_encoder()
    cached = cached_file(DEFAULT_ENCODER, "config.json").parents[2]
    (tmp_path / cached.name).symlink_to(cached)
    printed, warned, _ = recall_in_new_process(HF_HUB_CACHE=str(tmp_path))
    assert (printed, "runs on torch" in warned) == (["True", "torch", "transformers"], True)


def test_the_onnx_file_is_that_of_one_commit_whatever_main_has_become(tmp_path):
    default_encoder()
    snapshot = local_files(DEFAULT_ENCODER).tokenizer.parent
    repository = tmp_path / snapshot.parents[1].name
    (repository / "refs").mkdir(parents=True)
    (repository / "refs/main").write_text("0" * 40)
    (repository / "snapshots").mkdir()
    script = (
        "import contextlib; from langgraph_trimemory.search.onnx_encoder import *\n"
        "print(bool(local_files(DEFAULT_ENCODER)))\n"
        "with contextlib.suppress(EncoderError): local_files(DEFAULT_ENCODER) or download_files(DEFAULT_ENCODER)"
    )
    printed, _, requests = recall_in_new_process(script, HF_HUB_CACHE=str(tmp_path))
    assert (printed, requests[-1]) == (["False"], f"/Xenova/all-MiniLM-L6-v2/resolve/{snapshot.name}/onnx/model.onnx")
    (repository / "snapshots" / snapshot.name).symlink_to(snapshot)
    assert recall_in_new_process(script, HF_HUB_CACHE=str(tmp_path)) == (["True"], "", [])


def test_a_folder_runs_on_onnx_if_it_has_the_file(onnx_folder):
    assert (type(default_encoder()), default_encoder().name) == (OnnxEncoder, str(onnx_folder))


def test_onnxruntime_is_given_the_places_of_the_weights_and_not_a_copy(onnx_folder):
    model = onnx_folder / "model.onnx"
    assert len(outline(model)) < model.stat().st_size / 100


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_the_file_may_be_a_link_from_a_folder_of_any_name(onnx_folder, link):
    (elsewhere := onnx_folder / "mes modèles").mkdir()
    weights = (onnx_folder / "model.onnx").rename(elsewhere / "poids é.bin")
    link(weights, onnx_folder / "model.onnx")
    linked = OnnxEncoder("linked", local_files(str(onnx_folder)))
    usual = OnnxEncoder("usual", local_files(DEFAULT_ENCODER))
    assert linked.embed(["My dog is called Biscotti"]).tolist() == usual.embed(["My dog is called Biscotti"]).tolist()


def test_a_folder_with_no_onnx_file_runs_on_torch(monkeypatch):
    load_torch_encoder()
    monkeypatch.setenv("TRIMEMORY_ENCODER", str(cached_file(DEFAULT_ENCODER, "config.json").parent))
    assert type(Engine().retriever.encoder) is TorchEncoder


def test_weights_that_are_not_the_gates_are_refused(onnx_folder):
    path = Path(onnx_folder, "model.onnx")
    row = embedding_table(path)[16].tobytes()
    path.write_bytes(path.read_bytes().replace(row, bytes(len(row))))
    with pytest.raises(TriMemoryError, match="No trained gate ships for the weights"):
        _ = Engine().retriever


def test_a_file_that_is_cut_short_is_named(onnx_folder):
    os.truncate(onnx_folder / "model.onnx", 1_000_000)
    with pytest.raises(TriMemoryError, match="cut short"):
        default_encoder()


def test_a_pretrained_engine_moves_alone_and_is_no_language_model():
    engine, other = TriMemoryEngine.from_pretrained(enable_trn=False), TriMemoryEngine.from_pretrained()
    assert (isinstance(engine, TriMemoryEngine), engine.enable_trn, engine.enable_retrieval) == (True, False, True)
    assert engine.to("meta") is engine
    assert [each.retriever.encoder.model.device.type for each in (engine, other)] == ["meta", "cpu"]
    with pytest.warns(UserWarning, match="stays in float32"):
        other.half()
    for use in (lambda: other([1]), other.memory_summary, lambda: other.generate([1]), lambda: AgentMemory(other)):
        with pytest.raises(TriMemoryError, match="only routes chats"):
            use()
