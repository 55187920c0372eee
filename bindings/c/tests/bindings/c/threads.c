// What is left of the library after pinhole_destroy, and calls from several threads.
#include "scenario.h"

#include <dirent.h>
#include <pthread.h>

static int entries(const char *folder) {
    DIR *listing = opendir(folder);
    int count = 0;
    while (readdir(listing)) count++;
    closedir(listing);
    return count;
}

// Threads that have not begun to exit. One that has been joined can stay listed for a moment.
static int running_threads(void) {
    DIR *listing = opendir("/proc/self/task");
    int count = 0;
    for (struct dirent *task; (task = readdir(listing));) {
        char path[300];
        unsigned flags;
        sprintf(path, "/proc/self/task/%s/stat", task->d_name);
        FILE *stat = task->d_name[0] == '.' ? NULL : fopen(path, "r");
        if (!stat) continue;
        const unsigned PF_EXITING = 4;
        if (fscanf(stat, "%*d %*s %*c %*d %*d %*d %*d %*d %u", &flags) == 1) {
            count += !(flags & PF_EXITING);
        }
        fclose(stat);
    }
    closedir(listing);
    return count;
}

static void *send_a_hundred(void *client) {
    for (int i = 0; i < 100; i++) OK(pinhole_broadcast_reliable(client, 0, "x", 1, NULL));
    return NULL;
}

void threads(void) {
    int files = entries("/proc/self/fd");
    CHECK(running_threads() == 1);

    const char *listen[] = {"127.0.0.1:0"};
    PinholeOptions options = named("star", NULL);
    PinholeClient *ada = join(named("threads", "Ada")), *bo = join(named("threads", "Bo")), *tunnel;
    OK(pinhole_tunnel_join(server, &options, listen, 1, &tunnel, &error));
    next(tunnel, PINHOLE_EVENT_JOINED);
    UNTIL(running_threads() == 5);

    pthread_t senders[4];
    next(ada, PINHOLE_EVENT_MEMBER_JOINED);
    for (int i = 0; i < 4; i++) CHECK(pthread_create(senders + i, NULL, send_a_hundred, ada) == 0);
    for (int i = 0; i < 400; i++) next(bo, PINHOLE_EVENT_MESSAGE);
    for (int i = 0; i < 4; i++) pthread_join(senders[i], NULL);

    destroy(ada);
    OK(pinhole_destroy(bo, PATIENCE_MS, &error));
    destroy(tunnel);
    CHECK(running_threads() == 1);

    // This one is still deriving its key.
    options.secret = "correct horse";
    destroy(start(options));
    CHECK(running_threads() == 1 && entries("/proc/self/fd") == files);
}
