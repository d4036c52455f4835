# docker compose up                      the API on http://127.0.0.1:8000
# docker compose up --scale worker=3     with more workers
name: dualgap

x-dualgap: &dualgap
  build: .
  init: true
  restart: unless-stopped
  volumes:
    - data:/data
  env_file:
    - path: .env # optional: DUALGAP_API_KEYS, limits, POSTGRES_PASSWORD
      required: false
  environment:
    DUALGAP_BROKER_URL: redis://redis:6379
    DUALGAP_DATABASE_URL: postgresql://dualgap:${POSTGRES_PASSWORD:-dualgap}@postgres:5432/dualgap
    # Safe only while the port below is published on loopback. Keys, if set, are still required.
    DUALGAP_ALLOW_UNAUTHENTICATED: "true"
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

services:
  api:
    <<: *dualgap
    command: [dualgap, serve, --host, 0.0.0.0]
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/readyz")
      interval: 10s
      start_period: 30s

  worker:
    <<: *dualgap
    command: [dualgap, worker]
    healthcheck:
      test: [CMD-SHELL, 'celery --broker "$$DUALGAP_BROKER_URL" inspect ping | grep "@$$(hostname): OK"']
      interval: 60s
      start_period: 180s

  redis:
    image: redis:7-alpine
    # Nothing needs saving: jobs whose messages are lost are sent again from the database.
    command: [redis-server, --save, ""]
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s

  postgres:
    image: postgres:15-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: dualgap
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-dualgap}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, dualgap]
      interval: 2s
      retries: 30

volumes:
  data:
  postgres:
