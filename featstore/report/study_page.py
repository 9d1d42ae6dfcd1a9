"""The study's report: a summary, and a section for each analysis."""

from featstore.analysis.result import Result
from featstore.analysis.study import ABOUT_ADVICE, ANALYSES, BY_TEST, Study
from featstore.report import paper, rates
from featstore.report.blocks import Block, Card, Cell, Page, Section, Table, Text, Tile, Tiles
from featstore.report.study_sections import Sections, is_the_papers, rate_figure, setting
from featstore.report.wording import listed, percent
from featstore.store.snapshot import Snapshot

READING = [
    ("Paper's protocol", "Test images are new views of the haloes that training has seen."),
    ("Held out", "A test halo is absent from training, as are its counterparts in the other runs."),
    (
        "Shuffled",
        "The paper's protocol, with labels shuffled among each halo's counterparts. They then mean "
        "nothing, so whatever beats chance is recognition of the halo.",
    ),
]
CROSS_VALIDATED = (
    "The store has one view of each halo and no split, so cross-validation takes the place of the paper's "
    "protocol throughout this page, and its rates are already held out."
)


def study_page(snap: Snapshot, study: Study, store: str) -> Page:
    """The whole report. `store` names the store in it."""
    plan, layout = study.plan, Sections(snap, study)
    sections = [_summary(study)]
    for name in ANALYSES:
        title, source, published = paper.ENTRIES[name]
        section = Section(
            name, title, (), f"The paper's {source}", published, skipped=study.skipped.get(name)
        )
        if found := study.findings.get(name):
            section.blocks, section.notes = getattr(layout, name)(found), found.notes
            section.sql, section.csv = found.sql, f"{name}.csv"
        elif name == next(iter(study.skipped)):
            section.notes = [ABOUT_ADVICE]
        sections.append(section)
    redshift = "" if plan.fiducial.redshift is None else f" at z = {plan.fiducial.redshift:g}"
    facts = {
        "Study": paper.CITATION,
        "Store": f"{store}, version {snap.version}",
        "Seed": str(plan.options.seed),
    }
    facts |= {f"--{name}": text for name, text in plan.sides._asdict().items() if text}
    subtitle = f"{listed(plan.fiducial.models)}{redshift}, by the analyses of {paper.CITATION}."
    return Page("Can a halo's image tell its model?", subtitle, sections, facts)


def verdict(result: Result) -> str:
    """What the three rates of a run allow one to say."""
    rate, held_out, shuffled, chance = result.rate, result.held_out, result.shuffled, result.chance
    if rate is None:
        return ""
    found = f"{percent(rate.accuracy)}, {rates.against_chance(rate, chance)}"
    if result.folds:
        return f"The success rate is {found}. {CROSS_VALIDATED}"
    if held_out is None:
        return f"The success rate is {found}."
    text = (
        f"By the paper's protocol the success rate is {found}. On haloes that training has not seen it is "
        f"{percent(held_out.accuracy)}, {rates.against_chance(held_out, chance)}."
    )
    if shuffled and shuffled.low > chance:
        text += (
            f" Meaningless labels also beat chance, at {percent(shuffled.accuracy)}: the protocol rewards "
            "recognising a halo, so the held-out rate is the one to quote."
        )
    return text


def _summary(study: Study) -> Section:
    done = f"{len(study.findings) if study.skipped else 'All'} of the {len(ANALYSES)} analyses were made."
    if study.skipped:
        done += " The store has no images for the others, whose sections say how to add them."
    if "fiducial" not in study.findings:
        return Section("summary", "Summary", [Text(done)])
    (outcome,) = study.findings["fiducial"].outcomes
    result, comparable = outcome.result, is_the_papers(study)
    tiles = rates.tiles(result, "Paper's protocol" if result.held_out else "Success rate")
    tiles += [
        Tile("published", "Published", Cell(percent(paper.FIDUCIAL_RATE, 0), "paper's protocol"))
    ] * comparable
    published = {"Fiducial": paper.FIDUCIAL_RATE, "Best, by test set": paper.BEST_RATE} if comparable else {}
    haloes = f"{result.predictions['group'].n_unique():,} independent haloes"
    blocks: list[Block] = [
        Tiles(tiles),
        Text(f"{verdict(result)} This is the fiducial run: {haloes}, {setting(outcome)}."),
        Card(
            "",
            "",
            [
                rate_figure(_headlines(study), published, "summary", 4.4),
                Table(
                    "Published rates are context, not targets: they come from other simulations, and both "
                    "resolution and the number of haloes move a rate.",
                    ["Rate", "What it measures"],
                    READING,
                    names=2,
                ),
            ],
        ),
        Text(done),
    ]
    return Section("summary", "Summary", blocks, notes=result.notes)


def _headlines(study: Study) -> dict[str, Result]:
    first = {name: found.outcomes[0].result for name, found in study.findings.items() if found.outcomes}
    runs = {"Fiducial": first["fiducial"]}
    for outcome in study.findings["best"].outcomes:
        runs["Best, by test set" if outcome.keys["chosen"] == BY_TEST else "Best, by validation"] = (
            outcome.result
        )
    titles = {"redshift_classes": "Redshifts", "sigma8": "Another σ8", "all_models": "All models"}
    return runs | {
        title: first[name]
        for name, title in titles.items()
        if name in first and first[name] is not first["fiducial"]
    }
