"""What the public functions add to a task: the options of its table, and its report."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from relucert.formats.data.loading import DATA_OPTIONS, load_data
from relucert.model.results import Run
from relucert.runner.folder import locked
from relucert.tasks import certify as certifying

P = ParamSpec("P")
T = TypeVar("T")


def with_data_options(task: Callable[..., T]) -> Callable[..., T]:
    """A task whose first parameter is `data` also takes the options of `load_data`."""

    @wraps(task)
    def loading(data: Any, *arguments: Any, **options: Any) -> T:
        chosen = {name: options.pop(name) for name in DATA_OPTIONS if name in options}
        return task(load_data(data, **chosen) if chosen else data, *arguments, **options)

    return loading


def reporting(task: Callable[P, T], report: Callable[[T, Path], None]) -> Callable[P, T]:
    """The task, and then its report if it was given `out` and made that folder."""

    @wraps(task)
    def reported(*arguments: P.args, **options: P.kwargs) -> T:
        result = task(*arguments, **options)
        out = cast(str | Path | None, options.get("out"))
        if out is not None and any((folder := Path(out)).glob("*")):
            with locked(folder):
                report(result, folder)
        return result

    return reported


def report_run(run: Run | None, folder: Path) -> None:
    # The pages load Jinja and the charts, which most calls do not need.
    from relucert.reports.files import write_reports

    if run is not None:
        write_reports(run, folder)


certify = reporting(certifying.certify, report_run)
