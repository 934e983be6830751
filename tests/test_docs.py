import re
from pathlib import Path

from scripts.reference import PAGE, reference

ROOT = Path(__file__).parent.parent


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_reference_is_what_the_code_says():
    assert PAGE.read_text(encoding="utf-8") == reference(), "Stale. Run: uv run python scripts/reference.py"


def test_every_link_leads_somewhere_and_the_readme_links_every_page():
    pages = list(ROOT.glob("docs/*.md"))
    for page in [*ROOT.glob("*.md"), *pages]:
        for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
            target = page.parent / (name or page.name)
            assert target.exists(), f"{page.name} links to {name}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {name}#{anchor}"
    assert [page.name for page in pages if f"docs/{page.name}" not in (ROOT / "README.md").read_text()] == []
