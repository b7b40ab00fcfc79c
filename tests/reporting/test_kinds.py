"""A summary and a report show the same notes, whatever their words and their order."""

import subprocess
import sys

import pytest
import shown_results as shown
from markupsafe import escape

import physrc
from physrc.reporting.kinds import KINDS, find_kind
from physrc.reporting.parts import FINDING, SYMBOLS, Note


@pytest.mark.parametrize("make", [shown.known, shown.tasks, shown.comparison, shown.sweep])
def test_a_note_is_placed_by_its_key_and_question_alone(make, monkeypatch, tmp_path):
    notes = [
        Note("aside", "Entries are <first>."),
        Note(FINDING, "A quoted finding."),
        Note("caution", "The checks found left out.", "A new question"),
        Note(SYMBOLS, "What the letters mean."),
    ]
    monkeypatch.setattr(find_kind(make()), "build_notes", lambda _: notes)
    monkeypatch.setattr("physrc.reporting.html.render_panel", lambda *_, **__: [b""])
    assert physrc.summary(make()).notes == [note.text for note in notes]
    page = physrc.report(make(), tmp_path / "report.html").read_text(encoding="utf-8")
    answer, below = page.split('<section id="findings">')
    texts = [str(escape(note.text)) for note in notes]
    assert [text in answer for text in texts] == [False, False, True, False]
    assert [text in below for text in texts] == [True, False, False, True]
    assert "A new question" in answer
    caption = physrc.report(make(), tmp_path / "table.tex").read_text(encoding="utf-8")
    assert [note.text in caption for note in notes] == [False, False, False, True]


def test_tables_need_no_plots_and_plots_need_no_sweeps():
    def imports(modules, unwanted):
        code = f"import sys, {', '.join(modules)}; print({unwanted!r} in sys.modules)"
        return subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "True"

    assert not imports([f"physrc.reporting.kinds.{kind}" for kind in KINDS], "physrc.plot")
    assert not imports(["physrc.plot.sweeps", "physrc.plot.forecasts"], "physrc.sweeps")
