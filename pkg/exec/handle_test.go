package exec

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestWardenIsKilled(t *testing.T) {
	eachWay(t, func(t *testing.T, o Options) {
		r := open(t, o)
		waits := r.shell(2, "true")
		waits.NotBefore = Now().Add(time.Hour)
		r.start(r.shell(1, slippery+"wait"), waits)
		r.await(Started, 1)
		pids, e := awaitPIDs(t, r.dir, slipperyCount), r.estate()
		must(t, unix.Kill(e.PID, unix.SIGKILL))
		wantEnding(t, r.ending(1), Killed, 137, "the warden died")
		if told := r.seen(Trouble, 0); len(told) != 1 || !strings.Contains(told[0].Detail, "the warden died (signal: killed)") || r.ending(1).Started.IsZero() {
			t.Errorf("told of %+v, and of the ending %+v", told, r.ending(1))
		}
		wantDead(t, pids)
		wantRemoved(t, e)
		wantEnding(t, r.ending(2), NeverStarted, 0, "the warden died")
		wantEnding(t, r.run(r.shell(3, "true")), Exited, 0, "")
	})
}

func TestWardenShrugsOffTheAgentsSignals(t *testing.T) {
	t.Parallel()
	r := open(t, options(t))
	pid := r.estate().PID
	for _, s := range []unix.Signal{unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, unix.SIGUSR1, unix.SIGUSR2, unix.SIGPIPE} {
		must(t, unix.Kill(pid, s))
	}
	wantEnding(t, r.run(r.shell(1, "true")), Exited, 0, "")
	if r.estate().PID != pid {
		t.Error("the warden was replaced")
	}
}

func TestFrozenWardenBlocksNoCallAndIsWokenForTheLapse(t *testing.T) {
	t.Parallel()
	r := open(t, options(t))
	r.start(r.shell(1, "exec sleep 600"))
	r.await(Started, 1)
	pid := r.estate().PID
	must(t, unix.Kill(pid, unix.SIGSTOP))
	eventually(t, "the warden is frozen", func() bool { return still(pid) })

	large := r.shell(2, "true")
	large.Stdin, large.NotBefore = strings.Repeat("x", 4<<20), Now().Add(time.Hour)
	r.start(large)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, _, err := r.Read(ctx, 1, 0); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Read: %v", err)
	}
	r.Lease(0)
	r.await(Paused, 1)
	wantEnding(t, r.ending(2), NeverStarted, 0, "lease")
}

func TestCloseKillsAndReports(t *testing.T) {
	eachWay(t, func(t *testing.T, o Options) {
		o.OnOrphan = []string{"touch", o.StateDir + "/orphaned"}
		r := open(t, o)
		r.start(r.shell(1, slippery+"wait"))
		pids := awaitPIDs(t, r.dir, slipperyCount)
		must(t, r.Close())
		wantDead(t, pids)
		wantEnding(t, r.ending(1), Killed, 137, "the agent stopped")
		if size(o.StateDir+"/orphaned") != -1 {
			t.Error("OnOrphan ran")
		}
	})
}

func TestReattachLosesNothing(t *testing.T) {
	t.Parallel()
	r := open(t, options(t))
	r.start(r.shell(1, "echo $$ >pids; until test -e go; do sleep 0.02; done"))
	pid := awaitPIDs(t, r.dir, 1)[0]
	_, err := r.Detach()
	must(t, err)
	must(t, os.WriteFile(r.dir+"/go", nil, 0o600))
	eventually(t, "the command has exited", func() bool { return !alive(pid) })
	r.start(r.shell(2, "true"))
	r.Reattach()
	wantEnding(t, r.ending(1), Exited, 0, "")
	wantEnding(t, r.ending(2), Exited, 0, "")
}

func TestOpenRefuses(t *testing.T) {
	t.Parallel()
	refusal := func(o Options, limit time.Duration, want string) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		if _, _, err := Open(ctx, o, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	refusal(open(t, options(t)).options, 20*time.Millisecond, "another warden still holds")
	refusal(Options{Argv: []string{"true"}, StateDir: t.TempDir()}, patient, "did not answer")
	for file, content := range map[string]string{lockName: `{"Format": 2}`, estatePrefix + "x" + leftoversSuffix: "\x02"} {
		o := options(t)
		must(t, os.WriteFile(o.StateDir+"/"+file, []byte(content), 0o600))
		refusal(o, patient, "has format 2")
	}
}

func TestCopiedStateFolderKillsNothing(t *testing.T) {
	t.Parallel()
	r, copied := open(t, options(t)), t.TempDir()
	r.start(r.shell(1, "echo $$ >pids; exec sleep 600"))
	pid := awaitPIDs(t, r.dir, 1)[0]
	must(t, os.CopyFS(copied, os.DirFS(r.options.StateDir)))
	_, err := Sweep(t.Context(), copied)
	must(t, err)
	if !alive(pid) {
		t.Error("the original's command was killed")
	}
}
