# Any Debian image with Python 3.11 or later and its venv module will do.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
ARG EXTRAS=s3
RUN python3 -m venv /opt/coview && python3 -m venv /opt/uv && /opt/uv/bin/pip install uv
WORKDIR /source
# The dependencies come first, in a layer that a change to the code does not rebuild.
COPY pyproject.toml requirements.lock ./
RUN /opt/uv/bin/uv pip install --python /opt/coview/bin/python --no-cache --compile-bytecode \
    --constraint requirements.lock --requirements pyproject.toml --extra "${EXTRAS}"
COPY . .
RUN /opt/uv/bin/uv pip install --python /opt/coview/bin/python --no-cache --compile-bytecode \
    --no-deps .

FROM ${BASE}
# LightGBM's wheel expects the system's OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home --home-dir /scratch coview
COPY --from=build /opt/coview /opt/coview
# The demo builds and serves, and so compiles the kernels. A pod takes the best level that it can run.
ARG CPU_LEVELS="x86-64-v3 x86-64-v2"
RUN for level in $(/opt/coview/bin/python -m coview.runtime.precompiled ${CPU_LEVELS}); do \
        NUMBA_CPU_NAME=$level NUMBA_CPU_FEATURES= XDG_CACHE_HOME=/tmp/cache \
        NUMBA_CACHE_DIR=/opt/coview/share/coview/kernels/$level /opt/coview/bin/coview demo || exit 1; \
    done \
    && chmod -R a+rX /opt/coview/share && rm -rf /tmp/cache
# Nothing is written outside /scratch, so the root can be read-only.
ENV PATH=/opt/coview/bin:$PATH \
    HOME=/scratch \
    TMPDIR=/scratch \
    NUMBA_CACHE_DIR=/scratch/numba
USER 10001:10001
WORKDIR /scratch
ENTRYPOINT ["coview"]
CMD ["--help"]
