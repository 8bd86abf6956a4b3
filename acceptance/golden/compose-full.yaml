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
  db:
    container_name: foundry-box-<id>-db
    cap_add:
      - CHOWN
      - DAC_OVERRIDE
      - FOWNER
      - KILL
      - NET_BIND_SERVICE
      - SETGID
      - SETPCAP
      - SETUID
      - SYS_CHROOT
    cap_drop:
      - ALL
    cpus: 1
    command:
      - sleep
      - infinity
    dns:
      - 127.0.0.2
    dns_search:
      - .
    entrypoint: null
    environment:
      MODE: test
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
    mem_limit: "1073741824"
    memswap_limit: "1073741824"
    networks:
      sandbox: {}
    pids_limit: 8192
    security_opt:
      - no-new-privileges:true
    volumes:
      - type: volume
        source: foundry-box-<id>_data-<id>
        target: /data
    healthcheck:
      test:
        - CMD
        - "true"
      timeout: 0s
      interval: 0s
      retries: 0
      start_period: 0s
  dev:
    container_name: foundry-box-<id>-dev
    cap_drop:
      - ALL
    cpus: 1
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
      GREETING: a $$b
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
      NO_PROXY: localhost,127.0.0.1,::1,0.0.0.0,db,web,box,<address>/27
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
      no_proxy: localhost,127.0.0.1,::1,0.0.0.0,db,web,box,<address>/27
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
    mem_limit: "1073741824"
    memswap_limit: "1073741824"
    networks:
      sandbox: null
    pids_limit: 8192
    read_only: true
    security_opt:
      - no-new-privileges:true
    shm_size: "1073741824"
    stop_signal: SIGTERM
    sysctls:
      net.ipv4.ip_unprivileged_port_start: "0"
    tmpfs:
      - /tmp:exec,mode=1777
      - /var/tmp:exec,mode=1777
      - /run:mode=1777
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
        source: <world>/foundry/repos/full-<id>/upstream.git/objects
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
        source: <world>/foundry/sandboxes/box/etc/passwd
        target: /etc/passwd
        read_only: true
      - type: bind
        source: <world>/foundry/sandboxes/box/etc/group
        target: /etc/group
        read_only: true
      - type: bind
        source: <world>/foundry/sandboxes/box/etc/ca-bundle.pem
        target: /etc/ssl/certs/ca-certificates.crt
        read_only: true
      - type: bind
        source: <world>/foundry/cache/relay
        target: /foundry/relay
        read_only: true
      - type: bind
        source: <world>/foundry/cache/tools/<cpu>
        target: /foundry/tools
        read_only: true
      - type: bind
        source: <world>/data
        target: /data
      - type: bind
        source: <world>/docs
        target: /docs
        read_only: true
      - type: volume
        source: foundry-box-<id>_dev-workspace-node-modules-<id>
        target: /workspace/node_modules
    working_dir: /workspace
    healthcheck:
      disable: true
    stdin_open: true
  web:
    container_name: foundry-box-<id>-web
    cap_add:
      - CHOWN
      - DAC_OVERRIDE
      - FOWNER
      - KILL
      - NET_BIND_SERVICE
      - SETGID
      - SETPCAP
      - SETUID
      - SYS_CHROOT
    cap_drop:
      - ALL
    cpus: 1
    command: null
    dns:
      - 127.0.0.2
    dns_search:
      - .
    entrypoint: null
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
    mem_limit: "1073741824"
    memswap_limit: "1073741824"
    networks:
      sandbox: {}
    pids_limit: 8192
    security_opt:
      - no-new-privileges:true
    volumes:
      - type: bind
        source: <world>/foundry/sandboxes/box/services/web-0
        target: /site
        read_only: true
    depends_on:
      db:
        condition: service_healthy
        required: true
volumes:
  foundry-box-<id>_data-<id>:
    name: foundry-box-<id>_data-<id>
    labels:
      dev.foundry.home: ""
      dev.foundry.id: <id>
      dev.foundry.name: box
  foundry-box-<id>_dev-workspace-node-modules-<id>:
    name: foundry-box-<id>_dev-workspace-node-modules-<id>
    labels:
      dev.foundry.home: ""
      dev.foundry.id: <id>
      dev.foundry.name: box
