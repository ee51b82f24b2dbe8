"""Which characters of a Bash command are syntax, and which are only data."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field

# A character, and where it stands in the whole command.
Char = tuple[str, int]

_REDIRECTED = -2  # among a command's blanks, marks where its redirections begin
_BLANKS = " \t"
_SEPARATORS = ";&|\n()"
_EXPANDING = "*?[{}~"
_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "ash"})
# Programs that read their arguments as commands all over again.
_EVALUATORS = frozenset({"eval", "ssh", "su", "watch", "trap", "let", "parallel", "runuser", "awk"})
_INTERPRETER = re.compile(r"(python|perl|ruby|node|php|Rscript)[\d.]*")
_CODE_FLAG = re.compile(r"-\w*[cer]|--command|--eval")
# Words after which the next one is still the command.
_PREFIXES = frozenset({"if", "then", "else", "elif", "while", "until", "do", "!", "{", "time"})
_PREFIXES |= {"exec", "sudo", "env", "nohup", "command", "xargs"}
_ASSIGNMENT = re.compile(r"\w+\+?=")


@dataclass
class Word:
    chars: list[Char] = field(default_factory=list)  # with its quotes removed

    @property
    def text(self) -> str:
        return "".join(char for char, _ in self.chars)


@dataclass
class Reading:
    """Positions in the command."""

    syntax: set[int] = field(default_factory=set)
    quoting: set[int] = field(default_factory=set)
    # The quotes that are open before each position, in the outermost reading.
    open_quotes: dict[int, str] = field(default_factory=dict)
    programs: list[Word] = field(default_factory=list)
    heredoc_lines: int = 0


def read(command: str) -> Reading:
    reading = Reading()
    _Lexer([(char, at) for at, char in enumerate(command)], reading, is_nested=False).commands()
    reading.open_quotes.setdefault(len(command), "")
    return reading


class _Lexer:
    def __init__(self, chars: list[Char], reading: Reading, is_nested: bool) -> None:
        self._chars = chars
        self._text = "".join(char for char, _ in chars)
        self._reading = reading
        self._is_nested = is_nested
        self._next = 0
        self._heredocs: list[tuple[str, bool, list[Word]]] = []

    def _peek(self) -> str:
        return self._text[self._next : self._next + 1]

    def _take(self, role: set[int] | None = None, inside: str = "") -> Char:
        taken = self._chars[self._next]
        self._next += 1
        if not self._is_nested:
            self._reading.open_quotes[taken[1]] = inside
        if role is not None:
            role.add(taken[1])
        return taken

    def _take_syntax(self, inside: str = "") -> Char:
        return self._take(self._reading.syntax, inside)

    def _take_quote(self, inside: str = "") -> None:
        # A quote that an inner shell reads is not the outer one's way to protect a value.
        self._take(self._reading.syntax if self._is_nested else self._reading.quoting, inside)

    def commands(self, until: str = "") -> None:
        words: list[Word] = []
        piped: list[Word] = []
        blanks: list[int] = []
        depth = 0
        while (char := self._peek()) and not (char == until and depth == 0):
            if char in _BLANKS:
                blanks.append(self._take()[1])
            elif char in _SEPARATORS:
                depth += (char == "(") - (char == ")" and depth > 0)
                self._end_command(words, piped, blanks)
                piped = piped + words if char == "|" else []
                words, blanks = [], []
                self._take_syntax()
                if char == "\n":
                    self._read_heredocs()
            elif char == "#":
                self._read_comment()
            elif char in "<>":
                self._read_redirection(words)
                blanks.append(_REDIRECTED)
            else:
                words.append(self._word(until))
        self._end_command(words, piped, blanks)

    def _read_comment(self) -> None:
        self._take_syntax()
        while self._peek() not in ("", "\n"):
            self._take(inside="#")

    def _read_redirection(self, words: list[Word]) -> None:
        is_heredoc = re.match(r"<<(?!<)-?[ \t]*", self._text[self._next : self._next + 16])
        for _ in range(len(is_heredoc[0]) if is_heredoc else 1):
            self._take_syntax()
        while not is_heredoc and self._peek() in ("<", ">", "&"):
            self._take_syntax()
        if is_heredoc:
            start = self._next
            delimiter = self._word("").text
            self._heredocs.append((delimiter, self._next - start == len(delimiter), words))

    def _read_heredocs(self) -> None:
        heredocs, self._heredocs = self._heredocs, []
        for delimiter, expands, words in heredocs:
            ending = re.compile(rf"^\t*{re.escape(delimiter)}$", re.M).search(
                self._text, self._next
            )
            start, end = ending.span() if ending else (len(self._text), len(self._text))
            body = Word()
            while self._next < start:
                if expands:
                    self._expanding_char(body, "<")
                else:
                    body.chars.append(self._take(inside="<"))
            self._reading.heredoc_lines += body.text.count("\n")
            if ending:
                self._reading.syntax.add(self._chars[start - 1][1])
            while self._next < end:
                self._take_syntax()
            if reader := next(filter(_runs_code, map(_program_name, words)), None):
                self._read_again([body], reader)

    def _word(self, until: str) -> Word:
        word = Word()
        while (char := self._peek()) and char not in f"{_BLANKS}{_SEPARATORS}<>{until}":
            if char == "'":
                self._single_quoted(
                    word, has_escapes=self._text[self._next - 1 : self._next] == "$"
                )
            elif char == '"':
                self._double_quoted(word)
            elif char in _EXPANDING:
                word.chars.append(self._take_syntax())
            else:
                self._expanding_char(word, "")
        return word

    def _single_quoted(self, word: Word, has_escapes: bool) -> None:
        self._take_quote()
        while self._peek() not in ("", "'"):
            if has_escapes and self._peek() == "\\":
                self._take_syntax("'")
            if self._peek():
                word.chars.append(self._take(inside="'"))
        self._close("'")

    def _double_quoted(self, word: Word) -> None:
        self._take_quote()
        while self._peek() not in ("", '"'):
            self._expanding_char(word, '"')
        self._close('"')

    def _close(self, quote: str) -> None:
        if self._peek():
            self._take_quote(quote)
        elif not self._is_nested:
            self._reading.open_quotes[len(self._chars)] = quote

    def _expanding_char(self, word: Word, inside: str) -> None:
        """One step in a place where `$`, backticks and backslashes work."""
        char, following = self._peek(), self._text[self._next + 1 : self._next + 2]
        if char == "\\" and following and (not inside or following in '$`"\\\n'):
            self._take_quote(inside)
            word.chars.append(self._take(inside="\\"))
        elif char == "`":
            self._take_syntax(inside)
            self._substitution("`")
        elif char == "$" and following == "(":
            self._take_syntax(inside)
            self._take_syntax()
            self._substitution(")")
        elif char == "$" and following in ("{", "["):
            self._parameter(word, "}" if following == "{" else "]")
        elif char == "$" and re.match(r"[\w@*#?$!-]" if inside else r"\S", following):
            word.chars.append(self._take_syntax(inside))
        else:
            word.chars.append(self._take(inside=inside))

    def _substitution(self, closing: str) -> None:
        self.commands(until=closing)
        if self._peek():
            self._take_syntax()

    def _parameter(self, word: Word, closing: str) -> None:
        """Inside `${...}`, anything but plain characters counts as syntax."""
        depth = 0
        while char := self._peek():
            is_plain = char.isalnum() or char in "_-./:"
            word.chars.append(self._take(None if is_plain else self._reading.syntax, "{"))
            depth += (char in "{[") - (char in "}]")
            if char == closing and depth <= 0:
                return

    def _end_command(self, words: list[Word], piped: list[Word], blanks: list[int]) -> None:
        rest = [w for w in words if w.text not in _PREFIXES and not _ASSIGNMENT.match(w.text)]
        self._reading.programs += rest[:1]
        # More words for `echo` to print mean what one word with spaces does.
        if rest and rest[0].text == "echo":
            among_files = blanks[blanks.index(_REDIRECTED) :] if _REDIRECTED in blanks else []
            blanks = [at for at in blanks if at < rest[0].chars[0][1]] + among_files
        self._reading.syntax.update(blanks)
        for index, name in enumerate(map(_program_name, words)):
            if _runs_code(name) and (code := self._code_for(name, words[index + 1 :], piped)):
                self._read_again(code, name)
                return

    def _code_for(self, name: str, arguments: list[Word], piped: list[Word]) -> list[Word]:
        """The words that the program `name` will run."""
        if name == "awk":
            return [word for word in arguments if "{" in word.text]
        if name in _EVALUATORS:
            return arguments
        for index, word in enumerate(arguments):
            if _CODE_FLAG.fullmatch(word.text) and (name not in _SHELLS or word.text[-1] == "c"):
                return arguments[index + 1 : index + 2]
        if name in _SHELLS and all(word.text.startswith("-") for word in arguments):
            return piped
        return arguments if name in _SHELLS and "<<<" in self._text else []

    def _read_again(self, words: list[Word], reader: str) -> None:
        """Another language's quotes are near enough to Bash's, but its first word is no program."""
        chars = [char for word in words for char in (*word.chars, (" ", -1))]
        known = len(self._reading.programs)
        _Lexer(chars, self._reading, is_nested=True).commands()
        if reader not in _SHELLS and reader != "eval":
            del self._reading.programs[known:]


def _program_name(word: Word) -> str:
    return os.path.basename(word.text)


def _runs_code(name: str) -> bool:
    return name in _SHELLS or name in _EVALUATORS or bool(_INTERPRETER.fullmatch(name))
