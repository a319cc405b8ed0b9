# Any Debian base with Python 3.11 or later, and its venv module, will do.
ARG BASE=docker.io/library/python:3.11-slim

# hadolint ignore=DL3006
FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY app app
COPY models models
RUN python3 -m venv /opt/keensight && /opt/keensight/bin/pip install --no-cache-dir .

# hadolint ignore=DL3006
FROM ${BASE}
COPY --from=build /opt/keensight /opt/keensight
ENV PATH=/opt/keensight/bin:$PATH KEENSIGHT_DATA_DIR=/data KEENSIGHT_CACHE_DIR=/cache
RUN useradd --uid 10001 --no-create-home keensight && install --directory --owner keensight /data /cache
USER 10001
RUN keensight warm
# On a read-only file system these stay writable: another CPU compiles its own kernels, and uploads are spooled.
VOLUME ["/data", "/cache", "/tmp"]
EXPOSE 8000
HEALTHCHECK --start-period=180s --interval=10s \
    CMD ["python3", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz', timeout=5)"]
ENTRYPOINT ["keensight"]
CMD ["serve", "--host", "0.0.0.0"]
