"""The text of WND-CHARM's .fit files (a data set) and .sig files (one vector), version 4.2."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featstore.errors import FeatstoreError
from featstore.features.catalogue import FEATURE_NAMES, MAXIMAL_CORRELATION, N_FEATURES
from featstore.store.row import as_stored

VERSION = "4.2"
MAX_CLASSES = 1023  # this limit and the next two are those of wndchrm's buffers
MAX_LABEL_BYTES = 49
MAX_PATH_BYTES = 511
OTHER_SETS = {"4.1": "the short set", "4.3": "the short colour set", "4.4": "the long colour set"}
PARSED_ROWS = 256  # at a time
# The formats have no field for a vector's maker. So featstore writes this value of its own vectors with a
# plus sign, which changes no number and which wndchrm never writes.
MARKED = MAXIMAL_CORRELATION[0]

_FIRST_LINE = re.compile(r"([-+]?\d[\d.e+-]*)(?:\s+(\d+\.\d+))?", re.ASCII)
_POSITIONS = {name: feature for feature, name in enumerate(FEATURE_NAMES)}

Lines = Iterator[tuple[int, str]]


class Vectors(NamedTuple):
    """The rows of a file. A label is None where the class is unknown; a path may be empty."""

    rows: list[np.ndarray]  # float32
    labels: list[str | None]
    paths: list[str]
    ours: list[bool]  # computed by featstore


def read_vectors(path: Path) -> Vectors:
    """Read a .fit or .sig file of the long set, whole or not at all."""
    try:
        with path.open(encoding="utf-8-sig", errors="backslashreplace") as file:
            first = file.readline(100)
            if not first:
                raise FeatstoreError("The file is empty: wndchrm is still computing it, or has died.")
            head = _FIRST_LINE.fullmatch(first.strip())
            if head is None:
                kind = (
                    "a FITS image, which goes to `ingest`" if first.startswith("SIMPLE") else "something else"
                )
                raise FeatstoreError(f"This is not a WND-CHARM .fit or .sig file, but {kind}.")
            _check_version(head[2] or "1.0")
            lines = enumerate(file, 2)
            return _read_sig(lines) if path.suffix.lower() == ".sig" else _read_fit(head[1], lines)
    except OSError as error:
        raise FeatstoreError(f"The file cannot be opened: {error.strerror}.") from None


def _check_version(version: str) -> None:
    if version != VERSION:
        held = OTHER_SETS.get(version, "another set" if version.startswith("4.") else "outdated features")
        raise FeatstoreError(
            f"The file holds {held} (version {version}), not the long set ({VERSION}): "
            "ingest the images, or run `wndchrm train -l`."
        )


def _read_sig(lines: Lines) -> Vectors:
    _, image = _next(lines, "the image's path")
    rows = [(number, line.split(maxsplit=1)) for number, line in lines if line.strip()]
    if len(rows) != N_FEATURES:
        raise FeatstoreError(
            f"The file has {len(rows)} features, not {N_FEATURES}: it is cut short or edited."
        )
    if len(rows[0][1]) > len(rows[-1][1]):
        raise FeatstoreError("The file is cut short in its last line.")
    _check_names([(number, words[1].strip() if words[1:] else "") for number, words in rows])
    values = _numbers(pa.array([words[0] for _, words in rows]), [number for number, _ in rows], 1)
    return Vectors([as_stored(values)], [None], [image], [rows[MARKED][1][0].startswith("+")])


def _read_fit(classes: str, lines: Lines) -> Vectors:
    n_classes = _count((1, classes), "the number of classes")
    n_features = _count(_next(lines, "the number of features"), "the number of features")
    if n_features != N_FEATURES:
        raise FeatstoreError(f"The file has {n_features} features, but the long set has {N_FEATURES}.")
    n_rows = _count(_next(lines, "the number of rows"), "the number of rows")
    _check_names([_next(lines, "the names of the features") for _ in range(N_FEATURES)])
    labels = [_next(lines, "the labels")[1] or None for _ in range(n_classes + 1)]
    if labels[0] is not None:
        raise FeatstoreError(f"Line {N_FEATURES + 4} should be empty: it is the label of the unknown class.")
    vectors = Vectors([], [], [], [])
    rows = _rows(lines)
    while block := list(islice(rows, PARSED_ROWS)):
        numbers, texts, paths = zip(*block, strict=True)
        values, ours = _row_values(texts, numbers)
        vectors.rows.extend(as_stored(values[:, :-1]))
        vectors.labels.extend(
            _label(index, labels, at) for index, at in zip(values[:, -1], numbers, strict=True)
        )
        vectors.paths.extend(paths)
        vectors.ours.extend(ours)
    if len(vectors.rows) != n_rows:
        raise FeatstoreError(f"Line 3 announces {n_rows} rows, but there are {len(vectors.rows)}.")
    if labels == [None, None] and set(vectors.labels) == {"0"}:  # not continuous after all: unlabelled
        return vectors._replace(labels=[None] * n_rows)
    return vectors


def _rows(lines: Lines) -> Iterator[tuple[int, str, str]]:
    """The line number, values and path of each row."""
    for number, line in lines:
        if line.strip():
            _, path = _next(lines, f"the path that belongs to line {number}")
            if path.count(" ") >= N_FEATURES:
                raise FeatstoreError(f"Line {number + 1} should be the path of an image, or empty.")
            yield number, line.strip(), path


def _next(lines: Lines, expected: str) -> tuple[int, str]:
    for number, line in lines:
        return number, line.strip()
    raise FeatstoreError(f"The file is cut short: it ends before {expected}.")


def _count(line: tuple[int, str], meaning: str) -> int:
    if not re.fullmatch("[0-9]{1,12}", line[1]):
        raise FeatstoreError(f"Line {line[0]} should be {meaning}, not {line[1][:40]!r}.")
    return int(line[1])


def _check_names(names: Sequence[tuple[int, str]]) -> None:
    """Features go by position and need no names, but one of our names in another's place is a fault."""
    for feature, (number, name) in enumerate(names):
        if _POSITIONS.get(name, feature) != feature:
            raise FeatstoreError(f"Line {number} should be {FEATURE_NAMES[feature]}, not {name}.")


def _row_values(texts: Sequence[str], numbers: Sequence[int]) -> tuple[np.ndarray, list[bool]]:
    """The numbers on some lines, and whether each line has featstore's mark."""
    words = pc.ascii_split_whitespace(pa.array(texts, pa.large_string()))
    for count, number in zip(pc.list_value_length(words).to_pylist(), numbers, strict=True):
        if count != N_FEATURES + 1:
            raise FeatstoreError(f"Line {number} has {count} numbers, not {N_FEATURES} and a class.")
    ours = pc.starts_with(pc.list_element(words, MARKED), "+").to_pylist()
    return _numbers(words.flatten(), numbers, N_FEATURES + 1).reshape(len(texts), -1), ours


def _numbers(words: pa.Array, lines: Sequence[int], per_line: int) -> np.ndarray:
    try:
        return words.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        low, high = 0, len(words)
        while high - low > 1:  # bisect, since Arrow does not say where it failed
            middle = (low + high) // 2
            try:
                words[low:middle].cast(pa.float64())
                low = middle
            except pa.ArrowInvalid:
                high = middle
        word = words[low].as_py()[:40]
        raise FeatstoreError(f"Line {lines[low // per_line]} has {word!r} where a number belongs.") from None


def _label(index: float, labels: Sequence[str | None], line: int) -> str | None:
    if labels == [None, None]:  # continuous mode, with a value in place of the class
        return np.format_float_positional(index, trim="-")
    if not (0 <= index < len(labels) and index % 1 == 0):
        raise FeatstoreError(
            f"Line {line} ends in class {index:g}, but the classes are 0 to {len(labels) - 1}."
        )
    return labels[int(index)]


def fit_header(labels: Sequence[str], n_rows: int) -> str:
    """The lines before the rows. `labels` are in byte order; with none, all classes are unknown."""
    if len(labels) > MAX_CLASSES:
        raise FeatstoreError(
            f"A .fit file holds {MAX_CLASSES} classes, not {len(labels)}: choose another --by."
        )
    for label in labels:
        if not _fits_a_line(label, MAX_LABEL_BYTES) or not label:
            raise FeatstoreError(
                f"A .fit file cannot hold the label {label!r}: it must be one line of at most "
                f"{MAX_LABEL_BYTES} bytes, without spaces at its ends. Change it with `annotate`."
            )
    labels = labels or [""]
    lines = chain([f"{len(labels)}\t{VERSION}", str(N_FEATURES), str(n_rows)], FEATURE_NAMES, [""], labels)
    return "".join(line + "\n" for line in lines)


def fit_rows(matrix: np.ndarray, classes: Sequence[int], paths: Sequence[str], ours: bool) -> Iterator[bytes]:
    """The two lines of each row."""
    for start in range(0, len(matrix), PARSED_ROWS):
        part = slice(start, start + PARSED_ROWS)
        words = _digits(matrix[part], ours)
        lines = pc.binary_join(pa.ListArray.from_arrays(range(0, len(words) + 1, N_FEATURES), words), " ")
        for values, index, path in zip(lines, classes[part], paths[part], strict=True):
            yield b"%b %d\n%b\n" % (values.as_buffer(), index, _path_line(path).encode())


def sig_text(vector: np.ndarray, path: str, ours: bool) -> str:
    """A whole .sig file. Its class is unknown: wndchrm takes that from the folder."""
    lines = map("{}\t{}\n".format, _digits(vector, ours).to_pylist(), FEATURE_NAMES)
    return f"0\t{VERSION}\n{_path_line(path)}\n{''.join(lines)}"


def _digits(values: np.ndarray, ours: bool) -> pa.Array:
    """The fewest digits that give each float32 back; at most nine, which wndchrm's lines have room for."""
    words = pa.array(values.ravel()).cast(pa.string())
    if not ours:
        return words
    marked = np.zeros(values.shape, bool)
    marked[..., MARKED] = True
    mask = pa.array(marked.ravel())
    return pc.replace_with_mask(
        words, mask, pc.replace_substring_regex(words.filter(mask), "^([^-])", r"+\1")
    )


def _fits_a_line(text: str, limit: int) -> bool:
    return len(text.encode()) <= limit and text == text.strip() and not re.search("[\r\n]", text)


def _path_line(path: str) -> str:
    """A path on one line that wndchrm can read. Of a long one, the end is kept."""
    return re.sub("[\r\n]", " ", path).encode()[1 - MAX_PATH_BYTES :].decode(errors="ignore")
