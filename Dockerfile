FROM python:3.14-slim AS base
COPY pyproject.toml constraints.txt README.md /source/
COPY src /source/src
RUN pip install --no-cache-dir --constraint /source/constraints.txt --build-constraint /source/constraints.txt /source \
    && mv /source/constraints.txt /usr/local/share/ \
    && rm -r /source \
    && useradd --uid 1000 --create-home skipcast \
    && install -d -o skipcast -g skipcast /data /cache /token
ENV SKIPCAST_DATA=/data SKIPCAST_CACHE=/cache HF_HOME=/cache/huggingface SKIPCAST_HOST=0.0.0.0 \
    SKIPCAST_HEARTBEAT_FILE=/tmp/heartbeat
EXPOSE 8470
# Healthy while this container's worker has its models loaded and the server accepts its heartbeats.
HEALTHCHECK --start-period=10m CMD find "$SKIPCAST_HEARTBEAT_FILE" -mmin -1 | grep -q .
ENTRYPOINT ["skipcast"]
CMD ["serve"]

# The `cuda` extra. The driver comes from the NVIDIA container toolkit.
FROM base AS cuda
RUN pip install --no-cache-dir --constraint /usr/local/share/constraints.txt nvidia-cublas-cu12
ENV SKIPCAST_DEVICE=cuda
USER skipcast

FROM base AS cpu
USER skipcast
