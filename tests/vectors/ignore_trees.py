"""Seeded folders with ignore files. Run by Airflow's Python, it prints what Airflow finds in each.

python ignore_trees.py COUNT
"""

import json
import os
import random
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

FOLDERS = ["", "", "a/", "a/", "a/b/", "tmp/", "a/tmp/", "test_x/", "my lib/", "a/b/old.py/"]
NAMES = ["x.py", "test_x.py", "latest.py", "tmp1.py", "old.py", "x_old.py", "a.py", ".x.py"]
PATTERNS = r"""test_* tmp* tmp tmp/ /tmp a a/ /a/ a/b a/* a/** a/**/x.py **/tmp **/old.py b/ b/*.py
    *.py * ** */ */x.py *_old.py x.py /x.py old.py old.py/ ?.py [at]*.py [!a]*.py .* / ./x.py my*
    ^a ^a/b old\.py$ .*_old (tmp|old) ^x tmp\d tmp[[:digit:]] ^(?!a) a/.* b$ \.py ( x.py#why
    #x.py a/b/ **/b/** **/ a/*/ TMP*""".split()  # noqa: SIM905


def case(seed):
    pick = random.Random(seed)
    files = {pick.choice(FOLDERS) + pick.choice(NAMES) for _ in range(14)}
    files = sorted(f for f in files if not any(other.startswith(f + "/") for other in files))
    ignores = {}
    for folder in ["", *pick.sample(sorted({f[: f.rfind("/") + 1] for f in files}), 1)]:
        few = pick.sample(PATTERNS, 3)
        lines = [pick.choice(["", "", "!"]) + pick.choice(few) for _ in range(pick.randint(1, 4))]
        ignores[folder] = "".join(line + pick.choice(["\n", "\n\n", "  # c\n"]) for line in lines)
    has_a = any(file.startswith("a/") for file in files)
    return {"files": files, "ignores": ignores, "is_linked": has_a and pick.random() < 0.3}


def build(tree, place):
    """With `is_linked`, the folder `a` is a link to one outside."""
    root = Path(place, "dags")
    texts = dict.fromkeys(tree["files"], "")
    texts |= {f"{folder}.airflowignore": text for folder, text in tree["ignores"].items()}
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    if tree["is_linked"]:
        (root / "a").symlink_to((root / "a").rename(Path(place, "elsewhere")))
    return root


def marks(tree, found):
    """For each of the tree's files, + if it was found and - if not."""
    return "".join("+" if file in found else "-" for file in tree["files"])


if __name__ == "__main__":
    from airflow.utils.file import find_path_from_directory

    answers = []
    for tree in map(case, range(int(sys.argv[1]))):
        with tempfile.TemporaryDirectory() as place:
            root, answer = build(tree, place), {}
            for syntax in ("regexp", "glob"):
                paths = find_path_from_directory(root, ".airflowignore", syntax)
                with suppress(ValueError):  # one bad glob stops the whole search
                    answer[syntax] = marks(tree, [os.path.relpath(path, root) for path in paths])
            answers.append(answer)
    print(json.dumps(answers))
