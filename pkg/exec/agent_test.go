package exec

import (
	"context"
	"errors"
	"fmt"
	"os"
	osexec "os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// playAgent is an agent for tests to stop and kill. Its commands are 1, which has
// ended, 2, which is the script, and 3, which waits. 5 is only intended. SIGUSR1 shortens its lease
// and then stops it; SIGUSR2 has it execute itself anew.
func playAgent() error {
	state, dir, script := os.Args[2], os.Args[3], os.Args[4]
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGUSR1, unix.SIGUSR2)
	events := make(chan Event, 1<<16)
	w, leftovers, err := Open(context.Background(), Options{
		Argv: []string{self, "warden"}, StateDir: state, OutputDir: state, EchoOutput: true,
		NoCgroups: os.Args[5] == "true", OnOrphan: []string{self, "orphan", state, dir},
	}, func(batch []Event) {
		for _, e := range batch {
			offer(events, e)
		}
	})
	if err != nil {
		return err
	}
	w.Lease(Now().Add(time.Hour))
	if len(leftovers) > 0 {
		return carryOn(w, leftovers, events, dir)
	}
	waits := shell(3, dir, "true")
	waits.NotBefore = Now().Add(time.Hour)
	w.Intend([]Intent{{1, "intent 1"}, {2, "intent 2"}, {3, "intent 3"}, {5, "intent 5"}}, true)
	w.Start([]Command{waits, shell(1, dir, "echo first")})
	awaitEnded(events)
	w.Start([]Command{shell(2, dir, script)})

	if <-signals == unix.SIGUSR1 {
		w.Lease(Now().Add(300 * time.Millisecond))
		_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
		<-signals
	}
	env, err := w.Detach()
	if err != nil {
		return err
	}
	return syscall.Exec(self, os.Args, append(os.Environ(), env...))
}

func awaitEnded(events <-chan Event) *Ending {
	for {
		if e := <-events; e.Kind == Ended {
			return e.Ending
		}
	}
}

// carryOn is the agent after its upgrade.
func carryOn(w *Warden, leftovers []Leftover, events <-chan Event, dir string) error {
	old := w.child.process.Pid
	report := describe(leftovers)
	if err := os.WriteFile(dir+"/adopted", nil, 0o600); err != nil {
		return err
	}
	report += fmt.Sprintf("then %q\n", awaitEnded(events).Output)
	w.Kill(3)
	awaitEnded(events)
	w.Forget(1, 2, 3)
	w.Start([]Command{shell(4, dir, fmt.Sprintf("test $PPID != %d && echo new warden", old))})
	report += string(awaitEnded(events).Output)
	return errors.Join(w.Close(), os.WriteFile(dir+"/report", []byte(report), 0o600))
}

func playOrphan() error {
	leftovers, err := Sweep(context.Background(), os.Args[2])
	if err != nil {
		return err
	}
	return os.WriteFile(os.Args[3]+"/report", []byte(describe(leftovers)), 0o600)
}

func describe(leftovers []Leftover) string {
	var lines []string
	for _, left := range leftovers {
		state := map[bool]string{false: "lives", true: "unstarted"}[left.Intended]
		if e := left.Ending; e != nil {
			state = fmt.Sprintf("%s %q", map[How]string{Exited: "exited", Killed: "killed", NeverStarted: "never started"}[e.How], e.Output)
		}
		lines = append(lines, fmt.Sprintf("%s %s\n", left.Tag, state))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

type agent struct {
	*osexec.Cmd
	dir string
}

func startAgent(t *testing.T, o Options, script string) agent {
	dir := t.TempDir()
	a := agent{osexec.Command(self, "agent", o.StateDir, dir, script, fmt.Sprint(o.NoCgroups)), dir}
	a.Stderr = os.Stderr
	must(t, a.Start())
	t.Cleanup(func() {
		_ = a.Process.Kill()
		_ = a.Wait()
	})
	return a
}

func (a agent) report(t *testing.T) []byte {
	eventually(t, "the report", func() bool { return size(a.dir+"/report") > 0 })
	report, err := os.ReadFile(a.dir + "/report")
	must(t, err)
	return report
}

func recorded(t *testing.T, o Options) estate {
	lock, err := os.Open(o.StateDir + "/" + lockName)
	must(t, err)
	defer lock.Close()
	e, err := loadEstate(lock)
	must(t, err)
	return e
}

func wantRemoved(t *testing.T, e estate) {
	t.Helper()
	if e.Scratch == "" || size(e.Scratch) != -1 || size(e.Cgroup) != -1 {
		t.Errorf("left behind: %+v", e)
	}
}

func TestAgentIsKilled(t *testing.T) {
	eachWay(t, func(t *testing.T, o Options) {
		a := startAgent(t, o, "echo second\n"+slippery+traceless+"wait")
		pids, e := awaitPIDs(t, a.dir, slipperyCount+1), recorded(t, o)
		must(t, a.Process.Kill())
		const want = "intent 3 unstarted\nintent 5 unstarted\ntag 1 exited \"first\\n\"\ntag 2 killed \"second\\n\"\ntag 3 never started \"\"\n"
		wantText(t, a.report(t), want)
		wantDead(t, pids)
		wantRemoved(t, e)

		// The leftovers stay, through another warden's life, until they are cleared.
		r, leftovers := openUnleased(t, o)
		wantText(t, []byte(describe(leftovers)), want)
		must(t, r.Close())
		must(t, ClearLeftovers(o.StateDir))
		leftovers, err := Sweep(t.Context(), o.StateDir)
		must(t, err)
		wantText(t, []byte(describe(leftovers)), "")
	})
}

func TestAgentIsFrozenUnderATorrent(t *testing.T) {
	eachWay(t, func(t *testing.T, o Options) {
		a := startAgent(t, o, slippery+"until test -e flood; do sleep 0.02; done; exec cat /dev/zero")
		pids := awaitPIDs(t, a.dir, slipperyCount)
		must(t, a.Process.Signal(unix.SIGUSR1))
		eventually(t, "the agent is frozen", func() bool { return still(a.Process.Pid) })
		must(t, os.WriteFile(a.dir+"/flood", nil, 0o600))
		awaitStill(t, pids)
		must(t, a.Process.Kill())
		a.report(t)
		wantDead(t, pids)
	})
}

func TestAgentAndWardenAreKilled(t *testing.T) {
	eachWay(t, func(t *testing.T, o Options) {
		bystander := open(t, Options{Argv: o.Argv, StateDir: t.TempDir(), NoCgroups: o.NoCgroups})
		bystander.start(bystander.shell(1, "echo $$ >pids; exec sleep 600"))
		a := startAgent(t, o, slippery+"wait")
		pids, e := awaitPIDs(t, a.dir, slipperyCount), recorded(t, o)
		eventually(t, "the warden has recorded the command", func() bool {
			return e.Cgroup != "" || len(newSearch(e.Scratch).started) == 1
		})
		must(t, a.Process.Signal(unix.SIGSTOP))
		eventually(t, "the agent is frozen", func() bool { return still(a.Process.Pid) })
		must(t, unix.Kill(e.PID, unix.SIGKILL))
		must(t, a.Process.Kill())

		leftovers, err := Sweep(t.Context(), o.StateDir)
		must(t, err)
		wantText(t, []byte(describe(leftovers)), "intent 3 unstarted\nintent 5 unstarted\n")
		wantDead(t, pids)
		wantRemoved(t, e)
		if !alive(awaitPIDs(t, bystander.dir, 1)[0]) {
			t.Error("another agent's command was killed")
		}
	})
}

func TestSweepWakesAStoppedWarden(t *testing.T) {
	t.Parallel()
	o := options(t)
	a := startAgent(t, o, "echo $$ >pids; exec sleep 600")
	pids := awaitPIDs(t, a.dir, 1)
	must(t, unix.Kill(recorded(t, o).PID, unix.SIGSTOP))
	must(t, a.Process.Kill())
	_, err := Sweep(t.Context(), o.StateDir)
	must(t, err)
	wantDead(t, pids)
	a.report(t)
}

func TestUpgradeKeepsCommandsAndThenReplacesTheWarden(t *testing.T) {
	eachWay(t, func(t *testing.T, o Options) {
		a := startAgent(t, o, "echo before; echo $$ >pids; until test -e adopted; do sleep 0.02; done; echo after")
		awaitPIDs(t, a.dir, 1)
		must(t, a.Process.Signal(unix.SIGUSR2))
		wantText(t, a.report(t), "tag 1 exited \"first\\n\"\ntag 2 lives\ntag 3 lives\nthen \"before\\nafter\\n\"\nnew warden\n")
	})
}

func TestCommandsInheritNothingOdd(t *testing.T) {
	// What the agent inherited, or set for itself, is not for its commands.
	signal.Ignore(unix.SIGHUP, unix.SIGINT, unix.SIGTSTP, unix.SIGTTOU, unix.SIGUSR2, unix.SIGPIPE)
	defer signal.Reset()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var blocked, before unix.Sigset_t
	blocked.Val[0] = 1 << (unix.SIGUSR1 - 1)
	must(t, unix.PthreadSigmask(unix.SIG_BLOCK, &blocked, &before))
	defer func() { must(t, unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)) }()

	o := options(t)
	program, err := os.Open(self)
	must(t, err)
	defer program.Close()
	stray, err := unix.FcntlInt(program.Fd(), unix.F_DUPFD, 60)
	must(t, err)
	defer unix.Close(stray)
	o.Argv = []string{"prlimit", "--nofile=512:", fmt.Sprint("/proc/self/fd/", stray), "warden"}
	r := open(t, o)

	status := r.run(Command{ID: 1, Argv: []string{"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"}, MaxOutput: 1000})
	wantText(t, status.Output, "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n")
	wantText(t, r.run(r.shell(2, `ls /proc/$$/fd; ulimit -n; test "$(cut -d' ' -f5,7 /proc/$$/stat)" = "$$ 0" && echo leads a group, with no terminal`)).Output,
		"0\n1\n2\n512\nleads a group, with no terminal\n")
	wantText(t, r.run(r.shell(3, "exec cat /proc/self/timerslack_ns")).Output, "50000\n")
}
