# Three NATS servers, two muster servers and two nodes. See docs/cluster.md.
#
#   docker build -t muster:local .
#   (umask 077; docker run --rm muster:local cluster secrets > .env)
#   docker compose up -d
#   export MUSTER_URL=http://127.0.0.1:7420,http://127.0.0.1:7421
#   export MUSTER_TOKEN=$(docker compose run --rm -T --entrypoint cat setup /keys/workspace/key)
name: muster

x-nats: &nats
  image: nats:2.15.3-alpine
  command: ["--config", "/etc/nats/muster/cluster.conf"]
  restart: unless-stopped
  networks: [log]
  healthcheck:
    test: ["CMD", "wget", "-q", "-O", "/dev/null", "http://127.0.0.1:8222/healthz?js-enabled-only=true"]
    interval: 5s
    start_period: 30s

x-nats-environment: &nats-environment
  NATS_LISTEN: 0.0.0.0:4222
  NATS_CLUSTER_LISTEN: 0.0.0.0:6222
  NATS_MONITOR: 127.0.0.1:8222
  NATS_STORE: /data
  NATS_MUSTER_USER: ${NATS_MUSTER_USER:?write .env with muster cluster secrets}
  NATS_MUSTER_ISSUER: ${NATS_MUSTER_ISSUER:?write .env with muster cluster secrets}
  NATS_ROUTE_PASSWORD: ${NATS_ROUTE_PASSWORD:?write .env with muster cluster secrets}
  NATS_ROUTES: >-
    ["nats://route:${NATS_ROUTE_PASSWORD}@nats-1:6222",
    "nats://route:${NATS_ROUTE_PASSWORD}@nats-2:6222",
    "nats://route:${NATS_ROUTE_PASSWORD}@nats-3:6222"]

x-muster: &muster
  image: muster:local
  pull_policy: never
  restart: unless-stopped

x-server: &server
  <<: *muster
  command: ["serve", "--data", "/data", "--listen", "0.0.0.0:7420"]
  networks: [log, api]
  stop_grace_period: 30s
  depends_on:
    nats-1: {condition: service_healthy}
    nats-2: {condition: service_healthy}
    nats-3: {condition: service_healthy}
  healthcheck:
    test: ["CMD", "wget", "-q", "-O", "/dev/null", "http://127.0.0.1:7420/readyz"]
    interval: 5s
    start_period: 1m

x-server-environment: &server-environment
  MUSTER_NATS: nats://nats-1:4222,nats://nats-2:4222,nats://nats-3:4222
  MUSTER_NATS_ADVERTISE: nats://127.0.0.1:4222,nats://127.0.0.1:4223,nats://127.0.0.1:4224
  MUSTER_NATS_SEED: ${MUSTER_NATS_SEED:?write .env with muster cluster secrets}
  MUSTER_SEAL_KEY: ${MUSTER_SEAL_KEY:?write .env with muster cluster secrets}
  MUSTER_ADMIN_TOKEN: ${MUSTER_ADMIN_TOKEN:?write .env with muster cluster secrets}

x-node: &node
  <<: *muster
  command: ["node", "run", "--data", "/data", "--token-file", "/enrolment/token", "--harness", "sh=sh"]
  init: true
  networks: [api]
  depends_on:
    setup: {condition: service_completed_successfully}
  healthcheck:
    test: ["CMD-SHELL", 'muster nodes "$$MUSTER_NAME" --json --token-file /enrolment/health | grep -q ''"ready": *true''']
    interval: 15s
    start_period: 30s

x-servers: &servers http://muster-1:7420,http://muster-2:7420

services:
  nats-1:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats-1}
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["nats-1:/data", "./deploy/nats:/etc/nats/muster:ro"]
  nats-2:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats-2}
    ports: ["127.0.0.1:4223:4222"]
    volumes: ["nats-2:/data", "./deploy/nats:/etc/nats/muster:ro"]
  nats-3:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats-3}
    ports: ["127.0.0.1:4224:4222"]
    volumes: ["nats-3:/data", "./deploy/nats:/etc/nats/muster:ro"]

  muster-1:
    <<: *server
    build: .
    environment: {<<: *server-environment, MUSTER_ADVERTISE: "http://muster-1:7420"}
    ports: ["127.0.0.1:7420:7420"]
    volumes: ["muster-1:/data"]
  muster-2:
    <<: *server
    environment: {<<: *server-environment, MUSTER_ADVERTISE: "http://muster-2:7420"}
    ports: ["127.0.0.1:7421:7420"]
    volumes: ["muster-2:/data"]

  # Runs once, and makes a workspace and the nodes' tokens.
  setup:
    <<: *muster
    restart: "no"
    entrypoint: ["sh", "/setup.sh", "/keys", "node-1", "node-2"]
    networks: [api]
    environment:
      MUSTER_URL: *servers
      MUSTER_ADMIN_TOKEN: ${MUSTER_ADMIN_TOKEN}
    depends_on:
      muster-1: {condition: service_healthy}
      muster-2: {condition: service_healthy}
    volumes:
      - ./deploy/setup.sh:/setup.sh:ro
      - workspace-key:/keys/workspace
      - node-1-tokens:/keys/node-1
      - node-2-tokens:/keys/node-2

  node-1:
    <<: *node
    environment: {MUSTER_URL: *servers, MUSTER_NAME: node-1}
    volumes: ["node-1:/data", "node-1-tokens:/enrolment:ro"]
  node-2:
    <<: *node
    environment: {MUSTER_URL: *servers, MUSTER_NAME: node-2}
    volumes: ["node-2:/data", "node-2-tokens:/enrolment:ro"]

# Agents run on the nodes, which are kept off the network that NATS is on.
networks:
  log:
  api:

volumes:
  nats-1:
  nats-2:
  nats-3:
  muster-1:
  muster-2:
  node-1:
  node-2:
  workspace-key:
  node-1-tokens:
  node-2-tokens:
