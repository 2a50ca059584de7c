"""Draws a wheel's DLL graph: as a tree for the terminal, and as Mermaid."""

from collections import defaultdict
from collections.abc import Sequence

from rich.text import Text
from rich.tree import Tree

from rockwheel.core.report import Link

_MOST_FAULTS = 12  # more is a flood; the findings count them all
_NOTES = {"dependency": "from a dependency", "extra": "from an extra", "driver": "from the GPU driver"}


def leading_to_faults(links: Sequence[Link]) -> list[Link]:
    """The first broken edges, and every import that leads to one."""
    broken = set([link for link in links if link.fault][:_MOST_FAULTS])
    importers = defaultdict(list)
    for link in links:
        importers[link.target].append(link.importer)
    doomed, pending = set(), [link.importer for link in broken]
    while pending:
        doomed.add(node := pending.pop())
        pending += importers.pop(node, ())
    return [link for link in links if link in broken or link.target in doomed]


def _note(link: Link) -> str:
    return ", ".join(filter(None, ("delay-loaded" * link.delayed, _NOTES.get(link.provider))))


def trees(links: Sequence[Link]) -> list[Tree]:
    """One for each binary that nothing imports. A binary is unfolded once."""
    children = defaultdict(list)
    for link in links:
        children[link.importer].append(link)
    imported = {link.target for link in links}
    unfolded: set[str] = set()
    found = []
    for root in sorted(
        children, key=lambda node: (node in imported, not node.lower().endswith(".pyd"), node)
    ):
        if root in unfolded:
            continue
        unfolded.add(root)
        found.append(Tree(Text(root)))
        pending = [(root, found[-1])]
        while pending:
            node, branch = pending.pop(0)
            for link in children.get(node, ()):
                again = link.target in unfolded and link.target in children
                label = Text(link.target, style="bold red" if link.fault else "")
                label.append(f"  <-- {link.fault}" if link.fault else "")
                notes = ", ".join(filter(None, (_note(link), "shown elsewhere" * again)))
                twig = branch.add(label.append(f"  ({notes})" if notes else "", style="dim"))
                if link.target not in unfolded:
                    unfolded.add(link.target)
                    pending.append((link.target, twig))
    return found


def mermaid(links: Sequence[Link]) -> str:
    nodes = dict.fromkeys(node for link in links for node in (link.importer, link.target))
    ids = {node: f"n{number}" for number, node in enumerate(nodes)}
    lines = ["graph LR"]
    for node, name in ids.items():
        label = "".join(each if each.isalnum() or each in " ./_-:+" else f"#{ord(each)};" for each in node)
        lines.append(f'  {name}["{label}"]')
    for number, link in enumerate(links):
        label = link.fault or _note(link)
        arrow = ("-.->" if link.delayed else "-->") + (f'|"{label}"|' if label else "")
        lines.append(f"  {ids[link.importer]} {arrow} {ids[link.target]}")
        if link.fault:
            lines.append(f"  linkStyle {number} stroke:#d00,stroke-width:3px")
    return "\n".join(lines)
