#!/bin/sh
# Installs the programs that the tests drive, where they are missing. The proxy itself needs none of them.
set -eu
tools="$1/tools"
PATH="$tools/bin:$PATH"

missing=""
for program in redis-server ffmpeg mpv chromium; do
    command -v "$program" >/dev/null || missing="$missing $program"
done
if [ -n "$missing" ] && command -v apt-get >/dev/null; then
    sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
elif [ -n "$missing" ] && command -v brew >/dev/null; then
    brew install $(echo "$missing" | sed 's/redis-server/redis/')
elif [ -n "$missing" ]; then
    echo "Install these first:$missing" >&2
    exit 1
fi

# Compose checks docker-compose.yml, and actionlint the workflows. Neither needs a Docker engine.
if [ ! -x "$tools/bin/actionlint" ] && command -v micromamba >/dev/null; then
    rm -rf "$tools"
    micromamba create -q -y -p "$(cd "$1" && pwd)/tools" -c conda-forge docker-compose actionlint
fi

# LanguageBind needs an older transformers, so it gets a folder of its own, and shares the environment's torch.
if [ ! -d "$tools/languagebind" ]; then
    "$1/bin/pip" install --quiet --no-deps --no-compile --upgrade --target "$tools/languagebind.new" \
        languagebind==0.1.0 transformers==4.57.6 huggingface-hub==0.36.2 tokenizers==0.22.2 peft==0.18.1 \
        accelerate==1.16.0 torchaudio==2.11.1 einops psutil requests urllib3 charset-normalizer certifi
    # These need CUDA, which a CPU build of torch lacks. The filter bank is plain Python.
    rm -f "$tools"/languagebind.new/torchaudio/lib/*.so
    mv "$tools/languagebind.new" "$tools/languagebind"
fi
