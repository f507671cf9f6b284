"""A conversation as one text, from the layouts of OpenAI's API, ShareGPT and their relatives."""

import json
from typing import Any

_SPEAKER_KEYS = ("role", "from", "speaker")
_CONTENT_KEYS = ("content", "value", "text")
_ROLES = {"human": "user", "prompter": "user", "gpt": "assistant", "chatgpt": "assistant", "model": "assistant"}


def messages_in(value: Any) -> list[dict[str, Any]] | None:
    """The messages that a field holds, also as JSON in a string, or None if it holds something else."""
    if isinstance(value, str) and value.startswith("[{"):
        try:
            value = json.loads(value)
            json.dumps(value, ensure_ascii=False).encode()  # Half a surrogate pair could not be stored.
        except (ValueError, RecursionError):
            return None
    return value if isinstance(value, list) and value and all(map(_is_message, value)) else None


def _is_message(item: Any) -> bool:
    if not isinstance(item, dict) or not isinstance(_first(item, _SPEAKER_KEYS), str):
        return False
    return any(key in item for key in (*_CONTENT_KEYS, "tool_calls"))


def chat_text(messages: list[dict[str, Any]]) -> str:
    """A paragraph `Role: content` for each message that says anything."""
    turns = []
    for message in messages:
        role = _first(message, _SPEAKER_KEYS).strip()
        calls = message.get("tool_calls") or message.get("function_call")
        parts = (message.get("reasoning_content"), _first(message, _CONTENT_KEYS), calls and _as_json(calls))
        if said := "\n".join(filter(None, map(_words, parts))):
            role = _ROLES.get(role.lower(), role)
            turns.append(f"{role[:1].upper()}{role[1:]}: {said}")
    return "\n\n".join(turns)


def _first(message: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((message[key] for key in keys if message.get(key) is not None), None)


def _words(content: Any) -> str:
    """Of content in several parts, pictures and sound are left out."""
    if isinstance(content, list):
        parts = (part.get("text") if isinstance(part, dict) else part for part in content)
        return "\n".join(part for part in parts if isinstance(part, str) and part)
    return content if isinstance(content, str) else "" if content is None else _as_json(content)


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
