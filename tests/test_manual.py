"""The README, the docs and the notebooks, run as a reader would run them."""

import re
import shlex
import sys
from statistics import mean, stdev

import nbformat
import pytest
from nbclient import NotebookClient
from support import ROOT, process, read_json, read_lines, transloom, write_lines

from transloom.corpus.toy import toy_corpus

PAGES = [*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def commands(page):
    """Each `transloom` command, and what is piped into it."""
    for line in "".join(blocks(page, "bash")).splitlines():
        if found := re.fullmatch(r'(?:echo "(.*)" \| )?transloom (.*)', line):
            yield shlex.split(found[2], comments=True), found[1] or ""


@pytest.mark.slow
def test_the_readme_the_docs_and_the_notebooks(tmp_path, monkeypatch):
    """One test, because they all share the quickstart's run."""
    monkeypatch.chdir(tmp_path)
    unit = '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="zh"><seg>{}</seg></tuv></tu>'
    write_lines(
        tmp_path / "memory.tmx", ["<tmx>", *(unit.format(*pair) for pair in toy_corpus()["test"][:60]), "</tmx>"]
    )
    write_lines(tmp_path / "english.txt", ["I love you.", "He is smart."])
    printed = "".join(transloom(*words, stdin=piped).out for words, piped in commands("README.md"))
    assert "我爱你。" in printed and len(read_lines(tmp_path / "chinese.txt")) == 2
    assert read_json(tmp_path / "runs" / "quickstart" / "metrics.json")["test"]["bleu"] > 90

    code = "\n".join(block for page in PAGES for block in blocks(page, "python"))
    assert process(sys.executable, "-X", "utf8", "-c", code).out.count("我爱你。") >= 4

    notebooks = sorted(ROOT.glob("notebooks/*.ipynb"))
    assert len(notebooks) == 4
    for path in notebooks[:3]:
        done = NotebookClient(nbformat.read(path, as_version=4), timeout=300).execute()
    assert done.cells[-1].outputs[0].data["text/html"].startswith("<iframe")


@pytest.mark.slow
def test_the_sweep_notebook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notebook = nbformat.read(ROOT / "notebooks" / "4_sweep_and_compare.ipynb", as_version=4)
    cells = NotebookClient(notebook, timeout=300).execute().cells
    *_, settings, summary, curves, winner = (cell.outputs[-1] for cell in cells if cell.get("outputs"))
    columns = re.findall(r"<th>(.+)</th>", settings.data["text/html"].partition("</thead>")[0])
    assert columns[:-3] == ["seed_everything", "model.dropout"]
    assert "image/png" in curves.data and "over 3 seeds" in winner.text
    for name, dropout in [("recipe", 0.1), ("no-dropout", 0.0)]:
        bleus = [read_json(path)["validation"]["bleu"] for path in tmp_path.glob(f"runs/*/{name}-*/metrics.json")]
        row = re.search(rf"dropout={dropout}.*\s*<td>(.*)</td>\s*<td>(.*)</td>", summary.data["text/html"])
        assert [float(cell) for cell in row.groups()] == pytest.approx([mean(bleus), stdev(bleus)], abs=0.006)

    [command] = re.findall(r"^transloom (.*)", cells[-1].source, re.MULTILINE)
    assert "On all 200 pairs" in transloom(*command.split()).out


def test_the_chinese_readme_has_the_same_commands_and_figures():
    assert list(commands("README.zh-CN.md")) == list(commands("README.md"))
    english, chinese = ((ROOT / name).read_text("utf-8") for name in ("README.md", "README.zh-CN.md"))
    assert set(re.findall(r"\d+\.\d+", english)) == set(re.findall(r"\d+\.\d+", chinese))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert not [target for target in targets if not (page.parent / target).exists()]
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", page.read_text("utf-8")):
        headings = re.findall(r"^#+ (.*)", (page.parent / (target or page.name)).read_text("utf-8"), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.slow
def test_the_variant_in_the_docs_trains_exports_and_translates(tmp_path):
    [code] = blocks("docs/extending.md", "python")
    (tmp_path / "rotary.py").write_text(code, encoding="utf-8")
    # With -P, as with the installed command, Python does not look for modules in the working folder.
    command = [sys.executable, "-P", "-m", "transloom"]
    for words, piped in commands("docs/extending.md"):
        shorter = ["--trainer.max_epochs", 3, "--wandb", "disabled"] if words[0] == "fit" else []
        result = process(*command, *words, *shorter, stdin=piped.encode(), cwd=tmp_path)
        (tmp_path / "rotary.py").unlink(missing_ok=True)  # only fit needs it
    assert result.out == "我爱你。\n"
    assert read_json(tmp_path / "runs" / "rotary" / "metrics.json")["test"]["bleu"] > 60
    assert read_json(tmp_path / "rotary-model" / "config.json")["rotary_base"] == 500

    script = (
        "import sys; sys.modules['transloom'] = None; from transformers import pipeline; "
        "print(pipeline('translation', model='rotary-model', trust_remote_code=True)('I love you.'))"
    )
    assert "我爱你。" in process(sys.executable, "-X", "utf8", "-c", script, cwd=tmp_path).out
