# Any image with Python 3.14, its venv module and glibc will do as a base.
ARG BASE=python:3.14-slim

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY requirements/runtime.txt .
RUN python -m venv /opt/venv \
 && /opt/venv/bin/pip install --no-deps --only-binary :all: --requirement runtime.txt
COPY pyproject.toml README.md LICENSE ./
COPY aggregator aggregator
COPY schemas schemas
RUN /opt/venv/bin/pip install --no-deps . \
 && /opt/venv/bin/pip check \
 && /opt/venv/bin/pip uninstall --yes pip

FROM ${BASE}
LABEL org.opencontainers.image.title="crd-openapi-aggregator" \
      org.opencontainers.image.description="OpenAPI documents for Kubernetes CRDs" \
      org.opencontainers.image.licenses="Apache-2.0"
# The base has no bytecode for the standard library, and a read-only root would compile it at every start.
RUN python -c "import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2)"
COPY --from=build /opt/venv /opt/venv
# glibc would give each thread a heap of its own, and keep what that thread once needed.
ENV PATH=/opt/venv/bin:$PATH \
    MALLOC_ARENA_MAX=2 \
    CRD_OPENAPI_BIND=0.0.0.0:8080
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["crd-openapi"]
CMD ["serve", "--cluster"]
