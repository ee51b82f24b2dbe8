"""Whether a Bash command evaluates text a second time, so that quotes do not keep it data."""

import re
from itertools import dropwhile, pairwise
from os.path import basename

from tidewheel.sdk.shell_lexer import Reading

_BEFORE_PROGRAM = re.compile(
    r"if|then|elif|else|while|until|do|time|!|coproc|exec|command|builtin|\w+\+?=.*"
    r"|sudo|env|nohup|timeout|nice|ionice|setsid|stdbuf|-.*|[\d.]*\d[smhd]?",
    re.S,
)
# These count only as the program, since they are also common as arguments.
_EVALUATING_COMMAND = re.compile(
    r"(eval|let|trap|alias|watch|parallel|at|batch|make|script|expect|screen|tmux)( |$)"
    r"|(declare|typeset|local|readonly) -\w*[aAin]|\w+\[[^\d\]]"
)
_EVALUATING_PROGRAM = re.compile(r"ssh|su|runuser|crontab|g?sed|[gmn]?awk")
_INTERPRETER = re.compile(
    r"(ba|da|z|k|a|c|tc|fi|pw)?sh|flock|(python|pypy|perl|ruby|node|php|lua|Rscript)[\d.]*"
)
_CODE_OPTION = re.compile(r"-[a-zA-Z]*c[a-zA-Z]*|--command|-Command|-s?|/dev/(stdin|fd/0)")
_MORE_OPTIONS = re.compile(r"-[a-zA-Z]*[eErp]|--eval|--print")  # not in shells or Python
_OPTION = re.compile(r"(?!--version|-V$)[-+]")
_TAKES_VALUE = re.compile(r"[-+][a-z]*o|-[OWXI]|--rcfile")
_COMPARES_NUMBERS = re.compile(r"\0\[\[(\0(?!\]\]\0)[^\0]*)*?\0-(eq|ne|lt|le|gt|ge|v)\0")
_COMPARES_STATUS = re.compile(r"\0\$[?#]\0-\w\w\0\d+(?=\0)")  # no text can get into it
_RUNS_NO_ARGUMENT = re.compile(r"echo|printf|cd|ls|mkdir|cp|mv|rm|cat|grep|which|test|\[\[?")
_PATH = re.compile(r"[\w./~${}-]+")
_LOOKED_UP = re.compile(r"(?:\$\(|`)(?:which|command -v|type -[pP]) ([\w.]+)[)`]")
_NAMES_INTERPRETER = re.compile(r"\$(\w+_)?(SHELL|BASH|PYTHON3?)(_BIN)?")


def evaluator_in(reading: Reading) -> str | None:
    """The name of what does so, if anything does."""
    all_words = "".join(f"\0{word}" for words in reading.commands for word in words)
    if reading.has_arithmetic or _COMPARES_NUMBERS.search(_COMPARES_STATUS.sub("", all_words)):
        return "arithmetic"
    commands = [list(dropwhile(_BEFORE_PROGRAM.fullmatch, words)) for words in reading.commands]
    teed = [word for words in commands if words[:1] == ["tee"] for word in words[1:]]
    written = set(map(_name_of, [*reading.redirected, *teed]))
    for words in filter(None, commands):
        program = _name_of(words[0])
        runs_what_it_wrote = "/" in words[0] and program in written
        if runs_what_it_wrote or _EVALUATING_COMMAND.match(" ".join([program, *words[1:]])):
            return program
        # Any word may be a program, as after `timeout 5`, `xargs` or `docker exec box`.
        for index, word in enumerate(() if _RUNS_NO_ARGUMENT.fullmatch(program) else words):
            name = _name_of(word) if _PATH.fullmatch(word) or _LOOKED_UP.fullmatch(word) else ""
            is_options_value = index > 0 and re.fullmatch(r"--[\w-]+", words[index - 1])
            if _EVALUATING_PROGRAM.fullmatch(name) and not is_options_value:
                return name
            may_interpret = index == 0 and (name in ("source", ".") or name.startswith("$"))
            if may_interpret or _INTERPRETER.fullmatch(name) or _NAMES_INTERPRETER.fullmatch(name):
                script = _script_of(name, words[index + 1 :])
                if script in written or script == "-" or not (script or is_options_value):
                    return name
    return None


def _name_of(word: str) -> str:
    """The same for `/bin/sh` and `$(which sh)`, and for `$NAME` and `${NAME}`."""
    found = _LOOKED_UP.fullmatch(word)
    return found[1] if found else re.sub(r"\$\{(\w+)\}", r"$\1", basename(word))


def _script_of(interpreter: str, arguments: list[str]) -> str:
    """The file that it runs; "-" if an option gives it code; empty if it names nothing."""
    if interpreter == "flock":  # its command follows the lock; it reads none from its input
        arguments = [*dropwhile(_BEFORE_PROGRAM.fullmatch, arguments)][1:] or [interpreter]
    has_more_options = not re.match(r"\w*sh$|py|\$", interpreter)
    for before, word in pairwise([interpreter, *arguments]):
        if _CODE_OPTION.fullmatch(word) or (has_more_options and _MORE_OPTIONS.fullmatch(word)):
            return "-"
        if not (_OPTION.match(word) or _TAKES_VALUE.fullmatch(before)):
            return _name_of(word)
    return ""
