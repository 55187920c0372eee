// Members, paths, and messages of both kinds.
#include "scenario.h"

static char big[PINHOLE_MAX_RELIABLE_MESSAGE + 1];

static PinholeEvent arrives(PinholeClient *client, const char *data, size_t length) {
    PinholeEvent event = next(client, PINHOLE_EVENT_MESSAGE);
    CHECK(event.length == length && event.data != NULL && memcmp(event.data, data, length) == 0);
    return event;
}

void messages(void) {
    PinholeClient *ada = start(named("messages", "Ada"));
    PinholeEvent event = next(ada, PINHOLE_EVENT_JOINED);
    uint64_t ada_id = event.member;
    CHECK(ada_id == id_of(ada) && event.room->owner == 0);
    SAME(event.name, "Ada");
    SAME(event.room_name, "messages");
    SAME(event.code, "");

    PinholeClient *bo = join(named("messages", "B\xc3\xb6"));
    uint64_t bo_id = id_of(bo);
    event = next(ada, PINHOLE_EVENT_MEMBER_JOINED);
    CHECK(event.member == bo_id);
    SAME(event.name, "B\xc3\xb6");
    do event = next(ada, PINHOLE_EVENT_PATH);
    while (event.via != PINHOLE_VIA_DIRECT);
    CHECK(event.member == bo_id && event.relay_reason == 0 && strstr(event.address, "127.0.0.1:"));

    PinholeOptions hidden = named("messages", "Cy");
    hidden.relay_only = 1;
    PinholeClient *cy = join(hidden);
    uint64_t cy_id = id_of(cy);
    event = next(cy, PINHOLE_EVENT_PATH);
    CHECK(event.via == PINHOLE_VIA_RELAY && event.relay_reason == PINHOLE_RELAY_RELAY_ONLY);
    CHECK(*event.text && !*event.address);

    size_t count;
    PinholeMember members[3] = {{.size = sizeof *members}};
    UNTIL(pinhole_get_members(ada, NULL, 0, &count, &error) == PINHOLE_OK && count == 2);
    OK(pinhole_get_members(ada, members, 1, &count, &error));
    CHECK(count == 2 && members[0].id != 0 && members[1].size == 0);
    OK(pinhole_get_members(ada, members, 3, &count, &error));
    CHECK((members[0].id ^ members[1].id) == (bo_id ^ cy_id) && members[2].size == 0);
    OK(pinhole_get_member(ada, cy_id, members, &error));
    SAME(members->name, "Cy");
    CHECK(members->via == PINHOLE_VIA_RELAY && members->incoming == PINHOLE_VIA_RELAY);
    CHECK(members->relay_reason == PINHOLE_RELAY_PEER_RELAY_ONLY);
    CHECK(pinhole_get_member(ada, ada_id, members, &error) == PINHOLE_NONE);

    OK(pinhole_send(ada, &bo_id, 1, "a\0b", 3, &error));
    event = arrives(bo, "a\0b", 3);
    CHECK(event.member == ada_id && !event.reliable);
    OK(pinhole_broadcast(ada, NULL, 0, &error));
    arrives(bo, "", 0);
    CHECK(arrives(cy, "", 0).via == PINHOLE_VIA_RELAY);

    memset(big, 7, sizeof big);
    OK(pinhole_send_reliable(ada, &bo_id, 1, 255, big, 20000, &error));
    event = arrives(bo, big, 20000);
    CHECK(event.reliable == 1 && event.channel == 255);
    OK(pinhole_broadcast_reliable(ada, 0, "bye", 3, &error));
    CHECK(arrives(cy, "bye", 3).reliable == 1);
    OK(pinhole_flush(ada, PATIENCE_MS, &error));

    OK(pinhole_leave(ada, &error));
    CHECK(next(ada, PINHOLE_EVENT_CLOSED).status == PINHOLE_OK);
    FAILS(pinhole_broadcast(ada, "x", 1, &error), PINHOLE_ERROR_NOT_IN_ROOM, "not in a room");
    event = next(cy, PINHOLE_EVENT_MEMBER_LEFT);
    CHECK(event.member == ada_id && event.leave_reason == PINHOLE_LEAVE_LEFT);
    SAME(event.name, "Ada");
    // A client that is destroyed without waiting still tells the server.
    destroy(bo);
    CHECK(next(cy, PINHOLE_EVENT_MEMBER_LEFT).member == bo_id);
    destroy(ada);
    destroy(cy);
}

void websockets(void) {
    char url[PINHOLE_NAME_SIZE];
    PinholeOptions options = named("websockets", "Ada");
    PinholeClient *client;
    sprintf(url, "ws://%s", server);
    OK(pinhole_start(url, &options, &client, &error));
    CHECK(next(client, PINHOLE_EVENT_SERVER_REACHED).transport == PINHOLE_TRANSPORT_WEBSOCKET);
    destroy(client);
}

void backlog(void) {
    PinholeOptions impatient = named("backlog", "Ada");
    impatient.reliable_backlog = 1;
    PinholeClient *ada = join(impatient), *bo = join(named("backlog", "Bo"));
    uint64_t bo_id = next(ada, PINHOLE_EVENT_MEMBER_JOINED).member;
    FAILS(pinhole_broadcast(ada, big, PINHOLE_MAX_MESSAGE + 1, &error),
          PINHOLE_ERROR_MESSAGE_TOO_LONG, "8193 bytes");
    FAILS(pinhole_broadcast_reliable(ada, 0, big, sizeof big, &error),
          PINHOLE_ERROR_MESSAGE_TOO_LONG, "1048577 bytes");

    // Bo acknowledges 4 MiB without taking them, and then no more.
    for (int sent = 0; sent < 5; sent++) {
        OK(pinhole_wait_for_space(ada, bo_id, PATIENCE_MS, &error));
        OK(pinhole_broadcast_reliable(ada, 0, big, sizeof big - 1, &error));
    }
    FAILS(pinhole_broadcast_reliable(ada, 0, "x", 1, &error), PINHOLE_ERROR_BACKLOG, "is behind");
    CHECK(error.member == bo_id);
    CHECK(pinhole_wait_for_space(ada, bo_id, 1, &error) == PINHOLE_NONE);
    CHECK(pinhole_flush(ada, 1, &error) == PINHOLE_NONE);
    PinholeMember member = {.size = sizeof member};
    OK(pinhole_get_member(ada, bo_id, &member, &error));
    CHECK(member.unacknowledged == PINHOLE_MAX_RELIABLE_MESSAGE + 64);

    destroy(bo);
    CHECK(next(ada, PINHOLE_EVENT_MEMBER_LEFT).unacknowledged == member.unacknowledged);
    destroy(ada);
}

void limits(void) {
    PinholeOptions hidden = named("limits", "Ada");
    hidden.relay_only = 1;
    PinholeClient *ada = join(hidden), *bo = join(named("limits", "Bo"));
    PinholeEvent event = {.size = sizeof event};
    UNTIL(pinhole_broadcast(ada, "x", 1, &error) == PINHOLE_OK &&
          pinhole_poll(ada, &event, &error) == PINHOLE_OK && event.kind == PINHOLE_EVENT_LIMITED);
    CHECK(event.limit == PINHOLE_LIMIT_MEMBER && strstr(event.text, "one member"));
    destroy(ada);
    destroy(bo);
}

void secrets(void) {
    PinholeOptions options = named("secrets", NULL);
    options.secret = "correct horse";
    PinholeClient *ada = join(options), *bo = join(options);
    next(ada, PINHOLE_EVENT_MEMBER_JOINED);
    OK(pinhole_broadcast(ada, "psst", 4, &error));
    arrives(bo, "psst", 4);
    refused(named("secrets", NULL), PINHOLE_ERROR_WRONG_SECRET, "secret");
    destroy(ada);
    destroy(bo);
}
