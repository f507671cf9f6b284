"""YAML 1.2, in which `no` is Norwegian and a repeated key is an error, within limits."""

from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from curation_assets.resources.errors import RecipeError

MAX_BYTES = 256_000
MAX_VALUES = 100_000


def parse(text: str, origin: str) -> Any:
    yaml = YAML(typ="safe", pure=True)
    try:
        root = yaml.compose(text)
        if root is None:
            return None
        _check_values(root, origin)
        return yaml.constructor.construct_document(root)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = (error.problem or error.context).partition(" with value")[0]  # It would show a repeated block as {}.
        raise RecipeError(f"{origin}:{mark.line + 1}: not valid YAML: {problem}") from None
    except (YAMLError, ValueError) as error:
        raise RecipeError(f"{origin}: not valid YAML: {error}") from None
    except RecursionError:
        raise RecipeError(f"{origin}: nested too deeply") from None


def _check_values(root: Node, origin: str) -> None:
    """A key whose lines were all commented out is null to YAML, which would switch its stage off unseen."""
    pending, seen = [root], 0
    while pending:
        node = pending.pop()
        children = list(_children(node).values())
        seen += len(children)
        if seen > MAX_VALUES:
            raise RecipeError(f"{origin}: its aliases expand to more than {MAX_VALUES:,} values")
        for key, value in children:
            if key is not value and value.value == "" and str(value.tag).endswith(":null"):
                place = f"{origin}:{key.start_mark.line + 1}"
                advice = "give it one (false is off), or remove the key"
                advice = "put a space after the colon" if ":" in str(key.value) else advice
                raise RecipeError(f"{place}: '{key.value}' has no value: {advice}")
        pending += [child for pair in children for child in set(pair)]


def _children(node: Node) -> dict[str, tuple[Node, Node]]:
    """By name: the node where each starts, and its value."""
    if isinstance(node, MappingNode):
        return {key.value if isinstance(key.value, str) else str(id(key)): (key, value) for key, value in node.value}
    if isinstance(node, SequenceNode):
        return {str(index): (item, item) for index, item in enumerate(node.value)}
    return {}


def line_of(text: str, key: str) -> int:
    """The line of a dotted key, or of the innermost block around it that is written."""
    node, line = YAML(typ="safe", pure=True).compose(text), 0
    for name in key.split("."):
        if name not in (children := _children(node)):
            break
        start, node = children[name]
        line = start.start_mark.line
    return line + 1
