version: "3.8"
services:
  app:
    image: foundry-test:latest
    command: sleep infinity
    env_file: shop.env
    volumes:
      - .:/workspaces/shop:cached
      - modules:/workspaces/shop/node_modules
    depends_on:
      seed: {condition: service_completed_successfully}
  db:
    image: foundry-postgres:latest
    container_name: shop-db
    restart: unless-stopped
    stop_signal: SIGINT
    environment:
      POSTGRES_PASSWORD: ${DB_PASSWORD:-letmein}
    ports: ["5433:5432"]
    volumes:
      - ./init.sql:/docker-entrypoint-initdb.d/init.sql
    healthcheck:
      test: pg_isready -h localhost
      interval: 2s
      retries: 500
  seed:
    image: foundry-postgres:latest
    env_file: shop.env
    command: [psql, -U, postgres, -c, "insert into items values ('tea') on conflict do nothing"]
    depends_on:
      db: {condition: service_healthy}
  admin:
    image: foundry-test:latest
    profiles: [tools]
    init: true
    working_dir: /site
    volumes: [.:/site:ro]
    command: python3 -m http.server 8000
    healthcheck: {test: curl -f localhost:8000, interval: 2s, retries: 500}
volumes:
  modules:
