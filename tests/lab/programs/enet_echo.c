/* A small ENet game that knows nothing of pinhole.
 *
 *   enet_echo serve PORT   returns every packet, and prints each player's IP address
 *   enet_echo play PORT    plays against 127.0.0.1, and exits 0 if every packet came back intact
 */

#include <enet/enet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Packets grow to 20 kB, so ENet splits most into datagrams of its full size. */
enum { ROUNDS = 50, GROWTH = 400, PATIENCE_MS = 30000 };

static void require(int holds, const char *otherwise) {
    if (!holds) {
        fprintf(stderr, "%s\n", otherwise);
        exit(1);
    }
}

static void send_reliably(ENetPeer *peer, const void *data, size_t length) {
    ENetPacket *packet = enet_packet_create(data, length, ENET_PACKET_FLAG_RELIABLE);
    require(packet && enet_peer_send(peer, 0, packet) == 0, "cannot send");
}

static void serve(ENetAddress address) {
    ENetHost *host = enet_host_create(&address, 8, 1, 0, 0);
    require(host != NULL, "cannot listen");
    ENetEvent event;
    while (enet_host_service(host, &event, 10) >= 0) {
        if (event.type == ENET_EVENT_TYPE_CONNECT) {
            char ip[64];
            enet_address_get_host_ip(&event.peer->address, ip, sizeof ip);
            puts(ip);
            fflush(stdout);
        } else if (event.type == ENET_EVENT_TYPE_RECEIVE) {
            send_reliably(event.peer, event.packet->data, event.packet->dataLength);
            enet_packet_destroy(event.packet);
        }
    }
    require(0, "the socket failed");
}

/* ENet repeats a lost datagram only when it is called, so each wait is short. */
static ENetPacket *await(ENetHost *host, ENetEventType type) {
    ENetEvent event;
    enet_uint32 start = enet_time_get();
    while (enet_host_service(host, &event, 10) == 0) {
        require(enet_time_get() - start < PATIENCE_MS, "the server is silent");
    }
    require(event.type == type, "the connection failed");
    return event.packet;
}

static void play(ENetAddress address) {
    static unsigned char data[ROUNDS * GROWTH];
    enet_address_set_host_ip(&address, "127.0.0.1");
    ENetHost *host = enet_host_create(NULL, 1, 1, 0, 0);
    require(host != NULL, "cannot open a socket");
    ENetPeer *server = enet_host_connect(host, &address, 1, 0);
    await(host, ENET_EVENT_TYPE_CONNECT);
    for (size_t length = GROWTH; length <= sizeof data; length += GROWTH) {
        for (size_t index = 0; index < length; index++) {
            data[index] = (index + length) % 251;
        }
        send_reliably(server, data, length);
        ENetPacket *echo = await(host, ENET_EVENT_TYPE_RECEIVE);
        require(echo->dataLength == length && !memcmp(echo->data, data, length), "a packet changed");
        enet_packet_destroy(echo);
    }
    enet_peer_disconnect(server, 0);
    await(host, ENET_EVENT_TYPE_DISCONNECT);
}

int main(int count, char **arguments) {
    require(count == 3 && enet_initialize() == 0, "usage: enet_echo serve|play PORT");
    ENetAddress address = {ENET_HOST_ANY, atoi(arguments[2])};
    (strcmp(arguments[1], "serve") ? play : serve)(address);
    return 0;
}
