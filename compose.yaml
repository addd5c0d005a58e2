# The Procfile's processes with PostgreSQL and Redis, on one machine. See docs/operations.md.
name: payment-webhooks

x-process: &process
  build: .
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  env_file: .env
  environment:
    DATABASE_URL: postgresql://webhooks:${POSTGRES_PASSWORD:?Set it in .env}@postgres/webhooks
    REDIS_URL: redis://redis:6379/0
  depends_on:
    release: { condition: service_completed_successfully }

# The image's health check asks the web process, which these containers do not have.
x-background: &background
  <<: *process
  healthcheck: { disable: true }

services:
  release:
    <<: *background
    command: python manage.py migrate --noinput
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }
  web:
    <<: *process
    command: python manage.py start web
    # Loopback only: a proxy that ends TLS belongs in front.
    ports: ["127.0.0.1:8000:8000"]
  dispatcher:
    <<: *background
    command: python manage.py start dispatcher
    ulimits: { nofile: 16384 }
  worker:
    <<: *background
    command: python manage.py start worker
  beat:
    <<: *background
    command: python manage.py start beat

  postgres:
    image: postgres:15
    restart: unless-stopped
    command: postgres -c max_connections=200
    shm_size: 256m
    environment:
      POSTGRES_USER: webhooks
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that makes the database listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=webhooks]
      interval: 2s
      retries: 30
  redis:
    image: redis:7
    restart: unless-stopped
    command: redis-server --appendonly yes --maxmemory-policy noeviction
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

volumes:
  postgres:
  redis:
