# mypy: disable-error-code="import-not-found, import-untyped, misc"
"""The operators that each database once had, on the common one."""

from collections.abc import Mapping, Sequence
from typing import Any

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator


def _common(kwargs: dict[str, Any], conn_id: str, **hook_options: Any) -> dict[str, Any]:
    """The arguments for the common operator."""
    given = {name: value for name, value in hook_options.items() if value}
    hook_params = {"hook_params": given | (kwargs.get("hook_params") or {})} if given else {}
    return {"conn_id": conn_id, **kwargs, **hook_params}


class PostgresOperator(SQLExecuteQueryOperator):
    def __init__(
        self,
        *,
        postgres_conn_id: str = "postgres_default",
        runtime_parameters: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        settings = (f"{name}={value}" for name, value in (runtime_parameters or {}).items())
        options = " ".join("-c " + setting.replace(" ", "\\ ") for setting in settings)
        super().__init__(**_common(kwargs, postgres_conn_id, options=options))
        self.postgres_conn_id = postgres_conn_id


class MySqlOperator(SQLExecuteQueryOperator):
    def __init__(self, *, mysql_conn_id: str = "mysql_default", **kwargs: Any) -> None:
        super().__init__(**_common(kwargs, mysql_conn_id))
        self.mysql_conn_id = mysql_conn_id


class MsSqlOperator(SQLExecuteQueryOperator):
    def __init__(self, *, mssql_conn_id: str = "mssql_default", **kwargs: Any) -> None:
        super().__init__(**_common(kwargs, mssql_conn_id))
        self.mssql_conn_id = mssql_conn_id


class OracleOperator(SQLExecuteQueryOperator):
    def __init__(self, *, oracle_conn_id: str = "oracle_default", **kwargs: Any) -> None:
        super().__init__(**_common(kwargs, oracle_conn_id))
        self.oracle_conn_id = oracle_conn_id


class SqliteOperator(SQLExecuteQueryOperator):
    def __init__(self, *, sqlite_conn_id: str = "sqlite_default", **kwargs: Any) -> None:
        super().__init__(**_common(kwargs, sqlite_conn_id))
        self.sqlite_conn_id = sqlite_conn_id


class JdbcOperator(SQLExecuteQueryOperator):
    def __init__(self, *, jdbc_conn_id: str = "jdbc_default", **kwargs: Any) -> None:
        super().__init__(**_common(kwargs, jdbc_conn_id))


class VerticaOperator(SQLExecuteQueryOperator):
    def __init__(self, *, vertica_conn_id: str = "vertica_default", **kwargs: Any) -> None:
        super().__init__(**_common(kwargs, vertica_conn_id))


class TrinoOperator(SQLExecuteQueryOperator):
    def __init__(self, *, trino_conn_id: str = "trino_default", **kwargs: Any) -> None:
        super().__init__(**_common(kwargs, trino_conn_id))


class RedshiftSQLOperator(SQLExecuteQueryOperator):
    def __init__(self, *, redshift_conn_id: str = "redshift_default", **kwargs: Any) -> None:
        super().__init__(**_common(kwargs, redshift_conn_id))


class SnowflakeOperator(SQLExecuteQueryOperator):
    def __init__(
        self,
        *,
        snowflake_conn_id: str = "snowflake_default",
        warehouse: str | None = None,
        database: str | None = None,
        role: str | None = None,
        schema: str | None = None,
        authenticator: str | None = None,
        session_parameters: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        common = _common(
            kwargs,
            snowflake_conn_id,
            warehouse=warehouse,
            database=database,
            role=role,
            schema=schema,
            authenticator=authenticator,
            session_parameters=session_parameters,
        )
        # The common operator would take `database` for the schema.
        super().__init__(database=None, **common)
        self.snowflake_conn_id = snowflake_conn_id

    def _process_output(self, results: list[Any], descriptions: list[Sequence[Any]]) -> list[Any]:
        """Its rows were dictionaries."""
        names = ([column[0] for column in columns or ()] for columns in descriptions)
        return [
            [dict(zip(keys, row, strict=True)) for row in rows or ()]
            for keys, rows in zip(names, results, strict=True)
        ]
