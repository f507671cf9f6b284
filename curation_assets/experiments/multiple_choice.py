"""Multiple-choice questions, in the layouts that benchmarks are published in."""

from collections.abc import Callable, Sequence
from string import ascii_uppercase
from typing import Any, NamedTuple

from curation_assets.io.fields import ABSENT, lookup
from curation_assets.recipe.experiments import EvaluationSet
from curation_assets.resources.errors import CurateError, nearest

Record = dict[str, Any]

_QUESTIONS = ("question.stem", "question", "query", "ctx", "goal", "prompt", "input", "text")
_CHOICES = ("choices.text", "choices", "options", "endings")
_ANSWERS = ("gold", "answer_index", "answerkey", "answer", "label", "target")


class Question(NamedTuple):
    text: str
    choices: list[str]
    answer: int


def read_questions(records: Sequence[Record], settings: EvaluationSet, location: str) -> list[Question] | None:
    """The records as questions, or None if they are something else and the settings name no question fields."""
    names = _names(records[0])
    question, choices, answer = _layout(records[0], names, settings)
    asked = bool(settings.question or settings.choices or settings.answer)
    if not asked and not (question and choices and answer):
        return None
    known_answer = answer or len(settings.choices) > 1
    for key, found in {"question": question, "choices": choices, "answer": known_answer}.items():
        if not found:
            raise CurateError(f"name the field of {location} that holds the {key}, with `{key}`; {nearest(key, names)}")

    def field(number: int, name: str) -> Any:
        value = lookup(records[number], name)
        if value is ABSENT or value is None or value == "":
            hint = "" if name in names else f"; {nearest(name, names)}"
            raise CurateError(f"item {number + 1} of {location} has no '{name}'{hint}")
        return value

    def options(number: int) -> list[str]:
        listed = field(number, choices[0]) if len(choices) == 1 else [lookup(records[number], c) for c in choices]
        while isinstance(listed, list) and listed and listed[-1] in (ABSENT, None, ""):  # Fewer choices than columns.
            listed = listed[:-1]
        if not isinstance(listed, list) or len(listed) < 2 or not all(map(_is_text, listed)):
            raise CurateError(f"item {number + 1} of {location} needs two or more choices, each a text")
        return [str(choice).strip() for choice in listed]

    numbers = range(len(records))
    listed = [options(number) for number in numbers]
    keys = [str(field(number, answer)).strip() if answer else "0" for number in numbers]
    answers = _answers(records, listed, keys, location)
    return [Question(str(field(n, question or "")).strip(), listed[n], answers[n]) for n in numbers]


def _is_text(value: Any) -> bool:
    return isinstance(value, str | int | float) and bool(str(value).strip())


def _names(record: Record) -> list[str]:
    nested = [f"{name}.{inner}" for name, value in record.items() if isinstance(value, dict) for inner in value]
    return [*record, *nested]


def _layout(record: Record, names: list[str], given: EvaluationSet) -> tuple[str | None, list[str], str | None]:
    """The fields of the question, the choices and the answer."""
    spelled = {name.lower(): name for name in names}

    def present(usual: Sequence[str]) -> list[str]:
        return [spelled[name] for name in usual if name in spelled]

    question, answer = present(_QUESTIONS), present(_ANSWERS)
    choices = [name for name in present(_CHOICES) if isinstance(lookup(record, name), list)][:1]
    if not choices and "a" in spelled and "b" in spelled:
        choices = [name.upper() if spelled["a"] == "A" else name for name in "abcdefghij"]
    if len(record) >= 4 and all(name.startswith("column_") for name in record):  # As MMLU: no header.
        question, choices, answer = names[:1], names[1:-1], names[-1:]
    return (
        given.question or next(iter(question), None),
        list(given.choices or choices),
        given.answer or next(iter(answer), None),
    )


def _answers(records: Sequence[Record], choices: list[list[str]], keys: list[str], location: str) -> list[int]:
    """One reading must fit every item, which tells an index from a choice that happens to be a number."""
    readings: list[Callable[[Record, list[str]], Any]] = [
        lambda record, _: labels if isinstance(labels := lookup(record, "choices.label"), list) else [],
        lambda _, listed: ascii_uppercase[: len(listed)],
        lambda _, listed: ascii_uppercase[: len(listed)].lower(),
        lambda _, listed: range(len(listed)),
        lambda _, listed: listed,
        lambda _, listed: range(1, len(listed) + 1),
    ]
    furthest = 0
    for reading in readings:
        labels = [list(map(str, reading(*item))) for item in zip(records, choices, strict=True)]
        unfit = next((n for n, key in enumerate(keys) if key not in labels[n]), None)
        if unfit is None:
            return [own.index(key) for own, key in zip(labels, keys, strict=True)]
        furthest = max(furthest, unfit)
    raise CurateError(
        f"the answer of item {furthest + 1} of {location}, {keys[furthest]!r:.40}, is none of its choices"
    )
