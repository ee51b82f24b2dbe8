"""Reading a Bash command: which quotes surround each character, and which words it runs."""

import re

# Where a character leaves the reader. The other places are named by what opened them.
BARE = ""
SYNTAX = "!"  # in an expansion or a here-document's delimiter, where quotes are no protection
ESCAPED = "\\"

_HEREDOC = re.compile(r"<<(-?)[ \t]*")
_REDIRECTION = re.compile(r"<<<|[<>][>&|]?")
_ARITHMETIC = re.compile(r"\$?\(\(|\$\[|\$\{(!|\w+(@P|\[[^\d@*]|:[^-=?+\d]|:\d+:[^-\d]))")
_VARIABLE = re.compile(r"\$[\w@*#?$!\[-]")


class Reading:
    def __init__(self, text: str) -> None:
        self.text = text
        self.places = [BARE]  # before each character, and after the last
        self.commands: list[list[str]] = []  # their words, unquoted, without redirections
        self.redirected: set[str] = set()  # the files that it redirects output to
        self.has_arithmetic = False
        self._end = len(text)
        self._read_commands()

    @property
    def _at(self) -> int:
        return len(self.places) - 1

    def _peek(self, count: int = 1) -> str:
        return self.text[self._at : min(self._at + count, self._end)]

    def _take(self, place: str, count: int = 1) -> str:
        taken = self._peek(count)
        self.places += [place] * len(taken)
        return taken

    def _mark_as_syntax(self, start: int) -> None:
        self.places[start + 1 :] = [SYNTAX] * (self._at - start)

    def _read_commands(self, is_nested: bool = False) -> None:
        words: list[str] = []
        heredocs: list[tuple[str, bool]] = []
        redirection, parentheses, cases = "", 0, 0
        self.commands.append(words)
        while char := self._peek():
            if char == ")" and is_nested and not (parentheses or cases):
                return
            if char in " \t" or self._peek(2) == "\\\n":
                self._take(BARE, 1 + (char == "\\"))
            elif char == "#":
                self._take("#", len(self._peek(self._end).partition("\n")[0]))
            elif char in ";&|()\n":
                self.has_arithmetic |= self._peek(2) == "(("
                parentheses += (char == "(") - (char == ")" and parentheses > 0)
                self._take(BARE)
                self.commands.append(words := [])
                redirection = ""
                while char == "\n" and heredocs:
                    self._read_heredoc(*heredocs.pop(0))
            elif self._peek(3) != "<<<" and (opening := _HEREDOC.match(self._peek(80))):
                self._take(BARE, opening.end())
                heredocs.append(self._read_delimiter(bool(opening[1]), is_nested))
            elif operator := _REDIRECTION.match(self._peek(3)):
                redirection = self._take(BARE, operator.end())
            elif redirection:
                target = self._read_word()
                self.redirected |= {target} if ">" in redirection else set()
                redirection = ""
            elif not (word := self._read_word()).isdigit() or self._peek() not in ("<", ">"):
                cases += (word == "in" and words[-2:-1] == ["case"]) - (
                    word == "esac" and cases > 0
                )
                words.append(word)
                if word == "{":
                    self.commands.append(words := [])

    def _read_delimiter(self, strips_tabs: bool, is_nested: bool) -> tuple[str, bool]:
        """A pattern for the line that ends the here-document, and whether its text is expanded."""
        start, word = self._at, self._read_word()
        self._mark_as_syntax(start)
        ending = r"(?=.*\))|$" if is_nested else "$"  # in `$(...)`, Bash also takes `EOF)`
        expands = self.text[start : self._at] == word
        return "(?m)^" + "\t*" * strips_tabs + f"{re.escape(word)}(?:{ending})", expands

    def _read_heredoc(self, last_line: str, expands: bool) -> None:
        found = re.compile(last_line).search(self.text, self._at, self._end)
        start, end = found.span() if found else (self._end, self._end)
        outer_end, self._end = self._end, start
        self.places[-1] = "<<"
        while self._peek():
            self._read_expanding("<<") if expands else self._take("<<")
        self._end, self.places[-1] = outer_end, SYNTAX
        self._take(SYNTAX, end - start)

    def _read_word(self, until: str = " \t;&|()<>\n") -> str:
        word = ""
        while (char := self._peek()) and char not in until:
            if self._peek(2) == "$'":
                self._take(BARE)
                word += self._read_quoted("$'")
            else:
                word += self._read_quoted(char) if char in "'\"" else self._read_expanding(BARE)
        return word

    def _read_quoted(self, quote: str) -> str:
        self._take(quote)
        text = ""
        while (char := self._peek()) and char != quote[-1]:
            is_special = quote == '"' or (quote == "$'" and char == "\\")
            text += self._read_expanding(quote) if is_special else self._take(quote)
        self._take(BARE)
        return text

    def _read_expanding(self, place: str) -> str:
        """One step where `$`, backticks and backslashes work."""
        start, pair = self._at, self._peek(2)
        self.has_arithmetic |= pair[0] == "$" and bool(_ARITHMETIC.match(self.text, start))
        if pair[0] == "\\":
            self._take(SYNTAX if pair == "\\\n" else ESCAPED)
            return self._take(place).strip("\n")
        if pair == "$(":
            self._take(SYNTAX, 2)
            self._read_commands(is_nested=True)
        elif pair == "${":
            self._take(SYNTAX, 2)
            self._read_word(until="}")
            self._mark_as_syntax(start)
        elif pair[0] == "`":
            self._read_backticks()
        else:
            return self._take(SYNTAX if _VARIABLE.match(pair) else place)
        self._take(place)
        return self.text[start : self._at]

    def _read_backticks(self) -> None:
        self._take(SYNTAX)
        start, outer_end = self._at, self._end
        self._end = start + len(re.split(r"(?<!\\)`", self._peek(outer_end), maxsplit=1)[0])
        self._read_commands()
        for at in range(start, self._end):
            if self.text[at] == "\\":  # Bash reads these twice, whatever quotes they are in
                self.places[at + 1] = SYNTAX
        self._end = outer_end
