"""Check that each relative link in the tracked Markdown leads to a tracked file, and each #anchor to a heading."""

import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

ROOT = Path(__file__).resolve().parent.parent
# Doxygen's main page links to pages that Doxygen generates.
DOXYGEN_PAGE = ROOT / "docs" / "reference" / "doxygen" / "index.md"

CODE_BLOCK = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
CODE_SPAN_OR_COMMENT = re.compile(r"`[^`]*`|<!--.*?-->", re.DOTALL)
HEADING = re.compile(r"^#+ +(.*?) *$", re.MULTILINE)
LINK = re.compile(r'\]\(([^)\s]+)(?:\s+"[^"]*")?\)')


def without(pattern: re.Pattern[str], text: str) -> str:
    """Remove the matches but keep their line breaks, so that line numbers stay right."""
    return pattern.sub(lambda match: "\n" * match[0].count("\n"), text)


def prose(page: Path) -> str:
    return without(CODE_BLOCK, page.read_text(encoding="utf-8"))


def anchors(page: Path) -> set[str]:
    """The anchors that GitHub gives the headings. A repeated heading gets the suffix -1, then -2, and so on."""
    counts = Counter(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in HEADING.findall(prose(page)))
    return {f"{name}-{index}" if index else name for name, count in counts.items() for index in range(count)}


def objection(page: Path, link: str, tracked: set[Path]) -> str | None:
    url = urlsplit(link)
    if url.scheme or url.netloc or (page == DOXYGEN_PAGE and url.path.endswith(".html")):
        return None
    target = (page.parent / unquote(url.path)).resolve() if url.path else page
    if target not in tracked:
        return "git tracks no such file or folder"
    if url.fragment and target.suffix == ".md" and unquote(url.fragment) not in anchors(target):
        return f"{target.relative_to(ROOT)} has no such heading"
    return None


def faults(page: Path, tracked: set[Path]) -> Iterator[str]:
    for number, line in enumerate(without(CODE_SPAN_OR_COMMENT, prose(page)).split("\n"), start=1):
        for link in LINK.findall(line):
            if reason := objection(page, link, tracked):
                yield f"{page.relative_to(ROOT)}:{number}: the link to {link} is broken: {reason}."


def main() -> int:
    names = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")
    files = {ROOT / name for name in names if (ROOT / name).is_file()}
    tracked = files | {folder for file in files for folder in file.parents if folder.is_relative_to(ROOT)}
    pages = sorted(file for file in files if file.suffix == ".md")
    found = [fault for page in pages for fault in faults(page, tracked)]
    print("\n".join(found) or f"The links of {len(pages)} pages are in order.")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
