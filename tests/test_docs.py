import re
from pathlib import Path

from scripts.reference import PAGE, reference

ROOT = Path(__file__).parent.parent


def test_the_reference_is_what_the_code_says():
    assert PAGE.read_text(encoding="utf-8") == reference(), "Stale. Run: uv run python scripts/reference.py"


def test_every_link_leads_to_a_file_and_the_readme_links_every_page():
    pages = list(ROOT.glob("docs/*.md"))
    for page in [ROOT / "README.md", *pages]:
        for target in re.findall(r"\]\(([\w./-]+\.\w+)[#)]", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    assert [page.name for page in pages if f"docs/{page.name}" not in (ROOT / "README.md").read_text()] == []
