"""Getting data out of a store: choosing the format, and the writer for it."""

from pathlib import Path
from typing import Any

from featstore.errors import UsageError
from featstore.exchange import for_wndchrm, standalone, tabular
from featstore.exchange.batches import Selection, select
from featstore.exchange.targets import new_file, new_folder
from featstore.images.recipe import recipes
from featstore.store.database import Database

FORMATS = ("parquet", "csv", "duckdb", "fit", "sig")


def export(
    db: Database,
    output: str | Path,
    *,
    where: str | None = None,
    format: str | None = None,
    long: bool = False,
    by: str | None = None,
    images: bool = False,
    noise_snr: Any = None,
    smoothing: Any = None,
    seed: int = 0,
    overwrite: bool = False,
) -> int:
    """Write one version of a store's rows to a file or folder, in bounded memory.

    Parameters
    ----------
    output : path
        It appears only when it is complete.
    where : str, optional
        A SQL predicate on `images`.
    format : {"parquet", "csv", "duckdb", "fit", "sig"}, optional
        By default, the ending of `output`. With "sig" and any other ending, `output` is a folder.
    long : bool
        Parquet and CSV: a row per image and feature, in place of a column per feature.
    by : str, optional
        .fit and .sig: the column that holds the classes. By default `label`, or `model` if that is empty.
    images : bool
        Write the pixels in place of the features: a folder of TIFF files with a manifest.
    noise_snr, smoothing, seed
        With `images`: noise and smoothing to add, as in `ingest`.
    overwrite : bool
        Replace a file that is not an earlier export.

    Returns
    -------
    int
        The number of rows or images written.
    """
    output = Path(output).expanduser()
    kind = "images" if images else (format or output.suffix.removeprefix(".")).lower()
    _check_options(kind, images, format, long, by, noise_snr is not None or smoothing is not None)
    grid = recipes(scale="none", noise_snr=noise_snr, smoothing=smoothing, seed=seed)
    with db.snapshot() as snapshot:
        rows = select(snapshot, where)
        if images:
            from featstore.exchange.pictures import write_pictures

            with new_folder(output) as folder:
                return write_pictures(rows, folder, grid)
        _write_features(rows, output, kind, long, by, overwrite)
        return len(rows)


def _check_options(
    kind: str, images: bool, format: str | None, long: bool, by: str | None, noisy: bool
) -> None:
    if not images and kind not in FORMATS:
        endings = ", ".join("." + name for name in FORMATS)
        raise UsageError(
            f"Give an output that ends in {endings}, or name one with --format, or use --images."
        )
    if images and format:
        raise UsageError("--images writes TIFF files, so it takes no --format.")
    if long and kind not in ("parquet", "csv"):
        raise UsageError("--long goes with Parquet and CSV only.")
    if by and kind not in ("fit", "sig"):
        raise UsageError("--by names the classes of .fit and .sig files; other formats keep every column.")
    if noisy and not images:
        raise UsageError("--noise-snr and --smoothing go with --images; to choose rows, use --where.")


def _write_features(
    rows: Selection, output: Path, kind: str, long: bool, by: str | None, overwrite: bool
) -> None:
    if kind == "parquet":
        with new_file(output, overwrite, tabular.is_parquet_export) as path:
            tabular.write_parquet(rows, path, long)
    elif kind == "csv":
        with new_file(output, overwrite, tabular.is_csv_export) as path:
            tabular.write_csv(rows, path, long)
    elif kind == "duckdb":
        with new_file(output, overwrite, standalone.is_duckdb_export) as path:
            standalone.write_duckdb(rows, path)
    elif kind == "fit":
        with new_file(output, overwrite) as path:
            for_wndchrm.write_fit(rows, path, by)
    elif output.suffix.lower() == ".sig":
        with new_file(output, overwrite) as path:
            for_wndchrm.write_sig(rows, path)
    else:
        with new_folder(output) as folder:
            for_wndchrm.write_sigs(rows, folder, by)
