"""The one walker for JSON trees: list what is in one, or make a changed copy."""

from collections.abc import Callable, Iterable, Iterator

from . import jsontree
from .jsontree import Json, JsonPath


def children(node: Json) -> Iterable[tuple[str | int, Json]]:
    if isinstance(node, dict):
        return node.items()
    return enumerate(node) if isinstance(node, list) else ()


def nodes(
    tree: Json, path: JsonPath = (), *, into_text: bool = False
) -> Iterator[tuple[JsonPath, Json]]:
    """Yield every value with its path, each before what it holds.

    With `into_text`, a text that holds JSON counts as that JSON.
    """
    stack = [(path, tree)]
    while stack:
        here, node = stack.pop()
        if into_text and isinstance(node, str):
            node = jsontree.container(node) or node
        yield here, node
        if isinstance(node, dict | list):
            stack += reversed([((*here, key), child) for key, child in children(node)])


def leaves(
    tree: Json, path: JsonPath = (), *, into_text: bool = False
) -> Iterator[tuple[JsonPath, Json]]:
    """Yield the values that hold no other. An empty object or array is one."""
    for here, node in nodes(tree, path, into_text=into_text):
        if not (node and isinstance(node, dict | list)):
            yield here, node


def texts(tree: Json, path: JsonPath = ()) -> Iterator[tuple[JsonPath, str]]:
    return ((here, node) for here, node in nodes(tree, path) if isinstance(node, str))


def rebuilt(tree: Json, change: Callable[[JsonPath, Json], Json], path: JsonPath = ()) -> Json:
    """Return a copy in which `change` has replaced every value, each after what it holds."""
    if isinstance(tree, dict):
        tree = {key: rebuilt(child, change, (*path, key)) for key, child in tree.items()}
    elif isinstance(tree, list):
        tree = [rebuilt(item, change, (*path, n)) for n, item in enumerate(tree)]
    return change(path, tree)


def with_texts(tree: Json, change: Callable[[JsonPath, str], Json]) -> Json:
    """Return a copy in which `change` has replaced every text. Keys stay as they are."""
    return rebuilt(tree, lambda path, node: change(path, node) if isinstance(node, str) else node)


def with_value(tree: Json, path: JsonPath, value: Json) -> Json:
    """Return a copy with another value at the path. A path that leads nowhere changes nothing."""
    if not path:
        return value
    key = path[0]
    if isinstance(tree, dict) and isinstance(key, str):
        return tree | {key: with_value(tree.get(key), path[1:], value)}
    if isinstance(tree, list) and isinstance(key, int) and key < len(tree):
        return [*tree[:key], with_value(tree[key], path[1:], value), *tree[key + 1 :]]
    return tree
