/* For LD_PRELOAD. While the file `fail-sync` is in the working folder, syncing a path that matches the
 * pattern in it fails with ENOSPC. `fail-sync-once` does the same, and is removed by its first failure. */

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool matches(const char *pattern_file, int descriptor) {
    char pattern[256] = {0}, link[64], path[4096] = {0};
    int file = open(pattern_file, O_RDONLY);
    if (file < 0) {
        return false;
    }
    bool has_pattern = read(file, pattern, sizeof pattern - 1) > 0;
    close(file);
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return has_pattern && readlink(link, path, sizeof path - 1) > 0 && fnmatch(pattern, path, 0) == 0;
}

static int sync_or_fail(long call, int descriptor) {
    if (matches("fail-sync", descriptor) ||
        (matches("fail-sync-once", descriptor) && unlink("fail-sync-once") == 0)) {
        errno = ENOSPC;
        return -1;
    }
    return (int)syscall(call, descriptor);
}

int fsync(int descriptor) { return sync_or_fail(SYS_fsync, descriptor); }

int fdatasync(int descriptor) { return sync_or_fail(SYS_fdatasync, descriptor); }
