package exec

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

// Exit codes as a shell gives them.
const (
	exitCannotRun = 126
	exitNotFound  = 127
	exitSignal    = 128
	exitKilled    = exitSignal + int(unix.SIGKILL)
)

// These begin the Reason of a command that Stop or Kill ended.
const (
	stopReason = "told to stop"
	killReason = "killed by the agent"
)

// ReasonGiven is the Reason, with why in front. If Stop or Kill ended the command, why takes the place of that bare fact.
func (e *Ending) ReasonGiven(why string) string {
	for _, bare := range []string{stopReason, killReason} {
		if rest, ok := strings.CutPrefix(e.Reason, bare); ok && why != "" {
			return why + rest
		}
	}
	return strings.Trim(why+"; "+e.Reason, "; ")
}

const leaseLapsed = "the agent's lease had lapsed"

func neverStarted(why string) *Ending {
	return &Ending{How: NeverStarted, Reason: "never started: " + why, Ended: time.Now()}
}

// Unprepared is the ending of a command that was due, and lacked something that it needs.
func Unprepared(reason string) *Ending { return notExecuted(nil, reason) }

// notExecuted is the ending of a command that was due, and could not be executed.
func notExecuted(cause error, reason string) *Ending {
	now := time.Now()
	e := &Ending{How: Exited, ExitCode: exitCannotRun, Reason: reason, Started: now, Ended: now}
	if errors.Is(cause, unix.ENOENT) {
		e.ExitCode = exitNotFound
	}
	return e
}

// describeProgram names a program, unless its arguments seem to have been written into its name.
func describeProgram(name string) string {
	if strings.ContainsAny(name, " \t\n=") {
		return "the program (in a list, the first item is its name alone)"
	}
	return fmt.Sprintf("the program %q", name)
}

func execFailure(c *Command, err error) *Ending {
	var hint string
	switch {
	case errors.Is(err, unix.ENOENT):
		hint = "; the interpreter in its #! line, or its loader, is missing"
	case errors.Is(err, unix.ENOEXEC):
		hint = "; a script needs a #! line"
	case errors.Is(err, unix.EACCES):
		hint = "; the job's user must be able to execute it and to enter the job's folder"
	case errors.Is(err, unix.EINVAL):
		hint = "; an argument or a variable may hold a NUL byte"
	case errors.Is(err, unix.E2BIG):
		hint = "; its arguments and variables together are more than Linux passes on"
	case errors.Is(err, unix.EAGAIN):
		hint = "; a limit on processes (TasksMax, ulimit -u) was reached"
	}
	return notExecuted(err, fmt.Sprintf("cannot run %s: %v%s", describeProgram(c.Argv[0]), err, hint))
}

// explain gives the exit code of a run whose tree is dead, and remarks on what the code does not say.
func (l *loop) explain(r *run) int {
	code := r.status.ExitStatus()
	if r.status.Signaled() {
		code = exitSignal + int(r.status.Signal())
	}
	strangers := r.how == Exited && r.status.Signaled()
	switch {
	case l.abilities.Memory && r.cgroup.outOfMemory():
		if r.Memory > 0 {
			r.remark("the OOM killer struck at the memory limit of %s; raise limits.memory", humanize.IBytes(uint64(r.Memory)))
		} else {
			r.remark("the OOM killer struck: the host ran out of memory")
		}
	case !l.abilities.Memory && r.how == Exited && code == exitKilled && l.newOOMKill():
		r.remark("killed by SIGKILL, probably from the OOM killer, which has struck on this host")
	case strangers && r.status.CoreDump():
		r.remark("killed by %s, and dumped core", describeSignal(r.status.Signal()))
	case strangers:
		r.remark("killed by %s", describeSignal(r.status.Signal()))
	}
	if !l.abilities.Enforce(r.Memory, r.CPU) {
		r.remark("its limits were not enforced: see ejd doctor")
	}
	return code
}

func describeSignal(s unix.Signal) string {
	if name := unix.SignalName(s); name != "" {
		return fmt.Sprintf("%s (%v)", name, s)
	}
	return s.String()
}

// newOOMKill reports whether the host's OOM killer has struck since the last call.
func (l *loop) newOOMKill() bool {
	vmstat, _ := os.ReadFile("/proc/vmstat")
	before := l.oomKills
	l.oomKills = counter(vmstat, "oom_kill")
	return l.oomKills > before
}

// describeProcesses names the first of some processes, and counts the rest.
func describeProcesses(processes []process) string {
	if len(processes) == 1 {
		return processes[0].String()
	}
	return fmt.Sprintf("%v and %d more", processes[0], len(processes)-1)
}
