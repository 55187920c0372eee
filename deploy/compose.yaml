# A cluster of three nodes and Valkey on one Linux machine. docs/guides/run-a-cluster.md explains it.
#
#   docker compose up --detach                                          only for this machine
#   LISTEN=0.0.0.0 ADVERTISE=203.0.113.10 docker compose up --detach    for everyone
name: pinhole

x-pinhole: &pinhole
  image: pinhole
  build: ..
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-node: &node
  <<: *pinhole
  # A published port may pass through a proxy, which would hide the players' addresses.
  network_mode: host
  restart: unless-stopped
  # Longer than drain_seconds.
  stop_grace_period: 35s
  depends_on:
    key:
      condition: service_completed_successfully
    valkey:
      condition: service_started
  volumes:
    - state:/var/lib/pinhole
    - socket:/run/directory
    - ${CONFIG_DIR:-.}:/etc/pinhole:ro
  healthcheck:
    test: [CMD, pinhole, rooms]

x-settings: &settings
  PINHOLE_CONFIG: /etc/pinhole/pinhole.toml
  PINHOLE_REDIS: unix:///run/directory/valkey.sock
  PINHOLE_ADVERTISE: ${ADVERTISE:-127.0.0.1}

services:
  # It has no network, and so needs no password. The nodes reach it by its socket.
  valkey:
    image: valkey/valkey:9
    command: [valkey-server, --port, "0", --unixsocket, /run/directory/valkey.sock, --save, ""]
    user: "10001:10001"
    network_mode: none
    restart: unless-stopped
    volumes:
      - socket:/run/directory

  # Makes the cluster's key unless there is one, gives it to each node, and prints its public half.
  key:
    <<: *pinhole
    network_mode: none
    entrypoint: [sh, -ec]
    command:
      - |
        cd /var/lib/pinhole
        pinhole key --state-dir node1
        for node in node2 node3; do
          install -d -m 0700 $$node
          cp -p node1/server.key $$node
        done
    volumes:
      - state:/var/lib/pinhole

  node1:
    <<: *node
    environment:
      <<: *settings
      PINHOLE_LISTEN: ${LISTEN:-127.0.0.1}:7840
      PINHOLE_ADMIN: 127.0.0.1:7841
      PINHOLE_STATE_DIR: /var/lib/pinhole/node1

  node2:
    <<: *node
    environment:
      <<: *settings
      PINHOLE_LISTEN: ${LISTEN:-127.0.0.1}:7850
      PINHOLE_ADMIN: 127.0.0.1:7851
      PINHOLE_STATE_DIR: /var/lib/pinhole/node2

  node3:
    <<: *node
    environment:
      <<: *settings
      PINHOLE_LISTEN: ${LISTEN:-127.0.0.1}:7860
      PINHOLE_ADMIN: 127.0.0.1:7861
      PINHOLE_STATE_DIR: /var/lib/pinhole/node3

volumes:
  state:
  socket:
    driver_opts:
      type: tmpfs
      device: tmpfs
      o: uid=10001,gid=10001,mode=0700
