"""Text to nested lists."""

import re
from dataclasses import dataclass

from relucert.model.deadline import watched
from relucert.model.errors import InputError

MAX_NESTING = 100

_TOKEN = re.compile(r'[()\n]|;.*|\[[^\]()\n]*\]|"[^"\n]*"|[^\s();\["]+|\S')


@dataclass(frozen=True, slots=True)
class Group:
    """A parenthesised list, and the line on which it opens."""

    line: int
    items: list["Group | str"]

    @property
    def head(self) -> str:
        first = self.items[0] if self.items else None
        return first.lower() if isinstance(first, str) else ""

    @property
    def arguments(self) -> list["Group | str"]:
        return self.items[1:]

    def error(self, cause: object) -> InputError:
        return InputError(f"line {self.line}: {cause}")


def shown(word: str) -> str:
    return repr(word[:40])


def parse(text: str) -> list[Group]:
    """The top-level commands. Brackets join the word before them, so `X [0, 1]` is `X[0, 1]`."""
    commands: list[Group] = []
    open_groups: list[Group] = []
    line = 1
    for match in watched(_TOKEN.finditer(text)):
        token = match[0]
        if token == "\n":
            line += 1
        elif token == "(":
            if len(open_groups) == MAX_NESTING:
                raise InputError(
                    f"line {line}: parentheses nest deeper than the limit of {MAX_NESTING}; "
                    "give `and`, `or` and `+` all their operands at once"
                )
            group = Group(line, [])
            (open_groups[-1].items if open_groups else commands).append(group)
            open_groups.append(group)
        elif token[0] == ";":
            continue
        elif not open_groups:
            raise InputError(
                f"line {line}: {shown(token)} stands outside any command; "
                "check the parentheses, or start a comment with ';'"
            )
        elif token == ")":
            open_groups.pop()
        else:
            _add_word(open_groups[-1].items, token)
    if open_groups:
        raise open_groups[0].error("this '(' is never closed; is the file cut short?")
    return commands


def _add_word(items: list[Group | str], word: str) -> None:
    previous = items[-1] if items else None
    if word[0] == "[" and isinstance(previous, str) and "[" not in previous:
        items[-1] = previous + word
    else:
        items.append(word)
