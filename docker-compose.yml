# One container on SQLite, at localhost:8000:
#     docker compose up
# PostgreSQL with two replicas (at two ports of 8001 to 8009) and two workers:
#     docker compose --profile cluster up replica worker

x-linsep: &linsep
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# No key is needed while the ports are published on loopback. Before you publish them wider,
# set LINSEP_API_KEYS, and set LINSEP_ALLOWED_HOSTS to the names that clients use.
x-access: &access
  LINSEP_AUTH: "off"
  LINSEP_ALLOWED_HOSTS: ${LINSEP_ALLOWED_HOSTS:-linsep,replica}
  LINSEP_API_KEYS: ${LINSEP_API_KEYS:-}
  LINSEP_READ_KEYS: ${LINSEP_READ_KEYS:-}
  LINSEP_CALLERS: ${LINSEP_CALLERS:-}

x-database: &database
  LINSEP_DATABASE_URL: postgresql://linsep@postgres/linsep
  PGPASSWORD: ${POSTGRES_PASSWORD:-linsep}

x-cluster: &cluster
  <<: *linsep
  profiles: [cluster]
  # Each container takes its limit for its budget. With none, all four would count on the whole machine.
  mem_limit: ${LINSEP_CONTAINER_MEMORY:-4g}
  deploy:
    replicas: 2
  depends_on:
    postgres:
      condition: service_healthy

services:
  linsep:
    <<: *linsep
    environment: *access
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["models:/data"]

  replica:
    <<: *cluster
    environment:
      <<: [*access, *database]
      LINSEP_RUN_JOBS: "false"
    ports: ["127.0.0.1:8001-8009:8000"]

  worker:
    <<: *cluster
    command: [worker]
    environment: *database
    healthcheck:
      disable: true

  postgres:
    # From version 18 on, the volume is /var/lib/postgresql, and existing data needs pg_upgrade.
    image: postgres:17
    profiles: [cluster]
    restart: unless-stopped
    environment:
      POSTGRES_USER: linsep
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-linsep}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, linsep]
      interval: 2s
      retries: 30

volumes:
  models:
  postgres:
