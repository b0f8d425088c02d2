"""Spells out the characters that would act on a terminal, or hide or reorder the text around them."""

import json
import re
import unicodedata
from collections.abc import Callable

# Controls, invisible formatting such as a change of direction, halves of surrogate pairs, and line breaks.
_UNSAFE = ("Cc", "Cf", "Cs", "Zl", "Zp")
_SUSPECT = re.compile(r"[^\n\t -~]")


def visible(text: str) -> str:
    """ESC becomes `\\x1b`. Newlines and tabs stay."""
    return _spelt_out(text, lambda character: character.encode("unicode_escape").decode())


def visible_line(text: str) -> str:
    return visible(text).replace("\n", r"\n").replace("\t", r"\t")


def visible_json(document: str) -> str:
    """The same data. JSON itself requires an escape only for the characters below the space."""
    return _spelt_out(document, lambda character: json.dumps(character)[1:-1])


def _spelt_out(text: str, spell: Callable[[str], str]) -> str:
    return _SUSPECT.sub(lambda m: spell(m[0]) if unicodedata.category(m[0]) in _UNSAFE else m[0], text)
