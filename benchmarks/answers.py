"""Whether recall turns into answers: a small local model, wrapped against trimmed to the same 512 tokens.

The questions are 50 of LoCoMo's single-hop ones whose answer has at most three words, drawn with a fixed seed.
A reply is right if it holds every content word of the answer.
"""

from pathlib import Path
from random import Random

import click
import torch
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, convert_to_openai_messages, trim_messages
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.runnables import RunnableLambda
from rich.progress import track
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks import locomo, report
from langgraph_trimemory import TriMemoryChatModel
from langgraph_trimemory.text.keywords import content_words

BUDGET, QUESTIONS = 512, 50
SYSTEM = SystemMessage("Answer the last question in one short sentence, from what was said earlier.")


def local_model(name: str) -> RunnableLambda:
    tokenizer, model = (
        AutoTokenizer.from_pretrained(name),
        AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32),
    )

    def answer(messages):
        chat = [
            {
                "role": each["role"],
                "content": f"{each['name']}: {each['content']}" if each.get("name") else each["content"],
            }
            for each in convert_to_openai_messages(messages)
        ]
        given = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt", return_dict=True)
        output = model.generate(**given, max_new_tokens=32, do_sample=False)
        return AIMessage(tokenizer.decode(output[0, given["input_ids"].shape[1] :], skip_special_tokens=True))

    return RunnableLambda(answer)


@click.command(help=__doc__)
@locomo.data_argument
@click.option("--model", "name", default="HuggingFaceTB/SmolLM2-360M-Instruct", show_default=True)
def main(data: Path, name: str) -> None:
    llm = local_model(name)
    models = {
        "Trimmed": trim_messages(max_tokens=BUDGET, token_counter=count_tokens_approximately, include_system=True)
        | llm,
        "Wrapped": TriMemoryChatModel(llm, token_budget=BUDGET),
    }
    pool = [
        (conversation.history, question)
        for conversation in locomo.load(data)
        for question in conversation.questions
        if question.category == 4 and len(question.answer.split()) <= 3 and content_words(question.answer)
    ]
    right = dict.fromkeys(models, 0)
    for history, question in track(Random(0).sample(pool, QUESTIONS), "Answering", transient=True):
        for label, model in models.items():
            reply = model.invoke([SYSTEM, *history, HumanMessage(question.text)])
            right[label] += set(content_words(question.answer)) <= set(content_words(reply.text))
    report.print_table(name, ["", f"Right, of {QUESTIONS}"], right.items())


if __name__ == "__main__":
    main()
