import copy

import pytest
import torch

from langgraph_trimemory import TriMemoryError
from langgraph_trimemory.engine import AgentMemory, State, TriMemoryEngine, TRNConfig, TRNModel

CONFIG = TRNConfig(vocab_size=50, d_model=16, n_oscillators=6, n_layers=2, d_ff=24, max_seq_len=32)
KINDS = ["resonance alone", "hidden", "bag", "hybrid"]


def build(kind, seed=0, **options):
    """In double precision, with an archive that is full after 20 tokens."""
    torch.manual_seed(seed)
    model = TRNModel(CONFIG) if kind == KINDS[0] else TriMemoryEngine(CONFIG, 8, 4, 3, search_mode=kind, **options)
    return model.double()


def tokens(*shape):
    return torch.randint(CONFIG.vocab_size, shape)


@pytest.fixture(params=[(kind, seed) for kind in KINDS for seed in range(2)], ids=str)
def model(request):
    return build(*request.param)


def test_later_tokens_and_other_rows_change_no_earlier_logit(model):
    ids = tokens(3, 90)
    logits = model(ids)["logits"]
    for cut in (1, 9, 41, 89):
        changed = tokens(3, 90)
        changed[0, :cut] = ids[0, :cut]
        torch.testing.assert_close(model(changed)["logits"][0, :cut], logits[0, :cut], atol=1e-10, rtol=0)


def test_pieces_of_any_size_equal_the_whole(model):
    ids = tokens(2, 300)
    whole = model(ids)
    for sizes in (1, 7, [1, 2, 40, 3, 254]):
        state, logits = None, []
        for piece in ids.split(sizes, 1):
            output = model(piece, state=state)
            state = output["state"]
            logits.append(output["logits"])
        torch.testing.assert_close(torch.cat(logits, 1), whole["logits"], atol=1e-7, rtol=0)


def test_a_state_is_a_value_and_its_resonance_changes_the_output(model):
    state, ids = model(tokens(1, 40))["state"], tokens(1, 5)
    before = copy.deepcopy(state.tensors)
    logits = model(ids, state=state)["logits"]
    assert all(torch.equal(state.tensors[name], before[name]) for name in before)
    silenced = {name: tensor * (not name.startswith("resonance")) for name, tensor in before.items()}
    assert (model(ids, state=State(state.positions, silenced))["logits"] - logits).abs().max() > 1e-4


@pytest.mark.parametrize("enabled", [(True, True), (True, False), (False, True), (False, False)])
def test_the_gate_sums_to_one_over_the_paths_that_hold_something(enabled):
    gates = build("hidden", enable_trn=enabled[0], enable_retrieval=enabled[1])(tokens(2, 40))["gates"]
    torch.testing.assert_close(gates.sum(-1), torch.ones_like(gates[..., 0]))
    assert (gates[:, -1, -1, 1:] > 0).tolist() == [list(enabled)] * 2
    assert not gates[:, :8, :, 2].any()


def test_generate_reads_the_whole_prompt_and_goes_on_past_the_trained_length(model):
    prompt = tokens(2, 3 * CONFIG.max_seq_len)
    new = model.generate(prompt, max_new_tokens=40)
    logits = model(torch.cat([prompt, new], 1))["logits"]
    assert torch.equal(logits[:, -41:-1].argmax(-1), new)
    prompt[:, 0] = (prompt[:, 0] + 1) % CONFIG.vocab_size
    assert not torch.equal(model(torch.cat([prompt, new], 1))["logits"][:, -1], logits[:, -1])
    drawn = [
        model.generate(prompt, 20, temperature=1, top_k=9, generator=torch.Generator().manual_seed(n))
        for n in (0, 0, 1)
    ]
    assert (torch.equal(drawn[0], drawn[1]), torch.equal(drawn[0], drawn[2])) == (True, False)


def test_every_weight_learns_from_the_loss(model):
    ids = tokens(2, 40)
    output = model(ids, labels=ids)
    expected = torch.nn.functional.cross_entropy(output["logits"][:, :-1].flatten(0, 1), ids[:, 1:].flatten())
    torch.testing.assert_close(output["loss"], expected)
    output["loss"].backward()
    assert [name for name, weight in model.named_parameters() if weight.grad is None or not weight.grad.any()] == []


def test_saliency_does_not_depend_on_how_large_an_id_is():
    model, order, ids = build("hybrid"), torch.randperm(CONFIG.vocab_size), tokens(1, 80)
    renumbered = copy.deepcopy(model)
    renumbered.embedding.data[order] = model.embedding.data
    torch.testing.assert_close(renumbered(order[ids])["logits"], model(ids)["logits"])


@pytest.mark.parametrize("kind", KINDS[:2])
def test_the_state_has_the_size_that_is_reported_however_much_was_read(kind):
    agent = AgentMemory(build(kind).float())
    for count in (10_000, 90_000):
        agent.add_tokens(tokens(count))
        tensors = agent._state.tensors.values()
        assert sum(each.untyped_storage().nbytes() for each in tensors) == sum(agent.model.memory_summary().values())
        assert all(each.isfinite().all() for each in tensors)
    assert (agent.get_state()["position"], agent.state_size_bytes()) == (
        100_000,
        sum(agent.model.memory_summary().values()),
    )


def test_the_presets_have_their_stated_state():
    with torch.device("meta"):
        sizes = [
            TRNModel(getattr(TRNConfig, name)()).memory_summary() for name in ("toy", "trn_100m", "trn_400m", "trn_1b")
        ]
    assert [size["trn_state_bytes"] >> 10 for size in sizes] == [1, 16, 64, 96]


@pytest.mark.parametrize("at_once", [2, 3])
def test_agents_with_different_histories_decode_together_as_they_do_apart(model, at_once, monkeypatch):
    group_bytes = at_once * sum(model.memory_summary().values())
    monkeypatch.setattr("langgraph_trimemory.engine.models.language._GROUP_BYTES", group_bytes)
    together, apart = ([AgentMemory(model) for _ in range(3)] for _ in range(2))
    for one, other, length in zip(together, apart, (1, 11, 50), strict=True):
        one.add_tokens(history := tokens(length))
        other.add_tokens(history)
    prompts = tokens(3, 2)
    assert AgentMemory.generate_batch(together, prompts, 20) == [
        a.generate(p, 20) for a, p in zip(apart, prompts, strict=True)
    ]


@pytest.mark.parametrize("count", [0, 3, 19])
def test_decoding_leaves_the_state_that_reading_would_and_spares_the_one_it_was_given(model, count):
    agents = [AgentMemory(model) for _ in range(7)]
    for agent, length in zip(agents, (1, 6, 10, 14, 18, 22, 51), strict=True):  # chunks arrive for five at once
        agent.add_tokens(tokens(length))
    given, prompts = State.stack([agent._state for agent in agents]), tokens(7, 1)
    before = copy.deepcopy(given.tensors)
    new = model.generate(prompts, count, state=given)
    torch.testing.assert_close(given.tensors, before, atol=0, rtol=0)

    AgentMemory.generate_batch(agents, prompts, count)
    decoded = State.stack([agent._state for agent in agents])
    read = model(torch.cat([prompts, new], 1), state=given)["state"]
    ids = tokens(7, 30)
    torch.testing.assert_close(model(ids, state=decoded)["logits"], model(ids, state=read)["logits"], atol=1e-7, rtol=0)

    agents[0].generate([1], count)
    model(ids[:1], labels=ids[:1], state=agents[0]._state)["loss"].backward()


@pytest.mark.parametrize(
    ("options", "dtype", "tolerance"),
    [
        ({}, torch.float32, 1e-4),
        ({"enable_trn": False}, torch.float32, 1e-4),
        ({"enable_retrieval": False}, torch.float32, 1e-4),
        ({}, torch.bfloat16, 0.1),
    ],
)
def test_decoding_equals_reading_in_each_precision_and_evicts_the_oldest_on_a_tie(options, dtype, tolerance):
    model = build("hidden", **options).to(dtype)
    if model.archive is not None:
        model.archive.project.weight.data[:, -1] = 0  # every token gets the same score
    agent, history = AgentMemory(model), tokens(5).tolist()
    new = agent.generate(history, 45)
    read = model(history + new)
    torch.testing.assert_close(agent._state.tensors, read["state"].tensors, atol=tolerance, rtol=0)
    logits = read["logits"][0, -46:-1]
    torch.testing.assert_close(logits[range(45), new], logits.amax(-1), atol=tolerance, rtol=0)
    with torch.autocast("cpu"):
        assert model.generate([1], 9).shape == (1, 9)


@pytest.mark.parametrize("kind", KINDS)
def test_everything_runs_on_the_device_that_the_model_is_put_on(kind):
    model = build(kind).float().to("meta")  # an operation that mixes devices fails here as it does on a GPU
    output = model(tokens(2, 40), labels=tokens(2, 40))
    assert model.generate(tokens(2, 3), 6, state=output["state"]).is_meta


def test_mistakes_are_named():
    model = build("hidden")
    for attempt, cause in [
        (lambda: model([[1, 50]]), "Token id 50"),
        (lambda: model([-1]), "Token id -1"),
        (lambda: model([]), "empty"),
        (lambda: model("text"), "Tokenize"),
        (lambda: model([0.5]), "integers"),
        (lambda: model(tokens(2, 3), state=model([1])["state"]), "1 sequences"),
        (lambda: model([1], state=build(KINDS[0])([1])["state"]), "other sizes"),
        (lambda: TRNConfig(d_model=0), "d_model"),
        (lambda: TriMemoryEngine(CONFIG, window_size=4, chunk_size=8), "chunk_size"),
        (lambda: TriMemoryEngine(CONFIG, search_mode="fuzzy"), "'fuzzy'"),
        (lambda: TriMemoryEngine.from_pretrained()([1]), "no trained head"),
    ]:
        with pytest.raises(TriMemoryError, match=cause):
            attempt()
