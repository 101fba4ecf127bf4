// stamp FILE appends its start time, in nanoseconds, and its slot to FILE.
// It is C because a Go program's own start would hide the scheduler's share.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv) {
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	const char *slot = getenv("EJD_SCHEDULED_AT");
	if (argc != 2 || !slot)
		return 2;
	char line[128];
	int length = snprintf(line, sizeof line, "%lld%09ld %.64s\n", (long long)now.tv_sec, now.tv_nsec, slot);
	return write(open(argv[1], O_WRONLY | O_APPEND | O_CREAT, 0644), line, length) != length;
}
