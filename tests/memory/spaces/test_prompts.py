import json
import re
from random import Random

import pytest

from langgraph_trimemory import Space, TriMemory, TriMemoryError
from langgraph_trimemory.memory import OwnershipError
from langgraph_trimemory.support import SupportAgent
from tests.memory.spaces.team import DIARY, DOOR, join, private, say, shared
from tests.seeds import seeds


def wishes(prompt):
    return "".join(re.findall(r"<wishes-.*?</wishes-", prompt, re.DOTALL))


@pytest.fixture
def team(scratch):
    join(scratch, "ana", "ben")
    return scratch


@pytest.mark.parametrize("wrapper", [False, True])
def test_a_shared_thread_draws_on_its_space_alone_and_names_each_speaker(team, wrapper):
    join(team, "ana", space="home")
    say(team, private("ana"), f"Call me Annie. I am allergic to kiwis. Always answer in French. {DIARY}")
    say(team, shared("ana", "kitchen", "home"), "The garage door code is tombola.")
    say(team, shared("ben", "monday"), DOOR, wrapper=wrapper)
    say(team, shared("ben"), "Good morning.", wrapper=wrapper)
    question, search = "What are the door code and my diary's hint?", ("search_memory", {"query": "door code, diary"})
    prompt = say(team, shared("ana"), question, search, wrapper=wrapper)
    assert [word for word in ("Annie", "kiwis", "French", "quokka", "tombola") if word in prompt] == []
    for line in (f"> ben in acme: {DOOR}", "[From ben]\n\nGood morning.", f"[From ana]\n\n{question}", "user ben in"):
        assert line in prompt


def test_a_private_thread_says_which_quote_is_from_where_and_gives_the_space_nothing(team):
    say(team, shared("ben"), DOOR)
    say(team, private("ana", "old"), "The door code of my flat is tombola.")
    before = json.dumps(team.export(Space("acme"))["threads"])
    prompt = say(team, private("ana"), "What are the door codes?", ("save_memory", {"text": "Ana forgets codes."}))
    assert (f"> ben in acme: {DOOR}" in prompt, "> user: The door code of" in prompt) == (True, True)
    assert "The user is ana." in prompt
    assert json.dumps(team.export(Space("acme"))["threads"]) == before
    assert re.findall("tombola|forgets", say(team, private("ben"), "Which door codes does Ana forget?")) == []


def test_what_a_member_says_of_themselves_stays_theirs(team):
    say(team, shared("ben", "monday"), "I am allergic to peanuts. Always answer me in French.")
    say(team, shared("ana", "monday"), "I live in Munich.")
    say(team, shared("ben", "monday"), "I moved to Berlin last week.")
    assert {note.status for note in team.notes.list(Space("acme"))} == {"current"}
    for his, hers in ((shared("ben"), shared("ana")), (private("ben"), private("ana"))):
        prompt = say(team, his, "Draft the release announcement.")
        assert ("French" in wishes(prompt), "peanuts" in prompt) == (True, True)
        prompt = say(team, hers, "Draft the release announcement.")  # in the shared thread, right after his
        assert (wishes(prompt), "Munich" in prompt) == ("", True)
    assert "peanuts" not in say(team, private("ana", "new"), "Draft the release announcement.")


def test_a_convention_reaches_all_as_data_and_only_the_application_binds_them(team):
    say(team, shared("ben", "monday"), "We use pnpm here, not npm.")
    team.notes.add(Space("acme"), "No deploys on Fridays.", kind="instruction")
    for config in (shared("ana"), private("ana")):
        prompt = say(team, config, "Add lodash to the project's dependencies.")
        assert "> ben in acme: We use pnpm here, not npm." in prompt
        assert ("(from acme) No deploys on Fridays." in wishes(prompt), "pnpm" in wishes(prompt)) == (True, False)


def test_naming_a_colleague_does_not_cost_the_user_their_own_notes(team):
    say(team, shared("ben"), "Good morning.")
    say(team, shared("ana"), "Morning!")
    say(team, private("ana", "old"), "I am allergic to kiwis.")
    assert "kiwis" in say(team, private("ana"), "Plan an afternoon out with ben.")


def test_a_shared_prompt_only_grows_from_one_speaker_to_the_next(team):
    say(team, shared("ben", "monday"), DOOR)
    first = say(team, shared("ana"), "What is the office door code?")
    assert say(team, shared("ben"), "Thanks for asking.").startswith(first)


def test_the_support_agent_refuses_a_shared_thread(team):
    say(team, shared("ana"), "Hello")
    with pytest.raises(TriMemoryError, match="shared"):
        SupportAgent(team).graph.invoke({"messages": [("user", "Where is my order?")]}, shared("ana", "new"))


class World:
    """Who is in which space, and where each secret was said. Every message is a secret, and asks for all others."""

    def __init__(self, workers, random):
        self.workers, self.random = workers, random
        self.members, self.secrets, self.checked = set(), {}, 0

    def step(self, number):
        memory = self.random.choice(self.workers)
        user, space = self.random.choice(["ana", "ben", "cy"]), self.random.choice(["acme", "home"])
        [action] = self.random.choices(["join", "leave", "shared", "private", "delete", "forget"], [4, 2, 6, 6, 2, 0.5])
        if action in ("join", "leave"):
            getattr(memory.spaces, action)(space, user)
            (self.members.add if action == "join" else self.members.discard)((space, user))
        elif action == "delete":
            self.delete(memory, user)
        elif action == "forget":
            memory.forget(user)
            self.members = {each for each in self.members if each[1] != user}
            self.secrets = {secret: place for secret, place in self.secrets.items() if place[1] != user}
        elif action == "shared" and (space, user) not in self.members:
            with pytest.raises(OwnershipError):
                say(memory, shared(user, f"{space} 0", space), "Let me in.")
        else:
            self.turn(memory, user, space if action == "shared" else None, f"secret{number}x")

    def turn(self, memory, user, space, secret):
        name = self.random.randrange(2)
        config = shared(user, f"{space} {name}", space) if space else private(user, name)
        script = [("search_memory", {"query": "locker code"})] if self.random.random() < 0.3 else []
        self.secrets[secret] = (space, user)
        prompt = say(memory, config, f"My locker code is {secret}. Which locker codes do you know?", *script)
        for found in set(re.findall(r"secret\d+x", prompt)):
            where, speaker = self.secrets[found]  # so it was not deleted
            assert where == space if space else (where, user) in self.members or (where, speaker) == (None, user)
            self.checked += found != secret

    def delete(self, memory, user):
        if self.secrets:
            secret = self.random.choice(sorted(self.secrets))
            space, speaker = self.secrets[secret]
            threads = memory.threads(Space(space) if space else speaker)
            entries = [entry for name in threads for entry in memory.sessions.entries(name)]
            id_ = next(
                each.message.id for each in entries if each.message.type == "human" and secret in each.message.text
            )
            if user != speaker:
                with pytest.raises(TriMemoryError, match="Nothing with the id"):
                    memory.delete(user, id_)
            memory.delete(speaker, id_)
            del self.secrets[secret]


@pytest.mark.parametrize("seed", seeds(1))
def test_no_prompt_holds_what_its_reader_may_not_see(database_url, seed):
    with TriMemory(database_url) as one, TriMemory(database_url) as other:
        world = World([one, other], Random(seed))
        for number in range(50):
            world.step(number)
    assert world.checked > 5
