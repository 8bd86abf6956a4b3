# The default sandbox image. The base is Debian or Ubuntu. This file must suit Docker's classic builder.
# The agents and gh are not here: foundry adds them to any image. tmux is, as it is tiny and each session needs it.
ARG BASE
FROM $BASE
USER root

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      build-essential ca-certificates curl git git-lfs jq less nano ncurses-term \
      openssh-client pkg-config procps python-is-python3 python3 python3-dev \
      python3-pip python3-venv ripgrep tmux unzip xz-utils \
      $(command -v node >/dev/null || echo nodejs npm) \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/* \
 && if command -v corepack >/dev/null; then corepack enable; fi

ENTRYPOINT []
CMD ["bash"]
