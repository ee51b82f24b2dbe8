"""Values for Params. Run by Airflow's Python, it prints those that each schema accepts.

python params.py
"""

import json

TEXTS = """
    yesterday x 2026-01-02 2026-02-30 20260102 2026-1-2 2026-01-02T03:04:05Z 2026-01-02t03:04:05z
    2026-01-02T03:04:05+01:00 2026-01-02T03:04:05.123456789-00:00 2026-01-02T03:04:05
    2026-01-02T03:04 2026-01-02T03 20260102T030405 2026-01-02T25:00:00Z 2026-02-30T00:00:00Z
    2026-01-02T03:04:05+0100 2026-01-02T23:59:60Z 2026-W01-1T03:04 0000-01-01T00:00:00Z 03:04:05
    03:04 3:4:5 03:04:05Z 25:00:00 03:04:05+01:00 03:04:05.5 P1D PT1H30M P1W P1W2D P1Y2M3DT4H5M6S
    PT0.5S PT0,5S P1.5D P PT P1DT P1H -P1D +P1D P-1D p1d P1D1Y PT1S1M 1D 5m P1e2D PT1D
    P0003-06-04T12:30:05 a@b a.b 1.2.3.4 1.2.3 ::1 ( é.com http://h/x
    123e4567-e89b-12d3-a456-426614174000 123e4567e89b12d3a456426614174000
""".split()  # noqa: SIM905
VALUES = [*TEXTS, "", "2026-01-02 03:04:05", "2026-01-02 03:04:05+00:00", None, 1, 1.0, 1.5, True]
VALUES += [[], [1, 1], ["a"], {}, {"a": 1}]
FORMATS = "date-time date time duration email ipv4 ipv6 uuid regex idn-hostname uri multiline"
SCHEMAS = [{"type": "string", "format": name} for name in FORMATS.split()]
SCHEMAS += [{"type": name} for name in ("integer", "number", "boolean", "array", "object", "null")]
SCHEMAS += [
    {"format": "date-time"},
    {"type": ["null", "string"], "format": "date-time"},
    {"type": ["null", "string"], "format": "duration"},
    {"enum": ["x", 1]},
    {"const": True},
    {"type": "number", "minimum": 1, "exclusiveMaximum": 1.5},
    {"type": "string", "minLength": 1, "maxLength": 3, "pattern": "^P"},
    {"type": "array", "items": {"type": "integer"}, "uniqueItems": True},
    {"type": "object", "required": ["a"]},
    {"type": "array", "examples": ["b"], "values_display": {"b": "B"}, "section": "s"},
]


def marks(accepts):
    """For each schema, + for each of `VALUES` that it accepts, and - for the others."""
    return ["".join("+" if accepts(s, value) else "-" for value in VALUES) for s in SCHEMAS]


if __name__ == "__main__":
    from airflow.exceptions import ParamValidationError
    from airflow.models.param import Param

    def accepts(schema, value):
        try:
            Param(schema=schema).resolve(value)
        except ParamValidationError:
            return False
        return True

    print(json.dumps(marks(accepts)))
