import re
from pathlib import Path

import relucert


def test_every_public_name_loads_and_is_documented():
    manual = (Path(__file__).parents[1] / "docs" / "python.md").read_text(encoding="utf-8")
    assert set(relucert.__all__) <= set(re.findall(r"`(\w+)", manual))
    assert all(hasattr(relucert, name) for name in relucert.__all__)
    assert not hasattr(relucert, "no_such_name")
    assert set(relucert.__all__) == {name for name in dir(relucert) if not name.startswith("__")}
