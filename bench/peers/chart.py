"""A bar chart as SVG, on a ground of its own so that it reads on light and dark pages."""

from collections.abc import Sequence
from html import escape

WIDTH, LABEL_WIDTH, LONGEST_BAR = 760, 250, 370
TITLE_HEIGHT, ROW_HEIGHT, BAR_HEIGHT, MARGIN = 46, 28, 18, 14
OURS, THEIRS = "#d9480f", "#868e96"


def bar_chart(title: str, bars: Sequence[tuple[str, float, str, bool]]) -> str:
    """Each bar is its label, its value, the text after it, and whether it is ours."""
    height = TITLE_HEIGHT + ROW_HEIGHT * len(bars) + MARGIN
    largest = max(value for _, value, _, _ in bars)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" role="img"'
        f' viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" fill="#212529">',
        f"<title>{escape(title)}</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{MARGIN}" y="26" font-size="15" font-weight="bold">{escape(title)}</text>',
    ]
    for row, (label, value, text, is_ours) in enumerate(sorted(bars, key=lambda bar: -bar[1])):
        top, length = TITLE_HEIGHT + ROW_HEIGHT * row, LONGEST_BAR * value / largest
        baseline = top + BAR_HEIGHT - 4
        parts += [
            f'<text x="{LABEL_WIDTH - 8}" y="{baseline}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{LABEL_WIDTH}" y="{top}" width="{length:.1f}" height="{BAR_HEIGHT}"'
            f' fill="{OURS if is_ours else THEIRS}"/>',
            f'<text x="{LABEL_WIDTH + length + 6:.1f}" y="{baseline}">{escape(text)}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
