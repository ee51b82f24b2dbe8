# From the repository's root: docker build --tag tidewheel:local --file deploy/Dockerfile .
FROM python:3.12-slim-bookworm AS wheel
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN pip wheel --no-deps --wheel-dir /wheels .

FROM python:3.12-slim-bookworm
# What your tasks import, such as "requests pandas".
ARG PIP_PACKAGES=""
COPY constraints.txt /tmp/
COPY --from=wheel /wheels /tmp/wheels
RUN pip install --no-cache-dir --constraint /tmp/constraints.txt \
        "$(echo /tmp/wheels/*.whl)[postgres,celery]" $PIP_PACKAGES \
    && rm -r /tmp/wheels /tmp/constraints.txt

COPY deploy/as-owner /opt/tidewheel/bin/tidewheel
RUN chmod 755 /opt/tidewheel/bin/tidewheel \
    && ln -s tidewheel /opt/tidewheel/bin/airflow \
    && useradd --uid 50000 --user-group airflow \
    && install -d -o airflow -g airflow /opt/airflow /opt/airflow/dags /opt/airflow/state

ENV PATH=/opt/tidewheel/bin:$PATH
ENV AIRFLOW_HOME=/opt/airflow
ENV TIDEWHEEL_HOME=/opt/airflow/state
ENV TIDEWHEEL_HOST=0.0.0.0
WORKDIR /opt/airflow
EXPOSE 8080
CMD ["tidewheel", "standalone"]
