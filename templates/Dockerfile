# The default sandbox image. The base is Debian or Ubuntu, with Node 20 or later
# installed or packaged. This file must suit Docker's classic builder.
ARG BASE
FROM $BASE
USER root

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      build-essential ca-certificates curl gh git git-lfs jq less nano ncurses-term \
      openssh-client pkg-config procps python-is-python3 python3 python3-dev \
      python3-pip python3-venv ripgrep tmux unzip xz-utils \
      $(command -v node >/dev/null || echo nodejs npm) \
 && rm -rf /var/lib/apt/lists/*

RUN node -e 'process.exit(parseInt(process.versions.node) >= 20 ? 0 : 1)' \
 || { echo "the agents need Node 20 or later, and the base image gives $(node --version)" >&2; exit 1; }

# The host's registry and certificates serve this step alone.
COPY npm/ /tmp/npm/
RUN export HOME=/tmp/npm \
 && if [ -s /tmp/npm/ca.pem ]; then export NODE_EXTRA_CA_CERTS=/tmp/npm/ca.pem; fi \
 && if [ -s /tmp/npm/registry ]; then export npm_config_registry="$(cat /tmp/npm/registry)"; fi \
 && npm install --global --prefix /usr/local --no-fund --no-audit \
      @anthropic-ai/claude-code @openai/codex @google/gemini-cli opencode-ai \
      $(command -v corepack >/dev/null || echo corepack@0.34) \
 && corepack enable \
 && rm -rf /tmp/* /tmp/.[!.]*

ENTRYPOINT []
CMD ["bash"]
