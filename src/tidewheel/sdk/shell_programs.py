"""Whether a Bash command evaluates text a second time, so that quotes do not keep it data."""

import re
from itertools import dropwhile
from os.path import basename

from tidewheel.sdk.shell_lexer import Reading

_BEFORE_PROGRAM = re.compile(
    r"if|then|elif|else|while|until|do|time|!|exec|command|builtin|sudo|env|nohup|-.*|\w+\+?=.*",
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
_OTHER_CODE_OPTION = re.compile(r"-[a-zA-Z]*[eErp]|--eval|--print")  # not in shells or Python
_TAKES_VALUE = re.compile(r"[-+][a-z]*o|-[OWXI]|--rcfile|flock")
_COMPARES_NUMBERS = re.compile(r"\[\[ ((?!\]\]).)* -(eq|ne|lt|le|gt|ge|v) ", re.S)


def evaluator_in(reading: Reading) -> str | None:
    """The name of what does so, if anything does."""
    commands = [list(dropwhile(_BEFORE_PROGRAM.fullmatch, words)) for words in reading.commands]
    all_words = " ".join(word for words in reading.commands for word in words)
    if reading.has_arithmetic or _COMPARES_NUMBERS.search(all_words):
        return "arithmetic"
    written = set(map(basename, reading.redirected))
    written.update(
        basename(word) for words in commands if words[:1] == ["tee"] for word in words[1:]
    )
    for words in filter(None, commands):
        if _EVALUATING_COMMAND.match(" ".join([basename(words[0]), *words[1:]])):
            return words[0]
        if "/" in words[0] and basename(words[0]) in written:
            return words[0]
        # Any word may be a program, as after `timeout 5`, `xargs` or `docker exec box`.
        for index, word in enumerate(() if words[0] in ("echo", "printf") else words):
            name, arguments = basename(word), words[index + 1 :]
            is_options_value = index > 0 and re.fullmatch(r"--[\w-]+", words[index - 1])
            if _EVALUATING_PROGRAM.fullmatch(name) and not is_options_value:
                return name
            may_interpret = index == 0 and (name in ("source", ".") or name.startswith("$"))
            if may_interpret or _INTERPRETER.fullmatch(name):
                script = _script_of(name, arguments)
                if script in written or script == "-" or not (script or is_options_value):
                    return name
    return None


def _script_of(interpreter: str, arguments: list[str]) -> str:
    """The file that it runs; "-" if an option gives it code; empty if it names nothing."""
    has_other_options = not re.match(r"\w*sh$|py|\$", interpreter)
    for before, word in zip([interpreter, *arguments], arguments, strict=False):
        if _CODE_OPTION.fullmatch(word) or (
            has_other_options and _OTHER_CODE_OPTION.fullmatch(word)
        ):
            return "-"
        if word == "--version" or not (
            word.startswith(("-", "+")) or _TAKES_VALUE.fullmatch(before)
        ):
            return basename(word)
    return ""
