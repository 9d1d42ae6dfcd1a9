"""The keys that users give with their images: named for the store, checked, and their haloes noted."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from featstore.errors import FeatstoreError, UsageError
from featstore.progress import say
from featstore.store.database import Database
from featstore.store.keys import USER_PREFIX, Keys, apply_keys, as_text, column_name, parse_value
from featstore.store.schema import IMAGE_COLUMNS, REPLACED_BY, TABLES, Columns

if TYPE_CHECKING:
    import polars as pl

HALO_KEY = REPLACED_BY["haloes"]
HALO_PROPERTIES = [name for name in TABLES["haloes"] if name not in HALO_KEY]


def common_keys(values: Mapping[str, object] | None) -> dict[str, str | None]:
    """The argument `set` as keys. Empty text is no value."""
    if not isinstance(values, Mapping | None):
        raise UsageError(f"`set` takes a dict, such as {{'split': 'test'}}, not {values!r}.")
    return {name: as_text(value) or None for name, value in (values or {}).items()}


def store_keys(given: Sequence[Keys], places: Sequence[object], taken: Collection[str]) -> list[Keys]:
    """Each image's keys under the store's column names, checked before any work is done.

    `places` name the images in messages, and `taken` are the columns that featstore fills itself.
    """
    names = {name: column_name(name, taken) for keys in given for name in keys}
    for name, column in names.items():
        if column == USER_PREFIX + name.strip().lower():
            say(f"featstore fills `{name}` itself, so yours is kept as `{column}`.")
    renamed: list[Keys] = []
    for keys, place in zip(given, places, strict=True):
        renamed.append({names[name]: text for name, text in keys.items()})
        try:
            if len(renamed[-1]) < len(keys):
                raise FeatstoreError(f"two of the keys {', '.join(keys)} name the same column; rename one.")
            apply_keys({"extra": {}}, renamed[-1])
        except FeatstoreError as error:
            raise FeatstoreError(f"{place}: {error}") from None
    return renamed


def frame_keys(
    frame: "pl.DataFrame", taken: Collection[str], places: Sequence[str] = ()
) -> tuple[list[Keys], Columns]:
    """The rows of a frame as keys, and the types that its own columns keep in the views."""
    import polars as pl

    types: Columns = {}
    for name, kind in frame.schema.items():
        if kind.is_nested() or kind in (pl.Binary, pl.Object):
            raise FeatstoreError(f"The key `{name}` is of type {kind}; keys are numbers, text or booleans.")
        if column_name(name, taken) not in IMAGE_COLUMNS and kind != pl.Null:
            whole = (
                kind.is_integer()
                and frame[name].cast(pl.Int64, strict=False).null_count() == frame[name].null_count()
            )
            real = kind.is_float() or kind.is_decimal()
            types[column_name(name, taken)] = (
                "BIGINT" if whole else "DOUBLE" if real else "BOOLEAN" if kind == pl.Boolean else "VARCHAR"
            )
    # Through text, so that a float32 redshift of 0.1 is 0.1.
    frame = frame.with_columns(pl.col(pl.Float32).cast(pl.String))
    rows = [{name: as_text(value) for name, value in row.items()} for row in frame.iter_rows(named=True)]
    return store_keys(rows, places or [f"Row {at} of the keys" for at in range(len(rows))], taken), types


def haloes_of(given: Sequence[Keys]) -> list[dict[str, object]]:
    """The rows of `haloes` that images' keys describe, through columns such as `mass` and `counterpart`."""
    types = TABLES["haloes"]
    haloes: dict[tuple, dict[str, object]] = {}
    for keys in given:
        if keys.get("halo") is None or (keys.get("mass") is None and keys.get("counterpart") is None):
            continue
        key = {name: parse_value(name, keys.get(name), types[name]) for name in HALO_KEY}
        halo = haloes.setdefault(tuple(key.values()), dict(key))
        for name in HALO_PROPERTIES:
            value = parse_value(name, keys.get(name), types[name])
            if value is not None and halo.setdefault(name, value) != value:
                raise FeatstoreError(
                    f"The halo with {_described(key)} has two values of `{name}`, {halo[name]} and {value}; "
                    "give different haloes different keys."
                )
    return list(haloes.values())


def note_haloes(db: Database, haloes: list[dict[str, object]]) -> None:
    """Add haloes to the store. What it knows of them and they do not say stays."""
    if not haloes:
        return
    import polars as pl
    import pyarrow as pa

    from featstore.store.schema import arrow_schema

    new = pl.DataFrame(pa.Table.from_pylist(haloes, arrow_schema(TABLES["haloes"])))
    with db.folder.locked(), db.snapshot() as snapshot:
        stored = snapshot.sql("select * from haloes")
        merged = new.join(stored, HALO_KEY, "left", nulls_equal=True, suffix="_stored").select(
            *HALO_KEY, *(pl.coalesce(name, f"{name}_stored") for name in HALO_PROPERTIES)
        )
        changed = merged.join(stored, merged.columns, "anti", nulls_equal=True)
        if len(changed):
            db.put("haloes", changed)


def _described(key: Mapping[str, object]) -> str:
    return ", ".join(f"{name} {value}" for name, value in key.items() if value is not None)
