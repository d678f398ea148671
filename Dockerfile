FROM python:3.15-slim AS build
RUN python -m venv /opt/linsep
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY service service
RUN /opt/linsep/bin/pip install --no-cache-dir --constraint constraints.txt .
# For this machine's CPU. On another model, the container compiles the kernels when it starts.
RUN NUMBA_CACHE_DIR=/var/cache/linsep /opt/linsep/bin/python -m linsep.workers.precompilation

FROM python:3.15-slim
RUN useradd --uid 10001 --no-create-home --home-dir /data linsep \
    && install --directory --owner linsep --mode 700 /data
COPY --from=build /opt/linsep /opt/linsep
COPY --from=build --chown=linsep /var/cache/linsep /var/cache/linsep
ENV PATH=/opt/linsep/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/linsep \
    LINSEP_DATABASE_URL=sqlite:////data/linsep.db
USER 10001
VOLUME /data
EXPOSE 8000
# trust_env=False bypasses the proxy that Docker's client may configure.
HEALTHCHECK --interval=10s --start-period=180s \
    CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:8000/ready', trust_env=False).raise_for_status()"]
ENTRYPOINT ["linsep"]
# Needs LINSEP_API_KEYS, or LINSEP_AUTH=off.
CMD ["serve", "--host", "0.0.0.0"]
