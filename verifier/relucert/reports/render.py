"""Fill the page templates. Every value is escaped, and control characters are spelled out."""

import shlex
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from relucert.reports import findings, text

if TYPE_CHECKING:
    from jinja2 import Environment

NAME_LENGTH = 120


def shown_name(name: str) -> str:
    return text.printable(name, NAME_LENGTH)


def shell_command(words: Sequence[str]) -> str:
    """A line for bash or zsh that gives back exactly these words."""
    return " ".join(map(_shell_word, words))


def _shell_word(word: str) -> str:
    if text.printable(word) == word:
        return shlex.quote(word)
    octets = word.encode(errors="surrogateescape")
    return "$'" + "".join(chr(b) if bytes([b]).isalnum() else f"\\x{b:02x}" for b in octets) + "'"


def _finalize(value: object) -> object:
    # Markup, a subclass of str, is the templates' own output.
    return text.printable(value) if type(value) is str else value


@cache
def _environment() -> "Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("relucert.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_finalize,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals["findings"] = findings
    environment.filters.update(
        short=text.short,
        counted=text.counted,
        duration=text.duration,
        name=shown_name,
        shell=shell_command,
    )
    return environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)
