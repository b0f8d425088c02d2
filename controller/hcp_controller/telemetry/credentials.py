"""Finds certificates, tokens and Secret content in text. Like the patterns for hosts, these are linear."""

import re

REDACTED = "<redacted>"

SECRET_WORDS = r"token|password|passwd|authorization|cookie|credentials?|(?:api|private|access)[_-]?key"

# Where the end of the content cannot be told for sure, the rest of the line or text goes with it.
_MARKED = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"()-----BEGIN(?s:.*?)(?:-----END[ A-Z0-9]*+-*+|\Z)",
        r"()(?<![a-z0-9+/=])[a-z0-9+/=]++\s*+-----END[ A-Z0-9]*+-*+",
        # pydantic quotes what it refused, shortened so that no other pattern would know it.
        r"(input_value=|'input': |\"input\": ?).*+",
        r"(\b(?:data|string_?data|binary_?data|auths)\\?[\"']?[:=] ?)[{\n](?s:.*+)",
        r"((?:authorization|cookie)\\?[\"']?[:=] ?).*+",
        rf"((?:{SECRET_WORDS}|\bauth)\\?[\"']?[:=] *+)"
        r"(?:b?\"(?:\\.|[^\"\\])*+\"?|b?'(?:\\.|[^'\\])*+'?|\S++)",
        r"(\bbearer\s++)\S++",
        r"()(?<![\w-])(?-i:eyJ)[\w-]{8,}+(?:\.[\w-]++)*+",
        r"()sha256~[\w-]++",
        r"()[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    )
)

# Twenty characters hold 15 bytes, just under the shortest key in common use.
_LONG_RUN = re.compile(r"[A-Za-z0-9+/_-]{20,}+={0,2}")
_SEPARATOR = re.compile(r"[/_+-]")
_PLAIN_PIECE = re.compile(
    r"""[0-9a-f]{0,64}                  # a fingerprint
      | [a-z]{1,40} | [a-z0-9]{1,19}    # a word, or part of an object's name
      | [A-Z]{1,16} | \d\dT\d\d         # part of a constant, or of a timestamp
      | [a-z]{0,20}+(?:[A-Z]{1,5}+[a-z]{2,20}+|Is|In|To|Of|On|At){1,10}+(?:CAs?|IPs?|[A-Z]{3})?
    """,
    re.VERBOSE,
)


def hide_marked(text: str) -> str:
    """Remove what announces itself: by a header, a key, a prefix or a fixed shape."""
    for pattern in _MARKED:
        text = pattern.sub(_keep_marker, text)
    return text


def hide_encoded(text: str) -> str:
    """Remove long runs of base64 or hex that do not read as a path, a name or a fingerprint."""
    return _LONG_RUN.sub(_encoded, text)


def _keep_marker(match: re.Match[str]) -> str:
    return match[1] + REDACTED


def _encoded(match: re.Match[str]) -> str:
    pieces = _SEPARATOR.split(match[0].removesuffix("="))
    return match[0] if all(_PLAIN_PIECE.fullmatch(piece) for piece in pieces) else REDACTED
