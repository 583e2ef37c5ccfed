"""`relucert plugins`."""

import argparse
from dataclasses import asdict

from relucert.cli import options, status
from relucert.plugins import BACKEND, CONSTRUCTION, ENCODING, Plugin, installed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    plugins = installed()
    if arguments.json:
        options.print_json({"plugins": [asdict(plugin) for plugin in plugins]})
        return status.OK
    width = max((len(plugin.name) for plugin in plugins), default=0)
    titles = {CONSTRUCTION: "Constructions", ENCODING: "Encodings", BACKEND: "Back ends"}
    for kind, title in titles.items():
        print(title)
        for plugin in plugins:
            if plugin.kind == kind:
                print(f"  {plugin.name:{width}}  {_description(plugin)}")
    return status.OK


def _description(plugin: Plugin) -> str:
    if plugin.error:
        return f"ERROR: {plugin.error}"
    if plugin.unavailable:
        return f"{plugin.summary} Unavailable: {plugin.unavailable}"
    return plugin.summary
