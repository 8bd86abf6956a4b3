name: foundry-box-<id>
networks:
  sandbox:
    name: foundry-box-<id>
    driver: bridge
    driver_opts:
      com.docker.network.bridge.inhibit_ipv4: "true"
    ipam:
      config:
        - subnet: <address>/27
    internal: true
    labels:
      dev.foundry.home: ""
      dev.foundry.id: <id>
      dev.foundry.name: box
    enable_ipv6: false
services:
  dev:
    container_name: foundry-box-<id>-dev
    cap_drop:
      - ALL
    command:
      - guest
    dns:
      - 127.0.0.2
    dns_search:
      - .
    entrypoint:
      - /foundry/relay
    environment:
      AWS_CA_BUNDLE: /foundry/etc/ca-bundle.pem
      CARGO_HOME: /home/dev/.cargo
      CARGO_HTTP_CAINFO: /foundry/etc/ca-bundle.pem
      COREPACK_ENABLE_DOWNLOAD_PROMPT: "0"
      COREPACK_HOME: /home/dev/.cache/corepack
      CURL_CA_BUNDLE: /foundry/etc/ca-bundle.pem
      FOUNDRY_PATH: /home/dev/.local/bin:/home/dev/go/bin:/home/dev/.cargo/bin:/home/dev/.local/share/pnpm:/home/dev/.local/share/pnpm/bin:/home/dev/.gem/bin:/foundry/etc/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
      FOUNDRY_SANDBOX: box
      GEM_HOME: /home/dev/.gem
      GIT_SSL_CAINFO: /foundry/etc/ca-bundle.pem
      GOPATH: /home/dev/go
      GRADLE_OPTS: -Djavax.net.ssl.trustStore=/foundry/etc/ca-bundle.jks
      GRPC_DEFAULT_SSL_ROOTS_FILE_PATH: /foundry/etc/ca-bundle.pem
      HOME: /home/dev
      HTTPS_PROXY: http://127.0.0.2:3128
      HTTP_PROXY: http://127.0.0.2:3128
      IS_SANDBOX: "1"
      JAVA_TOOL_OPTIONS: -Djavax.net.ssl.trustStore=/foundry/etc/ca-bundle.jks
      LANG: C.UTF-8
      MAVEN_OPTS: -Djavax.net.ssl.trustStore=/foundry/etc/ca-bundle.jks
      NODE_EXTRA_CA_CERTS: /foundry/etc/ca-bundle.pem
      NODE_USE_ENV_PROXY: "1"
      NO_PROXY: localhost,127.0.0.1,::1,0.0.0.0,box,<address>/27
      NPM_CONFIG_PREFIX: /home/dev/.local
      PATH: /home/dev/.local/bin:/home/dev/go/bin:/home/dev/.cargo/bin:/home/dev/.local/share/pnpm:/home/dev/.local/share/pnpm/bin:/home/dev/.gem/bin:/foundry/etc/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
      PIP_BREAK_SYSTEM_PACKAGES: "1"
      PIP_CERT: /foundry/etc/ca-bundle.pem
      PNPM_HOME: /home/dev/.local/share/pnpm
      REQUESTS_CA_BUNDLE: /foundry/etc/ca-bundle.pem
      SHELL: /bin/bash
      SSL_CERT_FILE: /foundry/etc/ca-bundle.pem
      USER: dev
      http_proxy: http://127.0.0.2:3128
      https_proxy: http://127.0.0.2:3128
      no_proxy: localhost,127.0.0.1,::1,0.0.0.0,box,<address>/27
    hostname: box
    image: foundry-test:latest
    init: false
    labels:
      dev.foundry.home: ""
      dev.foundry.id: <id>
      dev.foundry.name: box
    logging:
      driver: json-file
      options:
        max-file: "2"
        max-size: 10m
    mem_limit: "8589934592"
    memswap_limit: "8589934592"
    networks:
      sandbox: null
    pids_limit: 8192
    security_opt:
      - no-new-privileges:true
    shm_size: "1073741824"
    stop_signal: SIGTERM
    sysctls:
      net.ipv4.ip_unprivileged_port_start: "0"
    tmpfs:
      - /tmp:exec,mode=1777
      - /var/tmp:exec,mode=1777
      - /run:mode=1777,uid=<uid>,gid=<gid>
    user: <uid>:<gid>
    volumes:
      - type: bind
        source: <world>/foundry/worktrees/box
        target: /workspace
      - type: bind
        source: <world>/foundry/sandboxes/box/etc/git-cover
        target: /workspace/.git
        read_only: true
      - type: bind
        source: <world>/foundry/sandboxes/box/guest/git
        target: /foundry/git
      - type: bind
        source: <world>/foundry/repos/app-<id>/upstream.git/objects
        target: /foundry/objects
        read_only: true
      - type: bind
        source: <world>/foundry/sandboxes/box/guest/home
        target: /home/dev
      - type: bind
        source: <world>/foundry/sandboxes/box/etc
        target: /foundry/etc
        read_only: true
      - type: bind
        source: <world>/foundry/cache/relay
        target: /foundry/relay
        read_only: true
      - type: bind
        source: <world>/foundry/cache/tools/<cpu>
        target: /foundry/tools
        read_only: true
    working_dir: /workspace
    healthcheck:
      disable: true
    stdin_open: true
