# docker compose up                  the app, Redis and a CPU worker
# docker compose --profile gpu up    a CUDA worker as well
# Settings come from the environment or an optional .env file; see docs/operating.md.
name: skipcast

x-shared-environment: &shared-environment
  SKIPCAST_REDIS_URL: ${SKIPCAST_REDIS_URL:-redis://redis:6379}
  SKIPCAST_WORKER_TOKEN: ${SKIPCAST_WORKER_TOKEN:-}
  # The app writes the worker token here, so that workers need not mount its data.
  SKIPCAST_WORKER_TOKEN_FILE: /token/worker_token

x-worker-environment: &worker-environment
  <<: *shared-environment
  SKIPCAST_APP_URL: ${SKIPCAST_APP_URL:-http://app:8470}
  SKIPCAST_TAGGER: ${SKIPCAST_TAGGER:-}
  SKIPCAST_MULTIMODAL: ${SKIPCAST_MULTIMODAL:-}
  SKIPCAST_HEARTBEAT_FILE: /tmp/heartbeat

x-worker: &worker
  command: [worker]
  volumes: ["${SKIPCAST_CACHE:-models}:/cache", "token:/token:ro"]
  depends_on:
    app: {condition: service_healthy}
    redis: {condition: service_healthy}
  healthcheck:
    test: [CMD-SHELL, find "$$SKIPCAST_HEARTBEAT_FILE" -mmin -1 | grep -q .]
    start_period: 10m
  restart: unless-stopped

services:
  app:
    build: {context: ., target: cpu}
    command: [serve]
    environment:
      <<: *shared-environment
      SKIPCAST_TOKEN: ${SKIPCAST_TOKEN:-}
      SKIPCAST_BASE_URL: ${SKIPCAST_BASE_URL:-}
      SKIPCAST_ALLOW_HOSTS: ${SKIPCAST_ALLOW_HOSTS:-}
      SKIPCAST_PROXY_URL: ${SKIPCAST_PROXY_URL:-}
      SKIPCAST_MTBFP: ${SKIPCAST_MTBFP:-}
      SKIPCAST_POLL_MINUTES: ${SKIPCAST_POLL_MINUTES:-}
      SKIPCAST_DISK_GB: ${SKIPCAST_DISK_GB:-}
      SKIPCAST_KEEP_DAYS: ${SKIPCAST_KEEP_DAYS:-}
      SKIPCAST_WEBHOOK_URL: ${SKIPCAST_WEBHOOK_URL:-}
      SKIPCAST_WEBHOOK_MINUTES: ${SKIPCAST_WEBHOOK_MINUTES:-}
      SKIPCAST_ADVERTISERS: ${SKIPCAST_ADVERTISERS:-}
      SKIPCAST_DIRECTORY_URL: ${SKIPCAST_DIRECTORY_URL:-}
    ports: ["${SKIPCAST_PUBLISH:-${SKIPCAST_HOST:-127.0.0.1}:${SKIPCAST_PORT:-8470}}:8470"]
    volumes: ["${SKIPCAST_DATA:-data}:/data", "token:/token"]
    depends_on: [redis]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from http.client import HTTPConnection as C; c = C("127.0.0.1:8470"); c.request("GET", "/health"); exit(c.getresponse().status != 200)
      interval: 10s
      start_period: 5m
    restart: unless-stopped

  redis:
    image: redis:8-alpine
    # Nothing in Redis needs keeping: the app's database says what is left to do.
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, volatile-lru]
    healthcheck:
      test: [CMD, redis-cli, -u, "redis://127.0.0.1:6379", ping]
      interval: 10s
    restart: unless-stopped

  worker:
    <<: *worker
    build: {context: ., target: cpu}
    environment:
      <<: *worker-environment
      SKIPCAST_DEVICE: ${SKIPCAST_DEVICE:-}
      SKIPCAST_WHISPER: ${SKIPCAST_WHISPER:-}

  gpu-worker:
    <<: *worker
    build: {context: ., target: cuda}
    environment:
      <<: *worker-environment
      SKIPCAST_DEVICE: cuda
      SKIPCAST_WHISPER: ${SKIPCAST_GPU_WHISPER:-}
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

volumes:
  data:
  models:
  token:
