"""What a user may say about the columns of a fleet's table."""

from dataclasses import dataclass, fields

from ..files.format import Format, Options, given_options, split_list


@dataclass(frozen=True)
class Roles:
    """What the columns of a fleet's table mean."""

    unit: str | None = None
    time: str | None = None
    failed: str | None = None
    rul: str | None = None
    settings: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    all_failed: bool = False
    restarts: bool = False


def split_options(options: Options) -> tuple[Format, Roles]:
    """Sort keyword arguments into those for the file and those for its columns."""
    given = given_options(options)
    roles = {field.name: given.pop(field.name) for field in fields(Roles) if field.name in given}
    roles |= {key: split_list(roles[key]) for key in roles.keys() & {"settings", "ignore", "keep"}}
    roles |= {key: str(roles[key]) for key in roles.keys() & {"unit", "time", "failed", "rul"}}
    return Format.of(given), Roles(**roles)
