package exec

import (
	"time"

	"golang.org/x/sys/unix"
)

// During a burst the Go runtime's monitor thread would poll every 20 µs, and take
// a tenth of the warden's CPU. It has no setting, but it inherits the timer
// slack. So the warden is born with a lax one, and the threads that keep time
// or fork go back to the kernel's usual one.
const (
	laxSlack   = 2 * time.Millisecond
	usualSlack = 50 * time.Microsecond
)

// setSlack says how late this thread's sleeps may end. Zero is what the thread was born with.
func setSlack(slack time.Duration) {
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0)
}
