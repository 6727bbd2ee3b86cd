# docs/reference/operating.md gives the three commands that start this.
name: cogdx

x-cogdx: &cogdx
  build: .
  restart: unless-stopped
  stop_grace_period: 15s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Any other setting, such as COGDX_KEEP_DAYS, goes in .env too.
  env_file: [{path: .env, required: false}]
  environment:
    COGDX_DATABASE_URL: postgresql://cogdx@postgres:5432/cogdx
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    COGDX_BROKER_URL: redis://:${REDIS_PASSWORD:?Set REDIS_PASSWORD in .env, to letters and digits}@redis:6379/0
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  api:
    <<: *cogdx
    command: [serve, --only, api]
    ports: ["127.0.0.1:8000:8000"]

  # Each runs one job at a time: docker compose up --scale worker=N
  worker:
    <<: *cogdx
    command: [serve, --only, workers, --workers, "1"]
    scale: 2
    # The image's check is of the API.
    healthcheck: {disable: true}

  scheduler:
    <<: *cogdx
    command: [serve, --only, scheduler]
    healthcheck: {disable: true}

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: cogdx
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, cogdx]
      interval: 3s
      retries: 20

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --requirepass, "${REDIS_PASSWORD:?Set REDIS_PASSWORD in .env, to letters and digits}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Set REDIS_PASSWORD in .env, to letters and digits}
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 3s
      retries: 20

volumes:
  postgres:
  redis:
