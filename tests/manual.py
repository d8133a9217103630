"""The snippets of the manual."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def snippets(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
