// Games whose header is older or newer than the library. Their structs are on the heap, so that
// valgrind sees any byte too many.
#include "scenario.h"

static void *sized(size_t size, size_t count, int filler) {
    uint32_t *first = memset(malloc(size * count), filler, size * count);
    *first = (uint32_t)size;
    return first;
}

static PinholeClient *start_with_size(size_t size, const char *name, int filler) {
    PinholeOptions known = named("versions", name), *options = sized(size, 1, filler);
    PinholeClient *client;
    known.size = options->size;
    memcpy(options, &known, size < sizeof known ? size : sizeof known);
    pinhole_start(server, options, &client, &error);
    free(options);
    return client;
}

static void older(PinholeClient *client) {
    PinholeEvent *event = sized(offsetof(PinholeEvent, data), 1, 0xff);
    OK(pinhole_wait(client, PATIENCE_MS, event, &error));
    CHECK(event->size == offsetof(PinholeEvent, data) && event->kind == PINHOLE_EVENT_JOINED);
    free(event);

    size_t count, size = offsetof(PinholeMember, rtt_us);
    char *members = sized(size, 2, 0xff);
    UNTIL(pinhole_get_members(client, (void *)members, 2, &count, &error) == 0 && count == 2);
    PinholeMember *second = (void *)(members + size), whole = {.size = sizeof whole};
    CHECK(second->size == size);
    OK(pinhole_get_member(client, second->id, &whole, &error));
    free(members);

    PinholeError *terse = sized(offsetof(PinholeError, member), 1, 0xff);
    CHECK(pinhole_leave(NULL, terse) == PINHOLE_ERROR_NULL && terse->status == PINHOLE_ERROR_NULL);
    free(terse);
}

static void newer(PinholeClient *client) {
    struct {
        PinholeEvent known;
        uint64_t later;
    } *event = sized(sizeof *event, 1, 0xff);
    OK(pinhole_wait(client, PATIENCE_MS, &event->known, &error));
    CHECK(event->known.size == sizeof *event && event->later == 0);
    SAME(event->known.name, "New");
    free(event);

    size_t count;
    struct {
        PinholeMember known;
        uint64_t later;
    } *members = sized(sizeof *members, 2, 0xff);
    UNTIL(pinhole_get_members(client, &members->known, 2, &count, &error) == 0 && count == 2);
    CHECK(members[0].later == 0 && members[1].later == 0 && strlen(members[1].known.name) == 3);
    free(members);
}

void versions(void) {
    CHECK(pinhole_abi_version() == PINHOLE_ABI_VERSION);
    PinholeClient *same = join(named("versions", "Ada"));
    PinholeClient *old = start_with_size(offsetof(PinholeOptions, server_keys), "Old", 0);
    PinholeClient *new = start_with_size(sizeof(PinholeOptions) + 16, "New", 0);
    older(old);
    newer(new);
    // An option that the library would ignore might be one that protects the player.
    CHECK(start_with_size(sizeof(PinholeOptions) + 16, "New", 1) == NULL);
    CHECK(error.status == PINHOLE_ERROR_UNSUPPORTED);
    destroy(same);
    destroy(old);
    destroy(new);
}
