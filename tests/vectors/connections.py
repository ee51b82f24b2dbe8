"""Seeded Connections. Run by Airflow's Python, it prints how Airflow reads and writes each.

python connections.py COUNT
"""

import json
import random
import sys

FIELDS = ("conn_type", "host", "login", "password", "port", "schema", "extra")
TYPES = ["aws", "postgresql", "http", "google-cloud-platform", "MySQL", "mssql+pyodbc", "my_type"]
PROTOCOLS = [""] * 6 + ["https://", "http://", "s3a://"]
USERS = [""] * 4 + ["ann@", "ann:pw@", ":pw@", "ann:@", "@", "a%40b:p%2F%3A%25+@", "a@b:p@ss@"]
USERS += ["ann:p#w@", "ann:p/w@", "é:ü@"]
HOSTS = [
    "",
    "",
    "db",
    "Db.Example.com",
    "%2FRun%2FPg",
    "[::1]",
    "a,b",
    "https%3A%2F%2FApi",
    "a%20b",
]
PORTS = ["", "", "", ":5432", ":", ":0", ":x", ":99999"]
PATHS = ["", "", "/", "/db", "/a/b", "//tmp/x.db", "/a%2Fb%20c", "/a;b"]
QUERIES = [""] * 5 + ["?", "?a=1&b=", "?a=1&a=2", "?a", "?a=x+y%2B&b=true", "?a=1#part", "?a=é;b=2"]
QUERIES += ["?endpoint_url=http://m:9000", "?a=http%3A%2F%2Fm", "?a=http://m&b=https://n"]
QUERIES += ["?__extra__=%7B%22a%22%3A+1%7D&b=2", "?__extra__=", "?a=%7B%22b%22%3A1%7D"]
PARTS = {
    "conn_type": ["postgresql", "http", "my_type", "my-type", "MySQL", "", None],
    "host": ["db", "Db", "http://h", "https://h:1/a", "/run/pg", "://h", "a://b://c", "", None],
    "login": ["ann", "a@b", "", None],
    "password": ["p/:@ +é", "", None],
    "port": [5432, "5432", " 1", 0, "", "x", None, 1.0],
    "schema": ["db", "a/b", "", None],
    "extra": [
        {},
        {"a": "1", "b": ""},
        {"a": 1},
        {"a": {"b": None}},
        '{"a": "x y"}',
        "{}",
        "",
        None,
    ],
}
PARTS["extra"] += ["plain", {"é": "ü"}, '[["a", "b"]]']


def case(seed):
    """A URI, or for every third seed JSON."""
    pick = random.Random(seed)
    if seed % 3 == 0:
        return json.dumps({k: pick.choice(v) for k, v in PARTS.items() if pick.random() < 0.7})
    rest = (PROTOCOLS, USERS, HOSTS, PORTS, PATHS, QUERIES)
    return f"{pick.choice(TYPES)}://" + "".join(map(pick.choice, rest))


def answer(read, text):
    """The fields and then `get_uri()`, or None if the text is refused."""
    try:
        found = read(text)
        return [*(getattr(found, name) for name in FIELDS), found.get_uri()]
    except Exception:
        return None


if __name__ == "__main__":
    try:
        from airflow.sdk import Connection

        def from_uri(text):
            return Connection.from_uri(text, "c")
    except ImportError:
        from airflow.models import Connection

        def from_uri(text):
            return Connection("c", uri=text)

    def read(text):
        return Connection.from_json(text, "c") if text.startswith("{") else from_uri(text)

    print(json.dumps([answer(read, case(seed)) for seed in range(int(sys.argv[1]))]))
