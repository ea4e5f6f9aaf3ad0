"""Checks the files that a command is to write, before it reads any row."""

from argparse import Namespace

from fastmetrics._cli import figures
from fastmetrics._cli.saved import is_saved, saved_files
from fastmetrics._inputs.optional import need
from fastmetrics._locations.remote import RemotePath
from fastmetrics._locations.urls import Location, as_location, locate, matches_of


def check(options: Namespace) -> None:
    """Refuse a target that cannot be written, or would overwrite an input or another target."""
    if options.plot:
        figures.check_target(options.plot)
    if options.html:
        need("matplotlib", "--html")
    named = {
        f"--{k}": path for k in ("save", "plot", "html", "junit") if (path := vars(options)[k])
    }
    if not named:
        return
    given = [*options.paths, *(options.history or ()), *filter(None, [options.config])]
    data = [locate(path) for path in given if not is_saved(path)]
    sources = {match.resolve() for path in data for match in [as_location(path), *matches_of(path)]}
    saved = saved_files([*filter(is_saved, options.paths), *(options.since or ())])
    flags: dict[Location, str] = {}
    for flag, path in named.items():
        target = as_location(locate(path))
        if (other := flags.setdefault(real := target.resolve(), flag)) != flag:
            raise ValueError(f"{other} and {flag} both name {target}")
        holds_saved = flag != "--save" and any(
            as_location(file).resolve() == real for file in saved
        )
        if holds_saved or not sources.isdisjoint([real, *real.parents]):
            raise ValueError(f"cannot write {target}: it is one of the inputs, or in their folder")
        if isinstance(target, RemotePath):
            target.check_writable()
        elif not target.parent.is_dir():
            raise ValueError(f"cannot write {target}: there is no folder {target.parent}")
