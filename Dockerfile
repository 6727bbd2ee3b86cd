FROM python:3.11-slim AS build
WORKDIR /opt/source
COPY pyproject.toml README.md ./
COPY core core
COPY service service
COPY worker worker
RUN python -m venv /opt/cogdx \
    && /opt/cogdx/bin/pip wheel --quiet --no-cache-dir --no-deps --wheel-dir /opt/wheel . \
    && /opt/cogdx/bin/pip install --quiet --no-cache-dir "$(echo /opt/wheel/cogdx-*.whl)[formats]"

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home cogdx && install -d -o cogdx -m 700 /opt/state /opt/kernels
COPY --from=build /opt/cogdx /opt/cogdx
USER 10001
WORKDIR /opt/state
ENV PATH=/opt/cogdx/bin:$PATH
ENV NUMBA_CACHE_DIR=/opt/kernels
ENV COGDX_HOME=/opt/state
ENV COGDX_HOST=0.0.0.0
ENV COGDX_PORT=8000
RUN python -c "from cogdx.jobs.warmup import compile_kernels; compile_kernels()"
VOLUME /opt/state
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=5m \
    CMD python -c "import http.client as h, sys; c = h.HTTPConnection('127.0.0.1', $COGDX_PORT); c.request('GET', '/healthz'); sys.exit(c.getresponse().status != 200)"
ENTRYPOINT ["cogdx"]
CMD ["serve"]
