"""Draws a wheel's DLL graph, as a tree for the terminal and as a Mermaid diagram for Markdown."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence

from rich.text import Text
from rich.tree import Tree

from rockwheel.core.report import Link

_MOST_FAULTS = 12  # more would flood the screen, and the findings count them all
_PROVIDER_NOTES = {
    "dependency": "from a dependency",
    "extra": "from an extra",
    "driver": "from the GPU driver",
}


def leading_to_faults(links: Sequence[Link]) -> list[Link]:
    """Return the first few broken links, and every import that leads to one of them."""
    broken = set([link for link in links if link.fault][:_MOST_FAULTS])
    importers = defaultdict(list)
    for link in links:
        importers[link.target].append(link.importer)
    affected = set()
    pending = [link.importer for link in broken]
    while pending:
        node = pending.pop()
        affected.add(node)
        pending += importers.pop(node, ())
    return [link for link in links if link in broken or link.target in affected]


def trees(links: Sequence[Link]) -> list[Tree]:
    """Return a tree for each binary that nothing imports, extensions first. A binary's imports are shown once."""
    imports_of = defaultdict(list)
    for link in links:
        imports_of[link.importer].append(link)
    imported = {link.target for link in links}
    # Imported binaries come last. One still becomes a root if it is only part of a cycle.
    roots = sorted(imports_of, key=lambda node: (node in imported, not node.lower().endswith(".pyd"), node))
    expanded: set[str] = set()
    return [_tree(root, imports_of, expanded) for root in roots if root not in expanded]


def mermaid(links: Sequence[Link]) -> str:
    """Return the source of a Mermaid diagram in which broken links are red and delay-loads are dotted."""
    nodes = dict.fromkeys(node for link in links for node in (link.importer, link.target))
    node_ids = {node: f"n{number}" for number, node in enumerate(nodes)}
    lines = ["graph LR"]
    lines += [f'  {node_id}["{_escape_for_mermaid(node)}"]' for node, node_id in node_ids.items()]
    for number, link in enumerate(links):
        arrow = "-.->" if link.delayed else "-->"
        if label := link.fault or ", ".join(_notes(link)):
            arrow += f'|"{label}"|'
        lines.append(f"  {node_ids[link.importer]} {arrow} {node_ids[link.target]}")
        if link.fault:
            lines.append(f"  linkStyle {number} stroke:#d00,stroke-width:3px")
    return "\n".join(lines)


def _tree(root: str, imports_of: Mapping[str, Sequence[Link]], expanded: set[str]) -> Tree:
    """Build one tree, breadth first. Each binary whose imports it shows is added to `expanded`."""
    tree = Tree(Text(root))
    expanded.add(root)
    pending = deque([(root, tree)])
    while pending:
        node, branch = pending.popleft()
        for link in imports_of.get(node, ()):
            is_shown_elsewhere = link.target in expanded and link.target in imports_of
            child = branch.add(_label(link, is_shown_elsewhere))
            if link.target not in expanded:
                expanded.add(link.target)
                pending.append((link.target, child))
    return tree


def _label(link: Link, is_shown_elsewhere: bool) -> Text:
    label = Text(f"{link.target}  <-- {link.fault}", style="bold red") if link.fault else Text(link.target)
    notes = _notes(link)
    if is_shown_elsewhere:
        notes.append("shown elsewhere")
    if notes:
        label.append(f"  ({', '.join(notes)})", style="dim")
    return label


def _notes(link: Link) -> list[str]:
    """Return the remarks that a link deserves: that it is delay-loaded, or that its DLL is not in the wheel."""
    notes = ["delay-loaded"] if link.delayed else []
    if link.provider in _PROVIDER_NOTES:
        notes.append(_PROVIDER_NOTES[link.provider])
    return notes


def _escape_for_mermaid(name: str) -> str:
    """Write each character that could be syntax as an entity, so that a file's name stays text."""
    return "".join(
        letter if letter.isalnum() or letter in " ./_-:+" else f"#{ord(letter)};" for letter in name
    )
