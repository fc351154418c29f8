"""Recall on generated conversations of other kinds than LoCoMo's, and the task for the resonance state.

The text is model-written, but for a log given with --chat. Each conversation hides facts among lines on related
subjects, and each fact is asked for in other words. The score is the share of answers that reach a prompt of 1,024
tokens.
"""

import json
import re
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from random import Random
from statistics import mean

import click
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from benchmarks import locomo, recall, report
from benchmarks.spy import Spy
from langgraph_trimemory import TriMemoryChatModel
from langgraph_trimemory.search.retriever import Retriever

BUDGET = 1024

# What is said, with its answer in the braces; the question; the answer.
FACTS = [
    ("our tortoise is named {}", "What did we call the tortoise?", "Gherkin"),
    ("the spare key is under the {}", "Where do we hide the extra key?", "cracked flowerpot"),
    ("my dentist is Dr {}", "Who looks after my teeth?", "Okonkwo"),
    ("the wifi password at the cabin is {}", "How do I get online at the cabin?", "otter4417"),
    ("I get a rash from {}", "What am I allergic to?", "kiwis"),
    ("the plumber charged {} for the boiler", "How much was the boiler repair?", "640 euros"),
    ("my flight lands at {} on the 9th", "What time does my plane arrive?", "23:35"),
    ("grandpa worked as a {} for forty years", "What was my grandfather's job?", "lighthouse keeper"),
    ("the choir rehearses in the {}", "Where is singing practice held?", "old tram depot"),
    ("I take size {} in climbing shoes", "How big are my climbing shoes?", "41.5"),
    ("our accountant wants the receipts by {}", "When is the accountant's deadline?", "Candlemas"),
    ("my niece studies {} in Porto", "What subject is my niece doing at university?", "marine geology"),
    ("the van takes {} and nothing else", "Which fuel goes in the van?", "B7 diesel"),
    ("we met at a {} in Ghent", "How did we first get to know each other?", "puppet festival"),
    ("the locker code at the pool is {}", "What opens my swimming locker?", "90215"),
    ("I lent the big ladder to {}", "Who borrowed my ladder?", "Ferelith"),
]
CHINESE = [
    ("我家的乌龟叫{}。", "我的乌龟叫什么名字？", "小石头"),
    ("备用钥匙放在{}下面。", "备用的钥匙在哪里？", "蓝色花盆"),
    ("我吃{}会过敏。", "我对什么过敏？", "猕猴桃"),
    ("修热水器花了{}。", "热水器修了多少钱？", "六百四十元"),
    ("我爷爷以前是{}。", "爷爷做过什么工作？", "灯塔看守员"),
    ("我把梯子借给了{}。", "谁借走了梯子？", "欧阳师傅"),
    ("合唱团每周在{}排练。", "合唱排练的地点是哪儿？", "旧车站"),
    ("我侄女在大学读{}。", "侄女学的是什么专业？", "海洋地质"),
]
JAPANESE = [
    ("うちの亀の名前は{}です。", "亀は何という名前でしたか？", "こいし"),
    ("合鍵は{}の下に置いてあります。", "合鍵はどこですか？", "青い植木鉢"),
    ("私は{}のアレルギーがあります。", "私は何のアレルギーですか？", "キウイ"),
    ("給湯器の修理に{}かかりました。", "給湯器の修理代はいくらでしたか？", "六万四千円"),
    ("祖父は昔{}をしていました。", "祖父の仕事は何でしたか？", "灯台守"),
    ("はしごは{}に貸しました。", "はしごを借りたのは誰ですか？", "長谷川さん"),
    ("合唱の練習は{}でやっています。", "合唱はどこで練習しますか？", "古い駅舎"),
    ("姪は大学で{}を勉強しています。", "姪の専攻は何ですか？", "海洋地質学"),
]
_FILLER = {
    "en": (
        "my neighbour|the landlord|a friend|my cousin|someone at work|the teacher|our coach|my aunt",
        " asked about | forgot about | keeps joking about | wrote to me about | had an idea for | was late for ",
        "the garden|a new phone|the bus route|dinner|the holiday|the cat next door|a film|the gym|the car|a birthday|"
        "the shopping|the weather|a concert|the kitchen|a train ticket|the doctor|some shoes|the pool|a password",
    ),
    "zh": (
        "我的邻居|房东|一个朋友|我表哥|同事|老师",
        "今天问起了|忘记了|一直在聊|昨天提到|很喜欢",
        "花园。|新手机。|晚饭。|假期。|隔壁的猫。|电影。|大学的事。|工作。|天气。|修车。",
    ),
    "ja": (
        "隣の人が|大家さんが|友達が|いとこが|同僚が|先生が",
        "今日|昨日|また|さっき|先週",
        "庭の話をしました。|仕事について聞きました。|大学のことを忘れました。|猫の名前を考えていました。|練習に遅れました。|映画はどうですかと言いました。|車の修理を頼みました。",
    ),
}
_CHAT = "lol|ok|haha yes|omg|same|no way|brb|true|wait what|ugh|nice|k|sure|idk|good point|see u|hmm|yep".split("|")

THEMES = {
    "sleep": "I barely slept again|lay awake until four|so tired, another bad night|"
    "woke up at three and that was it|insomnia is back|I dread bedtime now|"
    "dozed off at my desk|tried earplugs, still no rest",
    "money": "the rent is going up|my overdraft is growing|I can't cover the bills|"
    "another late fee from the bank|payday feels far away|my savings are gone|"
    "the credit card is maxed out|I need a stricter budget",
    "running": "did 10k before breakfast|my marathon plan starts soon|new personal best on the track|"
    "legs sore from intervals|jogged along the river|bought racing flats|long run tomorrow|my pace is improving",
    "baking": "my loaf came out flat|fed the sourdough starter|trying croissants this weekend|"
    "the oven runs too hot for cakes|ran out of rye flour|the dough is proving|"
    "burnt the scones|kneading by hand takes ages",
    "code": "the build is broken again|spent all day on one bug|the tests are flaky|"
    "a merge conflict ate my morning|the deploy was rolled back|"
    "refactoring the old API|my pull request is stuck|the server crashed overnight",
}
_ABOUT_THEMES = [
    "Which subject do I return to most?",
    "Is there a theme that runs through all this?",
    "What do I go on about all the time?",
    "What has come up repeatedly?",
]


def line(random: Random, language: str = "en") -> str:
    return "".join(random.choice(part.split("|")) for part in _FILLER[language])


def _paragraph(random: Random, sentences: int, fact: str | None = None, at: int | None = None) -> str:
    lines = [line(random) for _ in range(sentences)]
    if fact:
        lines.insert(random.randrange(sentences) if at is None else at, fact)
    return " ".join(f"{text[0].upper()}{text[1:]}." for text in lines)


def short_messages(random: Random, fact: str | None) -> list[BaseMessage]:
    said = [random.choice(_CHAT) if random.random() < 0.7 else line(random) for _ in range(10)]
    said[4] = fact or said[4]
    return [(AIMessage if n % 2 else HumanMessage)(text) for n, text in enumerate(said)]


def long_answers(random: Random, fact: str | None) -> list[BaseMessage]:
    return [HumanMessage(line(random)), AIMessage(_paragraph(random, 30, fact))]


def tool_results(random: Random, fact: str | None) -> list[BaseMessage]:
    notes = [{"id": random.randrange(10**5), "note": line(random)} for _ in range(12)]
    notes[random.randrange(12)]["note"] = fact or line(random)
    call = {"name": "read_notes", "args": {"page": random.randrange(99)}, "id": f"call_{random.randrange(10**9)}"}
    result = ToolMessage(json.dumps(notes), tool_call_id=call["id"], name="read_notes")
    return [HumanMessage("Open my notes."), AIMessage("", tool_calls=[call]), result, AIMessage("They are open.")]


def long_messages(random: Random, fact: str | None) -> list[BaseMessage]:
    return [HumanMessage(_paragraph(random, 200, fact, at=200) if fact else line(random)), AIMessage("Noted.")]


def chinese(random: Random, fact: str | None) -> list[BaseMessage]:
    return [
        HumanMessage(fact or line(random, "zh")),
        AIMessage("好的。"),
        HumanMessage(line(random, "zh")),
        AIMessage(line(random, "zh")),
    ]


def japanese(random: Random, fact: str | None) -> list[BaseMessage]:
    return [
        HumanMessage(fact or line(random, "ja")),
        AIMessage("はい。"),
        HumanMessage(line(random, "ja")),
        AIMessage(line(random, "ja")),
    ]


def real_chat(log: Path):
    """The facts among real people's messages: the `<nick> text` lines of an IRC log, in order."""
    lines = re.findall(r"(?m)^<[^\s>]+> +(.+)", log.read_text(encoding="utf-8", errors="replace"))
    if not lines:
        raise click.BadParameter("it has no line of the form `<nick> text`.", param_hint="--chat")
    source = cycle(lines)

    def real_chat(random: Random, fact: str | None) -> list[BaseMessage]:
        said = list(islice(source, 10))
        said[4] = fact or said[4]
        return [(AIMessage if n % 2 else HumanMessage)(text) for n, text in enumerate(said)]

    return real_chat


KINDS = {
    short_messages: FACTS,
    long_answers: FACTS,
    tool_results: FACTS,
    long_messages: FACTS,
    chinese: CHINESE,
    japanese: JAPANESE,
}


def conversation(kind, seed: int, turns: int = 80) -> locomo.Conversation:
    random, hidden = Random(seed), KINDS.get(kind, FACTS)
    facts = [said.format(answer) for said, _, answer in hidden]
    plan = [*random.sample(facts + [None] * (turns - len(facts)), turns), *[None] * 10]
    history = [message for fact in plan for message in kind(random, fact)]
    for number, message in enumerate(history):
        message.id, message.response_metadata = str(number), {"created_at": "2026-03-01"}
    return locomo.Conversation(
        history, [locomo.Question(question, answer, 4, [HumanMessage(answer)]) for _, question, answer in hidden]
    )


def theme_share(engine: Retriever | None, theme: str, seed: int) -> float:
    """Of the first five messages recalled for a question that names nothing, the share on the recurring theme.

    The theme has 8 of 200 messages, each in other words. The other themes come up twice each.
    """
    random = Random(seed)
    own = THEMES[theme].split("|")
    texts = own + [
        text for name, lines in THEMES.items() if name != theme for text in random.sample(lines.split("|"), 2)
    ]
    texts += [said.format(answer) for said, _, answer in FACTS]
    texts = random.sample(texts + random.choices(_CHAT, k=68), 100) + random.choices(_CHAT, k=20)
    history = [message for text in texts for message in (HumanMessage(text, id=text), AIMessage("I see."))]
    model = TriMemoryChatModel(Spy(), token_budget=512, engine=engine)
    reply = model.invoke([*history, HumanMessage(_ABOUT_THEMES[seed % len(_ABOUT_THEMES)])])
    return sum(text in own for text in reply.response_metadata["trimemory"]["recalled"][:5]) / 5


@click.command(help=__doc__)
@click.option("--seeds", default=3, show_default=True)
@click.option("--encoder", help="Another encoder that has a gate.")
@click.option("--chat", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="An IRC log, as filler.")
def main(seeds: int, encoder: str | None, chat: Path | None) -> None:
    engine = recall.chosen_retriever(encoder)
    methods = [
        recall.baseline(BUDGET, recall.bm25),
        recall.baseline(BUDGET, recall.one_vector),
        recall.wrapped(BUDGET, engine),
    ]
    rows = []
    for kind in [*([real_chat(chat)] if chat else []), *KINDS]:
        conversations = [conversation(kind, seed) for seed in range(seeds)]
        scores = [recall.average(recall.score(conversations, method, BUDGET, "direct"))[:4] for method in methods]
        rows.append([kind.__name__.replace("_", " "), *scores])
    report.print_table("Generated conversations", ["", "BM25", "One vector a message", "TriMemoryChatModel"], rows)
    engines = {"With resonance": engine, "Without": replace(engine, use_resonance=False)}
    rows = [
        [name, f"{mean(theme_share(each, theme, seed) for theme in THEMES for seed in range(8)):.2f}"]
        for name, each in engines.items()
    ]
    report.print_table("The recurring theme", ["", "Share of the first five recalled"], rows)


if __name__ == "__main__":
    main()
