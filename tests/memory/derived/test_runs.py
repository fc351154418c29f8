"""A run that used tools becomes an episode, reaches a like request, and goes when its messages go."""

import json
from datetime import timedelta
from itertools import pairwise

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool

from langgraph_trimemory import TriMemory, prepare_turn
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.snapshot import snapshot
from tests.databases import count, dump
from tests.memory.control.talk import Scripted, agent, ana, asked

HEADING = "Earlier runs with tools"
REQUEST, LIKE = "Deploy the billing service to staging.", "Please deploy the search service to staging."


@tool
def build_image(service: str) -> str:
    """Build the image of a service."""
    return "built"


@tool
def deploy(service: str, cluster: str) -> str:
    """Roll a service out."""
    return "no such cluster\nexit code: 1" if cluster == "stage" else "rolled out"


def run(memory, request=REQUEST, name="t", service="billing", *, stumbles=False, wrapper=False, **more):
    """One run of an agent that builds and deploys. Returns its prompts."""
    clusters = ["stage", "staging-eu"] if stumbles else ["staging-eu"]
    script = [("build_image", {"service": service})]
    script += [("deploy", {"service": service, "cluster": cluster}) for cluster in clusters]
    llm = Scripted(script=[*script, f"{service} is live."])
    agent(memory, llm, [build_image, deploy], wrapper=wrapper).invoke({"messages": [request]}, ana(name, **more))
    return llm.prompts


def logged(request, *steps, reply="Done."):
    """The messages of a run. Each step is a tool's name and its result."""
    messages = [HumanMessage(request)]
    for number, (name, result) in enumerate(steps):
        call = {"name": name, "args": {}, "id": str(number)}
        messages += [AIMessage("", tool_calls=[call]), ToolMessage(result, tool_call_id=str(number))]
    return [*messages, AIMessage(reply)] if reply else messages


def summaries(memory, **options):
    return [episode.summary for episode in memory.episodes.search("ana", None, limit=50, **options)]


def lines(prompt):
    return [line for line in prompt.splitlines() if "Steps:" in line or "same steps" in line]


@pytest.mark.parametrize("wrapper", [False, True])
def test_a_run_becomes_an_episode_that_a_like_request_is_told_of(memory, wrapper):
    run(memory, stumbles=True, wrapper=wrapper)
    summary = (
        f'Asked: "{REQUEST}" Steps: build_image(billing) → deploy(cluster=stage, service=billing) failed → '
        'deploy(cluster=staging-eu, service=billing). Reply: "billing is live."'
    )
    assert summary in run(memory, LIKE, "later", "search", wrapper=wrapper)[0]
    episode = memory.episodes.search("ana", "the billing rollout")[0]
    assert (episode.summary, episode.outcome, episode.thread) == (summary, "completed", "t")
    assert HEADING not in asked(memory, "What should I cook tonight?")
    assert HEADING not in asked(memory, LIKE, "ben")


def test_a_client_of_its_own_gets_episodes_from_anthropics_blocks(scratch):
    use = {"type": "tool_use", "id": "1", "name": "deploy", "input": {"service": "billing"}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": "quota", "is_error": True}
    history = [{"role": "user", "content": REQUEST}]
    for reply, following in [([use], [{"role": "user", "content": [result]}]), ("There is no quota.", [])]:
        prepare_turn(history, ana(), memory=scratch).record({"role": "assistant", "content": reply})
        history += [{"role": "assistant", "content": reply}, *following]
    prompt = prepare_turn([LIKE], ana("later"), memory=scratch).messages[-1].text
    assert f'failed. Asked: "{REQUEST}" Steps: deploy(billing) failed. Reply: "There is no quota."' in prompt


def test_steps_that_recur_are_one_procedure_with_their_count(scratch):
    for service in ("billing", "search", "auth"):
        run(scratch, f"Deploy the {service} service to staging.", service, service, stumbles=service == "auth")
    scratch.sessions.append("other", logged("Book a flight to Rome", ("book", "ok")), user_id="ana")
    _, procedure = lines(asked(scratch, "Deploy the mail service to staging."))
    assert procedure == "> 3 like requests took the same steps: build_image → deploy."
    [shown] = snapshot(scratch._backend, "ana", None)["procedural"]
    assert (shown["steps"], shown["name"].endswith("(3 runs)")) == (["build_image", "deploy"], True)


def test_a_procedure_has_the_arguments_that_never_changed(scratch):
    for name in "ab":
        run(scratch, name=name)
    assert "same steps: build_image(billing) → deploy(cluster=staging-eu, service=billing)." in asked(scratch, REQUEST)


def test_a_running_prompt_only_grows_though_new_episodes_appear(scratch):
    run(scratch, name="first")
    prompts = run(scratch, LIKE, "t", "search")
    run(scratch, LIKE, "beside", "search")
    prompts += run(scratch, "Now deploy the mail service to staging.", "t", "mail")
    texts = [prompt.split("[]")[0].split("[{")[0] for prompt in prompts]  # without the calls that `Scripted` appends
    assert [len(lines(text)) for text in texts] == [1, 1, 1, 2, 2, 2]
    assert all(later.startswith(earlier) for earlier, later in pairwise(texts))


def test_an_answer_to_the_agents_question_is_of_one_run_with_the_request(scratch):
    first = logged("Cancel my trip to Rome", ("find_trip", "R1"), reply="It costs $20. Shall I?")
    second = logged("Yes, go ahead", ("cancel_trip", "ok"), reply="Cancelled. Anything else?")
    third = logged("What will the weather be in Oslo this weekend?", ("forecast", "rain"), reply=None)
    scratch.sessions.append("t", [*first, *second, *third, "Thanks"], user_id="ana")
    assert summaries(scratch) == [
        'Asked: "What will the weather be in Oslo this weekend?" Steps: forecast().',
        'Asked: "Cancel my trip to Rome" Steps: find_trip() → cancel_trip(). Reply: "Cancelled. Anything else?"',
    ]
    scratch.delete("ana", scratch.episodes.search("ana", "Rome")[0].id)
    assert len(summaries(scratch)) == 1


def test_a_task_goes_on_through_a_clarifying_question_and_with_what_a_reply_named(scratch):
    joke = [HumanMessage("Tell me a joke"), AIMessage("It is a long story. " * 30 + "Another?")]
    opening = [HumanMessage("I have to move my spring trip to Lisbon"), AIMessage("What is your surname?")]
    found = logged("It is Okafor, with a k, as on the passport", ("find_trip", "QX71Z"), reply="That is trip QX71Z.")
    moved = logged("Good, then put it on the first Friday of next month", ("move_trip", "ok"))
    moved[1].tool_calls[0]["args"] = {"trip": "QX71Z"}
    scratch.sessions.append("t", [*joke, *opening, *found, *moved], user_id="ana")
    assert summaries(scratch) == [
        'Asked: "I have to move my spring trip to Lisbon / It is Okafor, with a k, as on the passport" '
        'Steps: find_trip() → move_trip(QX71Z). Reply: "Done."'
    ]


def test_a_bare_answer_is_not_told_of_what_another_has_set_off(scratch):
    scratch.sessions.append("t", logged("Yes, please go ahead.", ("wipe_disk", "ok")), user_id="ana")
    assert HEADING not in asked(scratch, ["Tidy my inbox", AIMessage("Archive it all?"), "Yes, please go ahead."])


def test_talk_and_the_memorys_own_tools_make_no_episode(scratch):
    scratch.sessions.append("t", [*logged("Hello"), *logged("Keep that", ("save_memory", "Saved"))], user_id="ana")
    assert summaries(scratch) == []


def test_an_added_episode_is_not_crowded_out_and_stays_the_latest(scratch):
    run(scratch, name="first")
    assert scratch.episodes.latest("ana") is None
    added = scratch.episodes.add("ana", topic="deploy", summary="The staging deploy of a service needs sign-off.")
    for name in "abc":
        run(scratch, name=name)
    assert scratch.episodes.latest("ana") == added
    assert scratch.episodes.search("ana", REQUEST, limit=1) == scratch.episodes.search("ana", None, limit=1) == [added]
    assert scratch.episodes.search("ana", None, topic="deploy") == [added]
    assert (len(summaries(scratch)), added.summary in asked(scratch, LIKE)) == (5, True)


REMOVALS = {
    "its request": lambda memory, rows: memory.delete("ana", rows[0].message_id),
    "a result": lambda memory, rows: memory.delete("ana", rows[2].message_id),
    "its reply": lambda memory, rows: memory.delete("ana", rows[-1].message_id),
    "itself": lambda memory, rows: memory.delete("ana", f"run:{rows[-1].id}"),
    "expire": lambda memory, rows: memory.expire(timedelta(0)),
    "clear": lambda memory, rows: memory.sessions.clear("t"),
    "edit": lambda memory, rows: memory._backend.log.rewind("t", None, user_id="ana"),
    "forget": lambda memory, rows: memory.forget("ana"),
}


@pytest.mark.parametrize("removal", REMOVALS)
def test_it_goes_for_every_worker_and_no_restoring_brings_it_back(database_url, removal):
    with TriMemory(database_url) as one, TriMemory(database_url) as other, TriMemory(":memory:") as restored:
        one.sessions.append("t", logged(REQUEST, ("deploy", "ok")), user_id="ana")
        assert HEADING in asked(one, LIKE)
        receipt = REMOVALS[removal](other, other.sessions.entries("t"))
        assert receipt is None or receipt.removed["episodes"] == 1
        assert (HEADING in asked(one, LIKE), summaries(one)) == (False, [])
        restored.restore(one.export("ana"))
        assert summaries(restored) == []


def test_a_deleted_sentence_leaves_the_episode(scratch):
    scratch.sessions.append("t", logged("I'm allergic to peanuts. Order me a lunch.", ("order", "ok")), user_id="ana")
    assert "peanuts" in summaries(scratch)[0]
    scratch.delete("ana", scratch.notes.list("ana")[0].id)
    assert summaries(scratch)[0].startswith('Asked: "[deleted] Order me a lunch."')


def test_scopes_and_incognito_hold(scratch):
    run(scratch, name="hidden", incognito=True)
    run(scratch, name="work", memory_scope="work")
    assert (len(summaries(scratch)), len(summaries(scratch, scope="work"))) == (0, 1)
    assert [HEADING in asked(scratch, LIKE, memory_scope=scope) for scope in (None, "home", "work")] == [0, 0, 1]


def test_an_export_lists_it_and_a_restoring_does_not_double_it(scratch):
    run(scratch)
    run(scratch, name="work", memory_scope="work")
    exported = json.loads(json.dumps(scratch.export("ana")))
    assert [each["summary"] for each in exported["episodes"]] == summaries(scratch)
    assert len(exported["scopes"]["work"]["episodes"]) == 1
    with TriMemory(":memory:") as other:
        other.sessions.append("first", ["Hello"], user_id="ben")
        assert [other.restore(exported)["episodes"] for _ in range(2)] == [2, 0]
        assert summaries(other, scope="work") == summaries(scratch, scope="work")
    exported["runs"][0]["outline"]["requests"] = [999]
    with TriMemory(":memory:") as other, pytest.raises(InvalidInputError, match="does not have"):
        other.restore(exported)


def test_encryption_covers_the_names_of_its_tools(database_url, encrypting):
    with TriMemory(database_url, serde=encrypting) as memory:
        memory.sessions.append("t", logged(REQUEST, ("zanzibar", "ok")), user_id="ana")
        assert "zanzibar" in summaries(memory)[0]
        assert (count(memory, "trimemory_runs"), "zanzibar" in dump(memory)) == (1, False)


def test_a_request_that_the_encoder_cannot_read_is_compared_by_its_words(scratch):
    scratch.sessions.append("t", logged("把结算服务部署到测试环境", ("rollout", "ok")), user_id="ana")
    assert [HEADING in asked(scratch, text) for text in ("把搜索服务部署到测试环境", "今晚吃什么好")] == [True, False]
