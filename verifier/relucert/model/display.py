"""How values show at a prompt and in a notebook: briefly, however large they are."""

import html
import re
import reprlib
from collections.abc import Mapping
from dataclasses import fields
from enum import Enum
from typing import TYPE_CHECKING, Any

from gmpy2 import mpq

from relucert.model.rationals import nearest_float, readable

if TYPE_CHECKING:
    from pandas import DataFrame

_FIELD_LENGTH = 80
_LENGTH = 300


class _Abbreviation(reprlib.Repr):
    def repr_instance(self, value: object, level: int) -> str:
        if isinstance(value, Brief) and level < self.maxlevel:
            return f"{type(value).__name__}(…)"
        if isinstance(value, Enum):
            return repr(value.value)
        return _cut(readable(value) if isinstance(value, mpq) else repr(value), _FIELD_LENGTH)

    def repr_float(self, value: float, level: int) -> str:
        return f"{value:.3g}"


def _cut(text: str, length: int) -> str:
    line = " ".join(part.strip() for part in text.splitlines())
    return line if len(line) <= length else f"{line[: length // 2]}…{line[2 - length // 2 :]}"


def _brief(value: object) -> str:
    return _cut(_Abbreviation().repr(value), _FIELD_LENGTH)


class Brief:
    """A base for dataclasses. The `repr` shows `_facts`, abbreviated."""

    def __init_subclass__(cls) -> None:
        # A dataclass would replace an inherited __repr__, but keeps one of its own.
        cls.__repr__ = Brief.__repr__  # type: ignore[method-assign]

    def _facts(self) -> Mapping[str, object]:
        return _fields(self)

    def __repr__(self) -> str:
        facts = (f"{k}={_brief(v)}" for k, v in self._facts().items() if v is not None)
        return f"{type(self).__name__}({_cut(', '.join(facts), _LENGTH)})"


class Result(Brief):
    """What an operation found."""

    def _records(self) -> list[Mapping[str, object]]:
        return [self._facts()]

    def _facts(self) -> Mapping[str, object]:
        verdict = {"verdict": self.verdict} if hasattr(self, "verdict") else {}
        return verdict | _fields(self)

    def to_frame(self, *, exact: bool = False) -> "DataFrame":
        """A pandas table, with a row for each sample or case, or else with one row.

        Rationals become the nearest floats, unless `exact` keeps them. Points stay exact.
        """
        import pandas

        def cell(value: object) -> object:
            if isinstance(value, mpq) and not exact:
                return nearest_float(value)
            return value.value if isinstance(value, Enum) else value

        return pandas.DataFrame([{k: cell(v) for k, v in r.items()} for r in self._records()])

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th>{name.replace('_', ' ')}</th><td>{_html(value)}</td></tr>"
            for name, value in self._facts().items()
            if value is not None
        )
        # The classes keep a notebook from reading a user's $…$ as mathematics.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<caption>relucert {type(self).__name__}</caption>{rows}</table>"
        )


def _html(value: object) -> str:
    is_plain = isinstance(value, str) and not re.search(r"[\x00-\x1f\ud800-\udfff]", value)
    return html.escape(_cut(str(value), _FIELD_LENGTH) if is_plain else _brief(value))


def _fields(value: Any) -> dict[str, object]:
    return {field.name: getattr(value, field.name) for field in fields(value)}
