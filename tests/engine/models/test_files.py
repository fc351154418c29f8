import pickle
from pathlib import Path

import pytest
import torch

from langgraph_trimemory import TriMemoryError
from langgraph_trimemory.engine import AgentMemory, TriMemoryEngine, TRNConfig
from langgraph_trimemory.engine.torch_encoder import load_torch_encoder
from langgraph_trimemory.engine.training.gate import generate_examples, train_gate
from langgraph_trimemory.search.gate import _SHIPPED, save_gate
from tests.engine.models.test_language_models import build, tokens
from tests.processes import in_process


def go_on(state, weights):
    agent = AgentMemory(TriMemoryEngine.load(weights) if weights else TRNConfig.toy())
    agent.load(state)
    return agent.generate([1, 2], 30), agent.get_state()["position"]


@pytest.mark.parametrize("full", [False, True])
def test_a_saved_state_goes_on_identically_in_another_process(tmp_path, full):
    agent = AgentMemory(build("hybrid") if full else TRNConfig.toy())
    agent.add_tokens(tokens(77))
    agent.save(tmp_path / "state")
    agent.model.save(tmp_path / "weights")
    assert in_process(go_on, tmp_path / "state", full and tmp_path / "weights") == (agent.generate([1, 2], 30), 109)


def test_a_wrong_file_is_named_and_changes_nothing(tmp_path):
    agent, path = AgentMemory(build("hidden")), tmp_path / "state"
    agent.add_tokens([1, 2, 3])
    AgentMemory(build("hidden", seed=1)).save(path)
    with pytest.raises(TriMemoryError, match="other weights"):
        agent.load(path)
    agent.save(path)
    whole = path.read_bytes()
    for content in (b"", whole[:100], whole[:-1], whole[:-1] + bytes([whole[-1] ^ 1]), pickle.dumps({"position": 1})):
        path.write_bytes(content)
        with pytest.raises(TriMemoryError, match="truncated, damaged"):
            agent.load(path)
    assert agent.get_state()["position"] == 3


def test_a_write_that_fails_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "state").write_bytes(b"old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(TriMemoryError, match="No space"):
        AgentMemory(TRNConfig.toy()).save(tmp_path / "state")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_training_a_gate_is_seeded_and_gives_one_that_loads(tmp_path):
    encoder = load_torch_encoder()
    examples = generate_examples(encoder, seed=1)
    assert examples == generate_examples(encoder, seed=1) != generate_examples(encoder, seed=2)
    gate, report = train_gate(encoder, examples[::6])
    save_gate(tmp_path / "gate", encoder, gate)
    assert TriMemoryEngine.from_pretrained(gate=tmp_path / "gate").retriever.gate.notes  # the one that ships
    assert min(report.values()) > 0.45  # a third is chance
    shipped, trained = (
        TriMemoryEngine.from_pretrained(gate=gate).retriever.gate.weight for gate in (None, tmp_path / "gate")
    )
    assert torch.cosine_similarity(torch.tensor(shipped).flatten(), torch.tensor(trained).flatten(), dim=0) > 0.5


def test_a_gate_of_another_encoder_or_a_missing_encoder_is_refused(tmp_path):
    with pytest.raises(TriMemoryError, match=r"trained for the encoder .*multilingual"):
        TriMemoryEngine.from_pretrained(gate=_SHIPPED / "paraphrase-multilingual-MiniLM-L12-v2.safetensors")
    with pytest.raises(TriMemoryError, match="Cannot read the gate"):
        TriMemoryEngine.from_pretrained(gate=Path(__file__))
    with pytest.raises(TriMemoryError, match="TRIMEMORY_ENCODER=FOLDER"):
        TriMemoryEngine.from_pretrained(tmp_path / "nowhere")
