// scenarios SERVER SERVER_KEY SCENARIO...
// Prints the name of each scenario that has passed.
#include "scenario.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <time.h>

const char *server, *server_key;
PinholeError error = {.size = sizeof error};

void check(int holds, const char *what, const char *file, int line) {
    if (holds) return;
    fprintf(stderr, "%s:%d: %s\nthe last error was: %s\n", file, line, what, error.text);
    _Exit(1);
}

int nap(int waited_ms) {
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    return waited_ms < PATIENCE_MS;
}

PinholeOptions named(const char *room, const char *name) {
    return (PinholeOptions){.size = sizeof(PinholeOptions), .room = room, .name = name,
                            .bind = "127.0.0.1:0", .join_timeout_ms = PATIENCE_MS};
}

PinholeClient *start(PinholeOptions options) {
    PinholeClient *client;
    OK(pinhole_start(server, &options, &client, &error));
    return client;
}

PinholeEvent next(PinholeClient *client, PinholeEventKind kind) {
    PinholeEvent event = {.size = sizeof event};
    do {
        OK(pinhole_wait(client, PATIENCE_MS, &event, &error));
        check(event.kind == kind || event.kind != PINHOLE_EVENT_CLOSED, event.text, "closed", 0);
    } while (event.kind != kind);
    return event;
}

PinholeClient *join(PinholeOptions options) {
    PinholeClient *client = start(options);
    next(client, PINHOLE_EVENT_JOINED);
    return client;
}

void refused(PinholeOptions options, PinholeStatus status, const char *words) {
    PinholeClient *client = start(options);
    PinholeEvent event = next(client, PINHOLE_EVENT_CLOSED);
    check(event.status == status && strstr(event.text, words) != NULL, event.text, words, 0);
    CHECK(pinhole_wait(client, UINT32_MAX, &event, &error) == PINHOLE_NONE);
    destroy(client);
}

void destroy(PinholeClient *client) { OK(pinhole_destroy(client, 0, &error)); }

uint64_t id_of(PinholeClient *client) {
    uint64_t id;
    OK(pinhole_get_id(client, &id, &error));
    return id;
}

PinholeOptions in_game(const char *game, const char *name) {
    PinholeOptions options = named(NULL, name);
    options.game = game;
    return options;
}

PinholeClient *start_list(PinholeOptions options) {
    PinholeClient *client;
    OK(pinhole_start_list(server, &options, &client, &error));
    return client;
}

PinholeRoom room_of(PinholeClient *client) {
    PinholeRoom room = {.size = sizeof room};
    OK(pinhole_get_room(client, &room, &error));
    return room;
}

int has(PinholeClient *client, uint64_t member, const char *key, const char *value) {
    char found[64];
    size_t length;
    PinholeStatus status = pinhole_get_property(client, member, key, found, sizeof found, &length, &error);
    CHECK(status >= 0);
    if (value == NULL || status == PINHOLE_NONE) return value == NULL && status == PINHOLE_NONE;
    return length == strlen(value) && memcmp(found, value, length) == 0;
}

PinholeStatus outcome(PinholeClient *client, uint64_t change) {
    PinholeEvent done = next(client, PINHOLE_EVENT_CHANGE_DONE);
    CHECK(done.change == change && (done.status == PINHOLE_OK) == (done.text[0] == 0));
    return done.status;
}

PinholeStatus change_room(PinholeClient *client, const PinholeEdit *edits, size_t count) {
    uint64_t change;
    PinholeStatus status = pinhole_change_room_properties(client, edits, count, &change, &error);
    return status < 0 ? status : outcome(client, change);
}

int udp_socket(char address[PINHOLE_NAME_SIZE]) {
    struct sockaddr_in local = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct timeval patience = {.tv_sec = PATIENCE_MS / 1000};
    socklen_t length = sizeof local;
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    CHECK(bind(fd, (struct sockaddr *)&local, length) == 0);
    CHECK(getsockname(fd, (struct sockaddr *)&local, &length) == 0);
    CHECK(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0);
    sprintf(address, "127.0.0.1:%d", ntohs(local.sin_port));
    return fd;
}

static const struct {
    const char *name;
    void (*play)(void);
} SCENARIOS[] = {
    {"messages", messages},   {"backlog", backlog},           {"limits", limits},
    {"secrets", secrets},     {"owners", owners},             {"tickets", tickets},
    {"tunnels", tunnels},     {"bad_input", bad_input},       {"versions", versions},
    {"threads", threads},     {"failed_joins", failed_joins}, {"websockets", websockets},
    {"silence", silence},     {"lists", lists},               {"listed_secrets", listed_secrets},
    {"matches", matches},     {"properties", properties},     {"property_limits", property_limits},
    {"hosts", hosts},         {"room_clock", room_clock},     {"bad_networks", bad_networks},
    {"lobby_limits", lobby_limits}, {"lobby_mistakes", lobby_mistakes}, {"friends", friends},
};

int main(int argc, char **argv) {
    server = argv[1];
    server_key = argv[2];
    for (int asked = 3; asked < argc; asked++) {
        for (size_t i = 0; i < sizeof SCENARIOS / sizeof *SCENARIOS; i++) {
            if (strcmp(argv[asked], SCENARIOS[i].name) != 0) continue;
            SCENARIOS[i].play();
            puts(SCENARIOS[i].name);
        }
    }
    return 0;
}
