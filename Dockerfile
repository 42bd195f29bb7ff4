FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml README.md ./
COPY operator operator
COPY crds crds
COPY manifests manifests
COPY examples examples
RUN python -m venv /opt/muster
RUN /opt/muster/bin/pip install --no-cache-dir .

FROM python:3.11-slim
COPY --from=build /opt/muster /opt/muster
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/opt/muster/bin/muster"]
CMD ["run", "--listen=0.0.0.0:8080"]
