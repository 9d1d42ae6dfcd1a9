"""What a store offers the study: its models, its fiducial run, and which other runs it has images for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, NamedTuple

import polars as pl

from featstore.analysis.grid import FRACTIONS, Grid
from featstore.analysis.pooling import COLUMNS, check_pooling, with_recipe_fields
from featstore.analysis.settings import Settings
from featstore.analysis.sides import Sides, both, enclosed
from featstore.errors import FeatstoreError, UsageError
from featstore.store.snapshot import Snapshot

# The choices of Merten, Llorens & Winther 2017 (arXiv:1704.05072).
PAPER_MODELS = ("lcdm", "f5", "f6", "symmA", "symmB", "dgp05", "dgp12", "dgp56", "lcdm85")
FIDUCIAL_MODELS = ("lcdm", "f5", "symmB", "dgp56")
SIGMA8_MODEL = "lcdm85"
SWAPS = (("dgp56", "dgp12"), ("lcdm", "lcdm85"))
VARIED = ("redshift", "smoothing", "noise_snr")


@dataclass(frozen=True)
class Options:
    """The choices of a study. Lists may be given as comma-separated text.

    Attributes
    ----------
    models
        The models of the fiducial run. Default: the paper's four if the store has them, else all.
    reference, sigma8
        The model whose redshifts are taken as classes, and its twin of another σ8. Default: lcdm, or
        else the first model; and lcdm85.
    swaps
        Models to exchange in the fiducial run, each as "old:new". Default: dgp56:dgp12 and lcdm:lcdm85.
    redshift, smoothing, noise_snr, fraction, method
        The fiducial settings. Default: the lowest redshift, the least smoothing and the least noise at
        which the store has two models; all features; WND.
    fractions
        The shares of the features that the sweep keeps.
    mass_bins
        The number of bins of equal count.
    shuffles
        How many shuffles of the labels each shuffled rate is over.
    where, train, test, pool, folds, seed
        As for `classify`. Without `train`, `test` or a `split`, each halo's last line of sight is tested.
    """

    models: str | Sequence[str] | None = None
    reference: str | None = None
    sigma8: str | None = None
    swaps: str | Sequence[str] | None = None
    redshift: float | None = None
    smoothing: float | None = None
    noise_snr: float | None = None
    fraction: float = 1.0
    method: str = "wnd"
    fractions: str | Sequence[float] | None = None
    mass_bins: int = 4
    shuffles: int = 1
    where: str | None = None
    train: str | None = None
    test: str | None = None
    pool: str | Sequence[str] = ()
    folds: int | None = None
    seed: int = 0

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Options":
        """Options from keyword arguments, checked as far as they can be without a store."""
        names = [field.name for field in fields(cls)]
        if unknown := sorted(options.keys() - names):
            raise UsageError(f"The study has no option {unknown[0]!r}; choose from {', '.join(names)}.")
        found = cls(**{name: value for name, value in options.items() if value is not None})
        for name, least in (("mass_bins", 2), ("shuffles", 1)):
            if not isinstance(value := getattr(found, name), Integral) or int(value) < least:
                raise UsageError(f"--{name.replace('_', '-')} takes a whole number of at least {least}.")
        Grid(fractions=found.fractions).feature_choices(found.settings())
        return found

    def settings(self) -> Settings:
        """What all runs have in common."""
        shared = ("fraction", "method", "pool", "folds", "seed", "shuffles")
        return Settings("model", **{name: getattr(self, name) for name in shared})


class Case(NamedTuple):
    """One run. Its classes are its redshifts if it has several, and otherwise its models."""

    models: tuple[str, ...]
    redshift: float | tuple[float, ...] | None
    smoothing: float
    noise_snr: float
    fraction: float
    method: str
    mass_bin: int | None = None

    @property
    def by(self) -> str:
        return "redshift" if isinstance(self.redshift, tuple) else "model"


class Plan:
    """A study's options, settled for one store.

    Attributes
    ----------
    fiducial
        The run that every analysis varies.
    models
        All models that have images at the fiducial settings, but for the twin of another σ8.
    sides
        The predicates of all runs. `train` and `test` are None if the haloes must be cross-validated.
    plain
        Whether each image is one row, which is how the SQL macros take them.
    """

    def __init__(self, snap: Snapshot, options: Options) -> None:
        self.options, self.settings = options, options.settings()
        self.sides = _sides(snap, options)
        kinds = _kinds(snap, self.sides)
        if kinds.is_empty():
            raise FeatstoreError(
                "No selected image has a `model`; add some with `featstore project`, or name the models "
                "with `ingest --pattern` or `featstore annotate`."
            )
        self.plain = not kinds["in_parts"].any()
        self.training_snr: float = max(kinds.filter("train")["noise_snr"], default=float("inf"))
        trained = kinds.filter("train", noise_snr=self.training_snr)
        cells = kinds.filter("test").join(
            trained, ["label", "redshift", "smoothing"], "semi", nulls_equal=True
        )
        self._cells = set(cells.select("label", *VARIED).rows())
        self.stored = _in_paper_order(kinds["label"].unique())
        if not self._cells:
            raise FeatstoreError(
                "No model has both training and test images at one redshift and smoothing; "
                "add them with `project --train-los` and `--test-los`, or correct --train and --test."
            )
        self.sigma8 = self._model(options.sigma8) if options.sigma8 else self._spelt(SIGMA8_MODEL)
        self.fiducial, self.models = self._fiducial()
        lcdm, first = self._spelt("lcdm"), self.fiducial.models[0]
        self.reference = self._model(options.reference or (lcdm if lcdm in self.fiducial.models else first))
        self.swaps = self._swaps()
        self.fractions = sorted(
            {*(Grid(fractions=options.fractions).fractions or FRACTIONS), options.fraction}
        )
        self._refuse_mixtures(kinds.filter(pl.col("label").is_in([*self.models, self.sigma8])))

    def has(self, case: Case) -> bool:
        """Whether every class of a run has training and test images."""
        redshifts = case.redshift if isinstance(case.redshift, tuple) else [case.redshift]
        return all(
            (m, z, case.smoothing, case.noise_snr) in self._cells for m in case.models for z in redshifts
        )

    def redshifts(self, case: Case) -> list[float]:
        """The redshifts at which a run can be repeated."""
        stored = sorted({redshift for _, redshift, _, _ in self._cells if redshift is not None})
        return [redshift for redshift in stored if self.has(case._replace(redshift=redshift))]

    def grid(self, case: Case) -> list[tuple[float, float]]:
        """The smoothings and noise levels at which a run can be repeated."""
        stored = sorted({cell[2:] for cell in self._cells})
        return [(s, snr) for s, snr in stored if self.has(case._replace(smoothing=s, noise_snr=snr))]

    def _spelt(self, name: str) -> str:
        """A model's name in the letter case of the store."""
        alike = [model for model in self.stored if model.lower() == name.strip().lower()]
        return name if name in alike or not alike else alike[0]

    def _model(self, name: str) -> str:
        if (model := self._spelt(name)) not in self.stored:
            raise FeatstoreError(
                f"No selected image has the model {name!r}; choose from {', '.join(self.stored)}."
            )
        return model

    def _fiducial(self) -> tuple[Case, tuple[str, ...]]:
        options = self.options
        asked = tuple(dict.fromkeys(map(self._model, _items(options.models))))
        if len(asked) == 1:
            raise UsageError("--models takes at least two models, such as lcdm,f5.")
        wanted = [getattr(options, name) for name in VARIED]
        offers = {
            cell: [model for model in self.stored if (model, *cell) in self._cells]
            for cell in {cell[1:] for cell in self._cells}
            if all(value in (None, own) for value, own in zip(wanted, cell, strict=True))
        }
        usable = [cell for cell, models in offers.items() if set(asked) <= set(models)]
        if not usable:
            given = " ".join(
                f"--{name.replace('_', '-')} {value}"
                for name, value in zip(("models", *VARIED), (",".join(asked) or None, *wanted), strict=True)
                if value is not None
            )
            raise FeatstoreError(
                f"The store lacks training or test images for {given}; `featstore info` shows what there is."
            )
        cell = min(usable, key=lambda c: (len(offers[c]) < 2, c[0] is None, abs(c[0] or 0), c[1], -c[2]))
        others = tuple(model for model in offers[cell] if model != self.sigma8)
        paper = tuple(map(self._spelt, FIDUCIAL_MODELS))
        everyone = others if len(others) > 1 else tuple(offers[cell])
        models = asked or (paper if set(paper) <= set(everyone) else everyone)
        case = Case(models, cell[0], cell[1], cell[2], float(options.fraction), self.settings.method)
        return case, tuple(model for model in offers[cell] if model in (*everyone, *models))

    def _swaps(self) -> list[tuple[str, str]]:
        models = self.fiducial.models
        if not self.options.swaps:
            swaps = [(self._spelt(old), self._spelt(new)) for old, new in SWAPS]
            return [(old, new) for old, new in swaps if old in models and new not in models]
        swaps = []
        for text in dict.fromkeys(_items(self.options.swaps)):
            old, _, new = text.partition(":")
            if not new or self._model(old) not in models or self._model(new) in models:
                raise UsageError(
                    f"--swaps takes OLD:NEW, with OLD one of {', '.join(models)} "
                    f"and NEW another model, not {text!r}."
                )
            swaps.append((self._model(old), self._model(new)))
        return swaps

    def _refuse_mixtures(self, kinds: pl.DataFrame) -> None:
        """Fail now, and with options that suit the whole study, if runs would pool unlike images."""
        kinds, recipe = with_recipe_fields(kinds)
        facets = [name for name in (*COLUMNS, *recipe) if name not in (*VARIED, *self.settings.pool)]
        check_pooling(kinds, self.sides, facets)


def _sides(snap: Snapshot, options: Options) -> Sides:
    """The user's sides; else the column `split`; else the paper's, with the last line of sight as test."""
    images = f"images where model is not null and {enclosed(options.where or 'true')}"
    splits = set(snap.sql(f"select distinct split from {images}")["split"])
    train, test = ("split = 'train'", "split = 'test'") if splits >= {"train", "test"} else (None, None)
    if options.train or options.test:
        rest = f"{enclosed(options.train or options.test or '')} is not true"
        return Sides(options.where, options.train or both(train, rest), options.test or both(test, rest))
    if train is None:
        views = snap.sql(
            f"select distinct max(los) as last, count(distinct los) > 1 as several from {images} "
            "group by simulation, model, redshift, halo"
        )
        if len(views) == 1 and views["several"].item():
            train, test = f"los < {views['last'].item()}", f"los = {views['last'].item()}"
    return Sides(options.where, train, test)


def _kinds(snap: Snapshot, sides: Sides) -> pl.DataFrame:
    """The distinct kinds of image on each side."""
    train, test = (f"coalesce({enclosed(side or 'true')}::boolean, false)" for side in sides[1:])
    return snap.sql(
        f"""select distinct model as label, {", ".join(name for name in COLUMNS if name != "size")}, recipe,
            case when cube is not null and tiles is null then height end as size,
            coalesce(tile, rotation, channel) is not null as in_parts,
            {train} as train, {test} as test
        from images where model is not null and {enclosed(sides.where or "true")}"""
    )


def _in_paper_order(models: Iterable[str]) -> list[str]:
    known = [model.lower() for model in PAPER_MODELS]
    return sorted(models, key=lambda model: ([*known, model.lower()].index(model.lower()), model))


def _items(values: str | Sequence[str] | None) -> list[str]:
    return [item.strip() for item in (values.split(",") if isinstance(values, str) else values or ())]
