// Codes, owners, stars and tickets.
#include "scenario.h"

void owners(void) {
    PinholeOptions creating = named(NULL, "Ada"), joining = named(NULL, NULL);
    creating.role = PINHOLE_ROLE_HOST;
    creating.limit = 2;
    creating.server_keys = (const char *[]){
        "0000000000000000000000000000000000000000000000000000000000000001", server_key};
    creating.server_key_count = 2;
    PinholeClient *ada = start(creating);
    char code[PINHOLE_NAME_SIZE];
    joining.code = strcpy(code, next(ada, PINHOLE_EVENT_JOINED).code);
    const PinholeRoom *told = next(ada, PINHOLE_EVENT_ROOM).room;
    CHECK(told->size == sizeof *told && told->has_code && told->is_star && !told->locked);
    CHECK(told->limit == 2 && told->owner == id_of(ada) && told->host == id_of(ada));
    SAME(told->name, code);

    PinholeClient *bo = join(joining);
    refused(joining, PINHOLE_ERROR_ROOM_FULL, "full");
    FAILS(pinhole_set_locked(bo, 1, &error), PINHOLE_ERROR_NOT_OWNER, "owner");

    OK(pinhole_set_limit(ada, 255, &error));
    OK(pinhole_set_locked(ada, 1, &error));
    PinholeRoom room = {.size = sizeof room};
    UNTIL(pinhole_get_room(bo, &room, &error) == PINHOLE_OK && room.locked && room.limit == 255);
    refused(joining, PINHOLE_ERROR_LOCKED, "locked");

    OK(pinhole_remove(ada, id_of(bo), &error));
    CHECK(next(bo, PINHOLE_EVENT_CLOSED).status == PINHOLE_ERROR_REMOVED);
    CHECK(next(ada, PINHOLE_EVENT_MEMBER_LEFT).leave_reason == PINHOLE_LEAVE_REMOVED);
    destroy(ada);
    destroy(bo);
}

void tickets(void) {
    PinholeOptions options = named("tickets", "Ada");
    PinholeClient *crashed = start(options), *bo = join(named("tickets", "Bo"));
    char *ticket = strdup(next(crashed, PINHOLE_EVENT_TICKET).text);
    uint64_t id = next(bo, PINHOLE_EVENT_MEMBER_JOINED).member;
    OK(pinhole_broadcast_reliable(bo, 0, "x", 1, &error));
    OK(pinhole_flush(bo, PATIENCE_MS, &error));

    options.ticket = ticket;
    PinholeClient *restarted = start(options);
    // The library has its own copy.
    free(ticket);
    CHECK(next(restarted, PINHOLE_EVENT_JOINED).member == id);
    CHECK(next(crashed, PINHOLE_EVENT_CLOSED).status == PINHOLE_ERROR_REPLACED);
    CHECK(next(bo, PINHOLE_EVENT_CHANNELS_RESET).member == id);
    destroy(crashed);
    destroy(restarted);
    destroy(bo);
}

// Bo joins this room, and stands still for some seconds.
void silence(void) {
    PinholeOptions options = named("silence", "Ada");
    options.timeout_ms = 600000;
    PinholeClient *ada = join(options);
    PinholeEvent silent = next(ada, PINHOLE_EVENT_MEMBER_SILENT);
    SAME(silent.name, "Bo");
    PinholeMember bo = {.size = sizeof bo};
    OK(pinhole_get_member(ada, silent.member, &bo, &error));
    CHECK(bo.is_silent == 1 && bo.since_heard_ms >= 1500);
    CHECK(next(ada, PINHOLE_EVENT_MEMBER_BACK).member == bo.id);
    OK(pinhole_get_member(ada, bo.id, &bo, &error));
    CHECK(bo.is_silent == 0);
    destroy(ada);
}

// The server has this password.
void friends(void) {
    PinholeOptions options = named(NULL, NULL);
    refused(options, PINHOLE_ERROR_PASSWORD_NEEDED, "has a password");
    options.password = "wrong";
    refused(options, PINHOLE_ERROR_WRONG_PASSWORD, "password");
    options.password = "correct horse";
    PinholeClient *ada = join(options), *bo;

    char invitation[256];
    size_t length;
    FAILS(pinhole_get_invitation(ada, NULL, 0, &length, &error), PINHOLE_ERROR_BUFFER_TOO_SMALL, "text");
    OK(pinhole_get_invitation(ada, invitation, length, &length, &error));
    CHECK(length == strlen(invitation) + 1 && strstr(invitation, server_key) != NULL);
    OK(pinhole_start(invitation, &options, &bo, &error));
    CHECK(next(bo, PINHOLE_EVENT_MEMBER_JOINED).member == id_of(ada));

    invitation[length - 2] = 0;
    options.code = invitation;
    refused(options, PINHOLE_ERROR_INVITATION, "cut short");
    destroy(ada);
    destroy(bo);
}
