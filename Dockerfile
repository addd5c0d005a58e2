ARG BASE=python:3.11-slim
FROM ${BASE}

ENV PATH=/opt/venv/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    WEBHOOKS_DATA_DIR=/data \
    HOST=0.0.0.0

WORKDIR /app
COPY requirements.txt ./
RUN python3 -m venv /opt/venv \
    && pip install --no-cache-dir --disable-pip-version-check --requirement requirements.txt

COPY config config
COPY merchants merchants
COPY webhooks webhooks
COPY manage.py Procfile ./
RUN python -m compileall -q . \
    && useradd --uid 10001 --no-create-home webhooks \
    && install -d -m 700 -o webhooks /data

USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python", "-c", \
    "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ.get('PORT', 8000))); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]

# Every process in one container. `compose.yaml` gives each line of the Procfile its own.
CMD ["python", "manage.py", "serve"]
