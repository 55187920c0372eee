// What the scenarios share. A failed check ends the program.
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pinhole.h"

#define PATIENCE_MS 60000

#define CHECK(holds) check(holds, #holds, __FILE__, __LINE__)
#define OK(call) CHECK((call) == PINHOLE_OK)
#define SAME(a, b) CHECK(strcmp(a, b) == 0)
// The call must take &error.
#define FAILS(call, code, words) \
    CHECK((call) == (code) && error.status == (code) && strstr(error.text, words) != NULL)
#define UNTIL(holds) \
    for (int waited = 0; !(holds); waited++) check(nap(waited), #holds, __FILE__, __LINE__)

#define NULL_IS_REFUSED(call, name) FAILS(call, PINHOLE_ERROR_NULL, "`" name "` is NULL")

// Sets one option, with which pinhole_start itself must fail.
#define BAD_OPTION(field, value, code, words)                                \
    do {                                                                     \
        PinholeOptions bad = named("room", "Ada");                           \
        PinholeClient *none = (PinholeClient *)&bad;                         \
        bad.field = value;                                                   \
        FAILS(pinhole_start(server, &bad, &none, &error), code, words);      \
        CHECK(none == NULL);                                                 \
    } while (0)

// Sets one option, with which the join must end.
#define REFUSED(field, value, code, words)        \
    do {                                          \
        PinholeOptions bad = named(NULL, "Ada");  \
        bad.field = value;                        \
        refused(bad, code, words);                \
    } while (0)

// These take a string literal as the value, which may hold a NUL.
#define PROPERTY(key, value) {sizeof(PinholeProperty), 0, key, value, sizeof value - 1}
#define EDIT(kind, key, value) {sizeof(PinholeEdit), PINHOLE_EDIT_##kind, key, value, sizeof value - 1}
#define CONDITION(key, comparison, value) \
    {sizeof(PinholeCondition), PINHOLE_COMPARE_##comparison, key, value, sizeof value - 1}
// Makes one change of these edits, and gives its outcome.
#define CHANGE(client, ...) \
    change_room(client, (PinholeEdit[]){__VA_ARGS__}, sizeof((PinholeEdit[]){__VA_ARGS__}) / sizeof(PinholeEdit))

extern const char *server, *server_key;
extern PinholeError error;

void check(int holds, const char *what, const char *file, int line);
// Sleeps a millisecond, and says whether patience lasts.
int nap(int waited_ms);

// Options that keep a member on loopback.
PinholeOptions named(const char *room, const char *name);
PinholeClient *start(PinholeOptions options);
// Skips to the next event of this kind.
PinholeEvent next(PinholeClient *client, PinholeEventKind kind);
PinholeClient *join(PinholeOptions options);
// The join must end in this status, with these words in its text.
void refused(PinholeOptions options, PinholeStatus status, const char *words);
void destroy(PinholeClient *client);
uint64_t id_of(PinholeClient *client);
PinholeOptions in_game(const char *game, const char *name);
PinholeClient *start_list(PinholeOptions options);
PinholeRoom room_of(PinholeClient *client);
// Whether the property has this value now, or with NULL none.
int has(PinholeClient *client, uint64_t member, const char *key, const char *value);
// Skips to the next outcome, which must be that of this change.
PinholeStatus outcome(PinholeClient *client, uint64_t change);
// Gives the failure of the call, or else the outcome.
PinholeStatus change_room(PinholeClient *client, const PinholeEdit *edits, size_t count);
// A UDP socket on loopback, and its address as text.
int udp_socket(char address[PINHOLE_NAME_SIZE]);

void messages(void), websockets(void), backlog(void), limits(void), secrets(void);
void owners(void), tickets(void), silence(void), friends(void);
void tunnels(void);
void bad_input(void), failed_joins(void), versions(void);
void threads(void);
void lists(void), listed_secrets(void), matches(void);
void properties(void), property_limits(void);
void hosts(void), room_clock(void), bad_networks(void);
void lobby_mistakes(void), lobby_limits(void);
