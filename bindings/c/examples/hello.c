// Two players greet each other. `hello SERVER` prints a code, and `hello SERVER CODE` joins by it.
#include <stdio.h>

#include "pinhole.h"

static int fail(const char *text) {
    fprintf(stderr, "error: %s\n", text);
    return 1;
}

static int play(PinholeClient *client) {
    PinholeEvent event = {.size = sizeof event};
    PinholeError error = {.size = sizeof error};
    // Each frame, a game calls pinhole_poll in place of this, until it gives PINHOLE_NONE.
    while (pinhole_wait(client, UINT32_MAX, &event, &error) == PINHOLE_OK) {
        switch (event.kind) {
        case PINHOLE_EVENT_JOINED:
            printf("the code is %s\n", event.code);
            fflush(stdout);
            break;
        case PINHOLE_EVENT_MEMBER_JOINED:
            if (pinhole_send_reliable(client, &event.member, 1, 0, "hello from C", 12, &error) < 0)
                return fail(error.text);
            break;
        case PINHOLE_EVENT_MESSAGE:
            printf("%.*s\n", (int)event.length, (const char *)event.data);
            pinhole_leave(client, NULL);
            break;
        case PINHOLE_EVENT_CLOSED:
            return event.status == PINHOLE_OK ? 0 : fail(event.text);
        default:
            break;
        }
    }
    return fail(error.text);
}

int main(int argc, char **argv) {
    if (argc < 2) return fail("usage: hello SERVER [CODE]");
    // Without a code, this creates a room.
    PinholeOptions options = {.size = sizeof options, .code = argc > 2 ? argv[2] : NULL};
    PinholeError error = {.size = sizeof error};
    PinholeClient *client;
    if (pinhole_start(argv[1], &options, &client, &error) < 0) return fail(error.text);
    int outcome = play(client);
    pinhole_destroy(client, 0, NULL);
    return outcome;
}
