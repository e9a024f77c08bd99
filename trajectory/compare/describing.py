"""Puts suspects and p-values into words."""

from .ranking import Suspect
from .traits import spelled

_VERBS = {"is": "=", "at_least": "≥", "at_most": "≤", "contains": "holds"}


def describe(suspect: Suspect) -> str:
    trait = suspect.trait
    value = spelled(suspect.words) if suspect.words else trait.value
    match trait.kind, trait.relation:
        case "tool", "is":
            text = f"{trait.owner} is called"
        case "tool", _:
            text = f"{trait.owner} is called {value} times or more"
        case "order", _:
            text = f"{trait.owner} before {trait.parsed_value}"
        case "model", _:
            text = f"{trait.parsed_value} is used"
        case "retry", "given":
            text = f"{trait.owner} is tried again"
        case "retry", _:
            text = f"{trait.owner} is tried again ({trait.parsed_value})"
        case "error", _:
            text = f"{trait.owner} ends with: {trait.parsed_value}"
        case _, "given":
            text = f"{trait.subject} is there"
        case _:
            text = f"{trait.subject} {_VERBS[trait.relation]} {value}"
    return f"never: {text}" if suspect.absent else text


def p_value(p: float) -> str:
    return "<0.0001" if p < 0.0001 else f"{p:.2g}"
