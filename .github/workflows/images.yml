name: Images

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  smoke-test:
    name: ${{ matrix.architecture }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Build the image
        run: docker build --platform linux/${{ matrix.architecture }} --target cpu --tag skipcast .
      - name: Start one container under a NAS's user id, and wait until it is healthy
        run: |
          mkdir data cache
          docker run --detach --name skipcast --user "$(id -u):$(id -g)" --publish 127.0.0.1:8470:8470 \
            --volume "$PWD/data:/data" --volume "$PWD/cache:/cache" skipcast
          timeout 600 sh -c 'until docker inspect --format "{{.State.Health.Status}}" skipcast | grep -qx healthy; do sleep 5; done'
          curl --fail --silent http://127.0.0.1:8470/health | jq --exit-status '.workers == 1'
      - name: Cut an episode
        run: |
          cp tests/fixtures/episode.mp3 data/
          docker exec skipcast skipcast cut /data/episode.mp3 -o /data/clean.mp3
          test "$(stat --format %s data/clean.mp3)" -lt "$(($(stat --format %s data/episode.mp3) * 9 / 10))"
          docker stop skipcast
      - name: Start Compose with no .env, and wait until it is healthy
        run: |
          docker compose up --wait --wait-timeout 900
          curl --fail --silent http://127.0.0.1:8470/health | jq --exit-status '.workers == 1'
      - name: Load cuBLAS in the CUDA image
        if: matrix.architecture == 'amd64'
        run: |
          docker build --target cuda --tag skipcast-cuda .
          docker run --rm --entrypoint python skipcast-cuda -c 'from skipcast.models.speech.cuda import load_cublas; load_cublas()'
      - name: Print the logs
        if: failure()
        run: docker logs skipcast; docker compose logs
