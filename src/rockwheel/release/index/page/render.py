"""Fills the page's template from the records of one or more indexes."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from rockwheel.release.index.page import labels
from rockwheel.release.index.page.nights import Night, nights
from rockwheel.release.index.page.offers import Offer, offers
from rockwheel.release.index.record import IndexRecord
from rockwheel.release.replacement import INDEX_FOLDER

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class _History:
    folder: str
    """This leads from the page to the folder that holds `simple/`. It is empty, or ends in a slash."""
    nights: list[Night]


def render_page(page_folder: Path, indexed_folders: Sequence[Path]) -> str:
    """Return the page for the indexes of these output folders, which are `page_folder` or its subfolders."""
    all_offers: list[Offer] = []
    histories = []
    for folder in indexed_folders:
        record = IndexRecord.load(folder / INDEX_FOLDER)
        path_from_page = "" if folder == page_folder else f"{folder.name}/"
        all_offers += offers(folder, record, path_from_page)
        histories.append(_History(path_from_page, nights(record)))

    targets = labels.in_natural_order(offer.target for offer in all_offers)
    pythons = labels.in_natural_order(offer.python for offer in all_offers)
    target_by_card = {card: target for target in targets for card in labels.card_names(target)}
    script = (_HERE / "page.js").read_text(encoding="utf-8")
    environment = Environment(
        loader=FileSystemLoader(_HERE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template("page.html.jinja").render(
        offers=sorted(all_offers, key=lambda offer: pythons.index(offer.python)),
        histories=histories,
        targets=targets,
        cards=[(card, target_by_card[card]) for card in labels.in_natural_order(target_by_card)],
        pythons=pythons,
        labels=labels,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
