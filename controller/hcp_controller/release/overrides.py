"""`--registry-overrides`: where the management cluster pulls from instead.

The mapping cannot be reversed, since two sources may share a mirror. Callers therefore keep the
canonical reference and apply the overrides last.
"""

from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True, slots=True)
class Overrides:
    pairs: tuple[tuple[str, str], ...] = ()  # longest source first

    @classmethod
    def parse(cls, text: str) -> Self:
        mirrors: dict[str, str] = {}
        for number, entry in enumerate(text.split(","), 1):
            if entry.strip() in ("", "="):  # stock spells "none" as a lone equals sign
                continue
            source, _, mirror = (part.strip().rstrip("/") for part in entry.partition("="))
            if not source or not mirror or "=" in mirror or "://" in entry:
                raise ValueError(f"entry {number} is not source=mirror, both without a scheme")
            if mirrors.setdefault(source, mirror) != mirror:
                raise ValueError(f"entry {number} gives its source a second mirror")
        return cls(tuple(sorted(mirrors.items(), key=lambda pair: -len(pair[0]))))

    def __str__(self) -> str:
        return ",".join(map("=".join, self.pairs))

    def apply(self, image: str) -> str:
        """The longest source that ends at a boundary wins, once."""
        for source, mirror in self.pairs:
            # After a bare host a colon starts a port, which makes it another registry.
            boundaries = ("", "/", "@", ":") if "/" in source else ("", "/", "@")
            rest = image[len(source) :]
            if image.startswith(source) and rest[:1] in boundaries:
                return mirror + rest
        return image
