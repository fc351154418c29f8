"""Exports in the shapes that ChatGPT, Claude and Mem0 write. Their text is model-written."""

import json
import zipfile
from datetime import UTC, datetime, timedelta

START = datetime(2023, 5, 1, 9, tzinfo=UTC)


def at(minutes=0, days=0):
    return START + timedelta(days=days, minutes=minutes)


def node(role, *parts, kind="text", **fields):
    return {"author": {"role": role}, "content": {"content_type": kind, "parts": list(parts)}, **fields}


def settings(**content):
    hidden = {"is_visually_hidden_from_conversation": True}
    return node("user", content={"content_type": "user_editable_context", **content}, metadata=hidden)


def chatgpt(name, *messages, days=0, **fields):
    """Bare texts alternate between the user and the assistant."""
    conversation = {"id": name, "title": f"About {name}", "create_time": at(days=days).timestamp(), **fields}
    conversation["mapping"] = {"root": {"id": "root", "parent": None, "children": [], "message": None}}
    return branch(conversation, "root", name, *messages, days=days)


def branch(conversation, parent, name, *messages, days=0):
    """The conversation with these messages under `parent`, as its current branch. They are `name-0` and on."""
    conversation = json.loads(json.dumps(conversation))
    for number, message in enumerate(messages):
        if isinstance(message, str):
            message = node(("user", "assistant")[number % 2], message, recipient="all", metadata={})
        child = f"{name}-{number}"
        message = {"id": child, "create_time": at(number, days).timestamp(), **message}
        conversation["mapping"][child] = {"id": child, "parent": parent, "children": [], "message": message}
        conversation["mapping"][parent]["children"].append(child)
        parent = child
    return {**conversation, "current_node": parent}


def claude(name, *messages, days=0):
    chat = []
    for number, message in enumerate(messages):
        fields = {"text": message} if isinstance(message, str) else message
        when = at(number, days).isoformat().replace("+00:00", "Z")
        sender = ("human", "assistant")[number % 2]
        chat.append({"uuid": f"{name}-{number}", "sender": sender, "created_at": when, **fields})
    return {"uuid": name, "name": f"About {name}", "chat_messages": chat}


def mem0(name, text, user="ana", **fields):
    return {"id": name, "memory": text, "user_id": user, "created_at": "2023-05-01T02:00:00-07:00", **fields}


def saved(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
    return path


def zipped(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, value in members.items():
            archive.writestr(name, value if isinstance(value, str | bytes) else json.dumps(value))
    return path


def logged(memory, user="ana"):
    """The texts of each of the user's threads, by the source's id for it."""
    return {
        name.rpartition(":")[2]: [message.text for message in memory.sessions.load(name)]
        for name in memory.threads(user)
    }


def notes(memory, user="ana"):
    return [note.text for note in memory.notes.list(user)]
