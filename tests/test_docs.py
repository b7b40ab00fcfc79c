"""The manual's examples run and print what they show, and its links lead somewhere."""

import re
import shlex
import shutil
import sys
from decimal import Decimal
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", ROOT / "drivers/README.md", *sorted(ROOT.glob("docs/*.md"))]
}
# A text block straight after a Python one is what that prints.
EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.S | re.M)
NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:e[-+]\d+)?)")


def is_same_line(shown, printed):
    """The last digit may be one off, since rounding differs between machines."""
    ours, theirs = (NUMBER.split(" ".join(line.split())) for line in (shown, printed))
    return ours[::2] == theirs[::2] and all(
        abs(one - other) <= Decimal(10) ** one.as_tuple().exponent
        for one, other in zip(map(Decimal, ours[1::2]), map(Decimal, theirs[1::2]), strict=True)
    )


def first_untrue_line(shown, printed):
    """A line of three dots stands for any number of lines."""
    lines, skipping = iter(printed.splitlines()), False
    for line in shown.splitlines():
        if line != "...":
            candidates = lines if skipping else [next(lines, "(nothing)")]
            if not any(is_same_line(line, candidate) for candidate in candidates):
                return line
        skipping = line == "..."
    return None if skipping else next(filter(str.strip, lines), None)


def test_untrue_output_is_noticed():
    printed = "total 5.11 ± 0.03\nrank 1.37\nfloor -29.9 dB\n"
    assert first_untrue_line("total 5.12 ± 0.03\n...\nfloor   -29.9 dB", printed) is None
    assert first_untrue_line("total 5.13 ± 0.03\n...", printed) == "total 5.13 ± 0.03"
    assert first_untrue_line("...\nfloor 29.9 dB", printed) == "floor 29.9 dB"
    assert first_untrue_line("total 5.11 ± 0.03", printed) == "rank 1.37"


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if EXAMPLE.search(text)])
def test_examples_run(page, tmp_path, monkeypatch, cli, capsys):
    """An example fails by raising, or by printing something other than the page shows."""
    for folder in ("sample_data", "drivers/rigs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, code, shown in EXAMPLE.findall(PAGES[page]):
        if language == "console":
            command, shown = code.removeprefix("$ physrc ").split("\n", 1)
            done = cli(*shlex.split(command))
            assert done.returncode == 0, done.stderr
            printed = done.stdout
            if sys.platform == "win32":
                # The pages show a POSIX shell's separators and quotes.
                printed = printed.replace("sample_data\\", "sample_data/").replace('"', "'")
        else:
            exec(compile(code, page, "exec"), names)
            printed = capsys.readouterr().out
        if shown:
            assert first_untrue_line(shown, printed) is None, printed


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    links = [
        (page, (ROOT / page).parent / name if name else ROOT / page, anchor)
        for page, text in PAGES.items()
        for name, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", text)
    ]
    assert links
    assert [link for link in links if not link[1].exists()] == []
    assert [(page, anchor) for page, path, anchor in links if anchor and anchor not in anchors_of(path)] == []


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if f"]({page})" not in PAGES["README.md"]] == ["README.md"]
