// Package exec is the warden, the process that starts, pauses, stops and reaps
// every command's tree and keeps its output, and the agent's handle on it.
//
// A command goes from the handle (handle.go) over a socket (protocol.go) to the
// warden's loop (loop.go, requests.go), which takes it through its life (run.go).
// A spawner forks it (spawn.go), and tree.go sees every process of it dead, by
// its cgroup or else by a census of /proc. sweep.go clears up after a warden
// that was killed, and intents.go tells it which commands never started.
package exec

import (
	"time"

	"golang.org/x/sys/unix"
)

// Instant is a reading of CLOCK_BOOTTIME, which no clock step or suspension cheats.
type Instant time.Duration

// Now reads CLOCK_BOOTTIME.
func Now() Instant {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // Every kernel that Go supports has this clock.
	return Instant(now.Nano())
}

// Add returns the instant d later, or the last one that there is.
func (i Instant) Add(d time.Duration) Instant {
	if d > 0 && i > never-Instant(d) {
		return never
	}
	return i + Instant(d)
}

const never Instant = 1<<63 - 1

// Options say how to start a warden.
type Options struct {
	// Argv starts a process that calls Serve. Beginning it with /proc/self/exe
	// keeps it working after the binary has been replaced on disk.
	Argv     []string
	StateDir string
	// OutputDir holds long outputs. Without it they are cut to 16 KiB.
	OutputDir string
	// OnOrphan takes the warden's place once the agent has died and all trees are gone.
	OnOrphan []string
	// EchoOutput asks for Output events.
	EchoOutput bool
	// NoCgroups follows trees through /proc even where cgroups could be made.
	NoCgroups bool
}

// Abilities say what a warden can enforce on this host.
type Abilities struct {
	Cgroups, Memory, CPU bool
	Why                  string // the cause of whichever is false
}

// Enforce says whether limits on memory and CPU, of which zero is none, will hold.
func (a Abilities) Enforce(memory int64, cpu float64) bool {
	return (memory == 0 || a.Memory) && (cpu == 0 || a.CPU)
}

// ID names one started command. The caller chooses it.
type ID uint64

// Command is one process tree to run.
type Command struct {
	ID ID
	// Tag is the caller's own note on the command. It comes back in a Leftover.
	Tag   []byte
	Argv  []string // Argv[0] is looked up in Env's PATH, from Dir
	Env   []string // the warden adds EJD_OUTPUT, and EJD_RESULTS when Results is set
	Dir   string
	Stdin string
	User  *User // nil: the warden's own
	// Results is the content of the file that EJD_RESULTS names.
	Results []byte

	NotBefore    Instant       // zero: at once
	Timeout      time.Duration // zero: none. Time spent paused does not count
	KillGrace    time.Duration
	KillLeftover bool          // end the process group when the command exits, in place of waiting for it
	Unpausable   bool          // runs on when the lease lapses, though it does not start then
	MaxPause     time.Duration // killed once paused for this long. Zero: never
	Memory       int64
	CPU          float64
	MaxOutput    int64 // zero: keep none
}

// User is who a command runs as.
type User struct {
	UID, GID uint32
	Groups   []uint32
}

// EventKind is what happened to a command.
type EventKind uint8

// The kinds of Event.
const (
	// Started: the command runs.
	Started EventKind = iota + 1
	// Paused: the lease lapsed. The tree stays paused until Resume or Kill,
	// whatever becomes of the lease.
	Paused
	// Lingering: the command exited, and the run waits for the process in Detail.
	Lingering
	// Ended: the whole tree is dead, or never was. It is the last event.
	Ended
	// Output: the command wrote Data. Only with Options.EchoOutput.
	Output
	// Trouble: Detail says what is wrong with the warden itself. It has no ID.
	Trouble
)

// Event is news of one command.
type Event struct {
	Kind   EventKind
	ID     ID
	Detail string
	At     Instant // with Started
	Ending *Ending // with Ended
	Data   []byte  // with Output
}

// How is the way in which a command came to its end.
type How uint8

// The ways to end.
const (
	// Exited: by itself or by a stranger's signal, or it could not be executed.
	Exited How = iota + 1
	TimedOut
	// Stopped: by Stop.
	Stopped
	// Killed: by Kill, by MaxPause, or because the agent or the warden died.
	Killed
	// NeverStarted: the lease had lapsed, or Stop, Kill or the agent's death came first.
	NeverStarted
)

// Ending is all that is known of a command once its tree is dead.
type Ending struct {
	How How
	// ExitCode is as a shell has it: 128 plus a signal's number, and 127 or 126
	// for what could not be executed.
	ExitCode int
	// Reason says, for a person, whatever the exit code does not. It never
	// quotes an argument or a variable's value.
	Reason         string
	Started, Ended time.Time
	Result         []byte // up to 4 KiB from EJD_OUTPUT
	// Output is all that was kept of a short output. A long one is in
	// OutputFile, which is now the caller's, and Output is just its end.
	Output     []byte
	OutputFile string
	OutputSize int64 // bytes kept
}

// Leftover is a command that an earlier agent started and did not Forget.
type Leftover struct {
	ID     ID
	Tag    []byte
	Paused bool
	Ending *Ending // nil while the tree lives
	// Intended says that Tag is an Intent's, whose command was never forked.
	Intended bool
}
