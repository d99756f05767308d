"""The decision as Markdown, for a pull request. It names no sample, as some ids spell one out."""

from __future__ import annotations

from collections.abc import Mapping

from besbench.analysis.decision.assessment import Assessment
from besbench.analysis.decision.scorecard import Cell
from besbench.report import decision as wording
from besbench.report import markdown
from besbench.report.markdown import markdown_text
from besbench.results.wording import listed


def decision_blocks(assessment: Assessment, *, differences: bool = False) -> list[str]:
    decision, entrants = assessment.decision, assessment.entrants
    shorts = {each.name: each.short for each in entrants}
    rows = wording.brief_rows(assessment.rows)
    figures = [
        [
            wording.row_label(row),
            "; ".join(filter(None, [wording.row_basis(row), row.judge])),
            *(_cell(row.cells.get(name), shorts if differences else {}) for name in shorts),
        ]
        for row in rows
    ]
    answers = [[shorts[name], decision.models[name], decision.reasons[name]] for name in shorts]
    missing = wording.not_tested(assessment)
    legend = "Lower is better unless marked ↑. Ranges are 95% intervals."
    command = f": {decision.next_command}" if decision.next_command else "."
    return [
        f"**{markdown_text(decision.headline)}** {markdown_text(wording.policy_line(assessment))}",
        "" if decision.is_default else markdown.table(["Model", "Answer", "Why"], answers),
        markdown.table(["Figure", "Basis", *shorts.values()], figures) if rows else "",
        legend if rows else "",
        markdown_text(missing and f"Not tested: {missing}."),
        markdown.bullets(assessment.notes),
        markdown_text(f"Next: {decision.next_step}{command}"),
    ]


def _cell(cell: Cell | None, shorts: Mapping[str, str]) -> str:
    if not cell:
        return "not measured"
    ahead = listed((shorts[name] for name in cell.behind if shorts), 3)
    parts = [cell.text + (f" ({cell.interval})" if cell.interval else ""), cell.answer]
    return ", ".join(filter(None, [*parts, ahead and f"behind {ahead}"]))
