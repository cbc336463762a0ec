"""Writing results into the pages of docs/."""

from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"


def write_atomically(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.draft")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def replace_section(page: Path, name: str, text: str) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- end of name -->`."""
    begin, end = f"<!-- {name} -->", f"<!-- end of {name} -->"
    old = page.read_text(encoding="utf-8")
    write_atomically(page, f"{old[: old.index(begin)]}{begin}\n{text}\n{old[old.index(end) :]}")
