"""`lmmcheck backends`, and the option that chooses R."""

from typing import Annotated

from cyclopts import Parameter

from lmmcheck.cli.output import JsonOption, print_result

RscriptOption = Annotated[
    list[str] | None,
    Parameter(
        help="The Rscript to use: PATH for all of R's packages, or mmrm=PATH for one. Repeatable.",
        json_list=False,
    ),
]


def handle_backends_command(*, rscript: RscriptOption = None, json: JsonOption = False) -> int:
    """List the installed backends with their versions, and how to get the others."""
    from lmmcheck.api import list_backends

    return print_result(list_backends(rscript=parse_rscript_options(rscript)), json=json)


def parse_rscript_options(options: list[str] | None) -> dict[str, str]:
    """Map each R backend to its Rscript. NAME=PATH takes precedence over a bare PATH."""
    from lmmcheck.api import list_r_backend_names

    backend_names = list_r_backend_names()
    default_paths, specific_paths = {}, {}
    for option in options or ():
        name, separator, path = option.partition("=")
        if separator and name in backend_names:
            specific_paths[name] = path
        else:
            default_paths = dict.fromkeys(backend_names, option)
    return default_paths | specific_paths
