"""Make a plug-in visible the way an installed package is: a module and its entry points."""


def add_construction(monkeypatch, folder, name, source):
    add_plugin(monkeypatch, folder, "constructions", name, source)


def add_plugin(monkeypatch, folder, group, name, source):
    """The source defines `plugin`. It is found under `name` until the test ends."""
    module = f"plugin_{folder.name}_{name}".replace("-", "_")
    site = folder / f"site-{name}"
    metadata = site / f"{module}-1.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Name: {module}\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(f"[relucert.{group}]\n{name} = {module}:plugin\n")
    (site / f"{module}.py").write_text(source)
    monkeypatch.syspath_prepend(site)
