// floor NANOSECONDS N PROGRAM [ARG...] sleeps until that time and starts PROGRAM
// N times from two threads: the least that any scheduler has to do.
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

extern char **environ;

static struct timespec slot;
static atomic_int left;
static char **command;

static void *start(void *unused) {
	while (clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &slot, NULL) != 0) {
	}
	while (atomic_fetch_sub(&left, 1) > 0) {
		if (vfork() == 0) {
			execve(command[0], command, environ);
			_exit(127);
		}
	}
	return unused;
}

int main(int argc, char **argv) {
	if (argc < 4)
		return 2;
	long long nanoseconds = atoll(argv[1]);
	slot = (struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000};
	left = atoi(argv[2]);
	command = argv + 3;

	pthread_t second;
	if (pthread_create(&second, NULL, start, NULL) != 0)
		return 1;
	start(NULL);
	pthread_join(second, NULL);
	int status, failed = 0;
	while (wait(&status) > 0)
		failed |= status;
	return failed != 0;
}
