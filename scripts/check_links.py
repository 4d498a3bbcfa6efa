#!/usr/bin/env python3
"""Checks that the links between the Markdown files under a folder lead to files and headings that exist."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path


def prose_of(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose_of(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> Iterator[str]:
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield f"{page}: {link} leads nowhere"


if __name__ == "__main__":
    pages = [page for pattern in ("*.md", "docs/*.md", "examples/**/*.md") for page in Path(sys.argv[1]).glob(pattern)]
    faults = [fault for page in sorted(pages) for fault in broken_links(page)]
    sys.exit("\n".join(faults) or (None if pages else f"{sys.argv[1]} has no pages"))
