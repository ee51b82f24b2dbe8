"""The names of Airflow's core that providers can do without, and so would lose in silence.

python optional_names.py [FOLDER] prints, as JSON, those that this environment cannot import, each
with the files that try. FOLDER holds the providers, and is site-packages by default.
"""

import ast
import importlib
import json
import re
import sys
import sysconfig
import warnings
from collections import defaultdict
from pathlib import Path

PACKAGES = ("airflow/providers", "cosmos", "dagfactory")
VERSION = (3, 4)
_FORGIVING = re.compile(r"ImportError|ModuleNotFoundError|AttributeError|\b(Base)?Exception\b")
_MAY_GUARD = re.compile(r"except|suppress|AIRFLOW_V|hasattr|getattr|_MAP")
_OURS = re.compile(r"airflow(?!\.providers\.(?!standard|common\.compat\.sdk))\b")


def _is_taken(test):
    """Whether a branch on Airflow's version is taken. None for any other test."""
    text = ast.unparse(test)
    if text.endswith("TYPE_CHECKING"):
        return False
    if found := re.fullmatch(r"(not )?AIRFLOW_V_(\d)_(\d+)\w*_PLUS", text):
        return ((int(found[2]), int(found[3])) <= VERSION) != bool(found[1])
    return None


def _optional(nodes, is_guarded, modules):
    """Pairs of a module and a name. `modules` gathers the local names of Airflow's modules."""
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and not node.level:
            for alias in node.names:
                modules[alias.asname or alias.name] = f"{node.module}.{alias.name}"
                if is_guarded:
                    yield node.module, alias.name
        elif isinstance(node, ast.Import) and is_guarded:
            yield from ((alias.name, "") for alias in node.names)
        elif isinstance(node, ast.If) and (is_taken := _is_taken(node.test)) is not None:
            is_versioned = "AIRFLOW_V" in ast.unparse(node.test)
            branch = node.body if is_taken else node.orelse
            yield from _optional(branch, is_guarded or is_versioned, modules)
        elif isinstance(node, ast.Try):
            caught = (ast.unparse(one.type) if one.type else "Exception" for one in node.handlers)
            forgives = any(map(_FORGIVING.search, caught))
            yield from _optional(node.body, is_guarded or forgives, modules)
            yield from _optional(node.handlers + node.orelse + node.finalbody, is_guarded, modules)
        elif isinstance(node, ast.With) and "suppress(" in ast.unparse(node.items[0]):
            yield from _optional(node.body, True, modules)
        else:
            yield from _probed(node, modules)
            yield from _optional(ast.iter_child_nodes(node), is_guarded, modules)


def _probed(node, modules):
    match node:
        case ast.Call(ast.Name("hasattr" | "getattr"), [ast.Name(local), ast.Constant(name), *_]):
            if local in modules:
                yield modules[local], name
        case ast.AnnAssign(ast.Name("_IMPORT_MAP" | "_RENAME_MAP"), value=ast.Dict(keys, values)):
            # The lazy tables of the common.compat provider, whose first choice is Airflow 3's.
            for key, homes in zip(keys, values, strict=True):
                first = homes.elts[0] if isinstance(homes, ast.Tuple) else homes
                if isinstance(key, ast.Constant) and isinstance(first, ast.Constant):
                    yield first.value, key.value


def optional_names(folder):
    found = defaultdict(set)
    for path in (path for package in PACKAGES for path in (folder / package).rglob("*.py")):
        source, file = path.read_text(), path.relative_to(folder).as_posix()
        if _MAY_GUARD.search(source) and not file.startswith("airflow/providers/standard"):
            for module, name in _optional(ast.parse(source).body, False, {}):
                if _OURS.match(module):
                    found[f"{module}:{name}"].add(file.removeprefix("airflow/providers/"))
    return found


def importable(wanted):
    module, _, name = wanted.partition(":")
    try:
        exec(f"from {module} import {name}" if name else f"import {module}", {})
    except ImportError:
        # It may be a class that was probed, and no module.
        parent, _, kind = module.rpartition(".")
        try:
            return hasattr(getattr(importlib.import_module(parent), kind), name)
        except (ImportError, AttributeError):
            return False
    return True


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    names = optional_names(Path(sys.argv[1] if sys.argv[1:] else sysconfig.get_path("purelib")))
    missing = {name: sorted(files) for name, files in sorted(names.items()) if not importable(name)}
    print(json.dumps({"tried": len(names), "missing": missing}))
