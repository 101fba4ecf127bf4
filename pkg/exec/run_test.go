package exec

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestCommandRunsAndReports(t *testing.T) {
	eachWay(t, func(t *testing.T, o Options) {
		r := open(t, o)
		if able := r.Abilities(); able.Cgroups == o.NoCgroups || (able.Memory && able.CPU) != (able.Why == "") {
			t.Errorf("abilities: %+v", able)
		}
		c := r.shell(1, `cat; echo "$GREETING" >&2; pwd; cat "$EJD_RESULTS"; test -f "$EJD_OUTPUT" && printf 42 >>"$EJD_OUTPUT"; exit 3`)
		c.Stdin, c.Results, c.Env = "in\n", []byte("[]"), append(c.Env, "GREETING=hello", "EJD_OUTPUT=/dev/null")
		e := r.run(c)
		wantEnding(t, e, Exited, 3, "")
		wantText(t, e.Output, "in\nhello\n"+r.dir+"\n[]")
		wantText(t, e.Result, "42")
		if len(r.seen(Started, 1)) != 1 || e.Started.IsZero() || e.OutputSize != int64(len(e.Output)) {
			t.Errorf("ending: %+v", e)
		}
		if size(o.OutputDir) != -1 {
			t.Error("a short output touched the disk")
		}
		wantText(t, r.run(r.shell(2, `cat "$EJD_OUTPUT" -; echo "${EJD_RESULTS-none}"`)).Output, "none\n")
	})
}

func TestCommandsThatCannotRun(t *testing.T) {
	t.Parallel()
	r := open(t, options(t))
	for name, content := range map[string]string{"bare": "echo\n", "orphaned": "#!/no/such/shell\n", "fine": "#!/bin/sh\n"} {
		must(t, os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o700))
	}
	must(t, os.WriteFile(filepath.Join(r.dir, "plain"), nil, 0o600))
	for i, test := range []struct {
		argv   []string
		dir    string
		code   int
		reason string
	}{
		{[]string{"no-such-program"}, r.dir, 127, `"no-such-program" was not found in the job's PATH`},
		{[]string{"mysql -psecret"}, r.dir, 127, "the first item is its name alone"},
		{[]string{"./missing"}, r.dir, 127, `"./missing": no such file`},
		{[]string{"true"}, "/no/such/folder", 127, "cannot enter the folder /no/such/folder"},
		{[]string{"./plain"}, r.dir, 126, "permission denied"},
		{[]string{"./bare"}, r.dir, 126, "needs a #! line"},
		{[]string{"./orphaned"}, r.dir, 127, "interpreter"},
		{[]string{"true", "secret\x00"}, r.dir, 126, "NUL"},
		{nil, r.dir, 127, "empty"},
		{[]string{"sh", "-c", "kill -USR1 $$"}, r.dir, 138, "killed by SIGUSR1"},
		{[]string{"fine"}, r.dir, 0, ""},
	} {
		e := r.run(Command{ID: ID(i), Argv: test.argv, Dir: test.dir, Env: []string{testPath + ":."}})
		wantEnding(t, e, Exited, test.code, test.reason)
		if strings.Contains(e.Reason, "secret") {
			t.Errorf("the reason quotes an argument: %s", e.Reason)
		}
	}
}

func TestNotBefore(t *testing.T) {
	t.Parallel()
	r := open(t, options(t))
	soon, late := r.shell(1, "true"), r.shell(2, "touch ran")
	began := time.Now()
	soon.NotBefore, late.NotBefore = Now().Add(50*time.Millisecond), Now().Add(time.Hour)
	r.start(late, soon)
	if waited := r.ending(1).Started.Sub(began); waited < 50*time.Millisecond {
		t.Errorf("started after %s", waited)
	}
	r.Stop(2)
	wantEnding(t, r.ending(2), NeverStarted, 0, "told to stop")
}

func TestStopEndsTheWholeTree(t *testing.T) {
	eachWay(t, func(t *testing.T, o Options) {
		r := open(t, o)
		c := r.shell(1, slippery+traceless+"wait")
		c.KillGrace = 100 * time.Millisecond
		r.start(c)
		pids := awaitPIDs(t, r.dir, slipperyCount+1)
		r.Stop(1)
		wantEnding(t, r.ending(1), Stopped, 143, "SIGKILL followed")
		wantDead(t, pids)
		// The cgroup that was killed must not be the next command's.
		wantEnding(t, r.run(r.shell(2, "true")), Exited, 0, "")
	})
}

func TestStopLetsACommandCleanUp(t *testing.T) {
	eachWay(t, func(t *testing.T, o Options) {
		r := open(t, o)
		r.start(r.shell(1, `trap 'echo tidy; exit 0' TERM; echo $$ >pids; while :; do sleep 0.02; done 2>/dev/null`))
		awaitPIDs(t, r.dir, 1)
		r.Stop(1)
		wantEnding(t, r.ending(1), Stopped, 0, "told to stop")
		wantText(t, r.ending(1).Output, "tidy\n")
	})
}

func TestTimeout(t *testing.T) {
	eachWay(t, func(t *testing.T, o Options) {
		r := open(t, o)
		c := r.shell(1, "exec sleep 600")
		c.Timeout = 20 * time.Millisecond
		wantEnding(t, r.run(c), TimedOut, 143, "timed out after 20ms")
	})
}

func TestKillSparesOtherCommands(t *testing.T) {
	eachWay(t, func(t *testing.T, o Options) {
		r, other := open(t, o), t.TempDir()
		r.start(r.shell(1, slippery+"wait"), shell(2, other, slippery+"wait"))
		doomed, spared := awaitPIDs(t, r.dir, slipperyCount), awaitPIDs(t, other, slipperyCount)
		r.Kill(1)
		wantEnding(t, r.ending(1), Killed, 137, "killed by the agent")
		wantDead(t, doomed)
		for i, pid := range spared {
			if !alive(pid) {
				t.Errorf("process %d of the other command is dead", i)
			}
		}
	})
}

func TestBackgroundIsWaitedFor(t *testing.T) {
	eachWay(t, func(t *testing.T, o Options) {
		r := open(t, o)
		r.start(r.shell(1, `sleep 600 & echo $! >pids; echo done`))
		pid := awaitPIDs(t, r.dir, 1)[0]
		eventually(t, "the run names what it waits for", func() bool {
			events := r.seen(Lingering, 1)
			return len(events) > 0 && events[len(events)-1].Detail == fmt.Sprintf(`"sleep" (pid %d)`, pid)
		})
		must(t, unix.Kill(pid, unix.SIGTERM))
		wantEnding(t, r.ending(1), Exited, 0, "")
		wantText(t, r.ending(1).Output, "done\n")
	})
}

func TestLeftBehindIsEnded(t *testing.T) {
	eachWay(t, func(t *testing.T, o Options) {
		r := open(t, o)
		for i, test := range []struct {
			script, reason string
			kill           bool
		}{
			{"sleep 600 & echo $! >pids; echo done", "in the background", true},
			{"setsid sleep 600 & echo $! >pids; echo done", "detached itself", false},
			{traceless + "until test -s pids; do sleep 0.01; done; echo done", "detached itself", false},
		} {
			c := shell(ID(i), t.TempDir(), test.script)
			c.KillLeftover = test.kill
			e := r.run(c)
			wantEnding(t, e, Exited, 0, test.reason)
			wantText(t, e.Output, "done\n")
			if _, there := readProcess(awaitPIDs(t, c.Dir, 1)[0]); there {
				t.Errorf("%q left a process or a zombie", test.script)
			}
		}
	})
}

func TestTracelessOrphanEndsWithItsLastSuspect(t *testing.T) {
	eachWay(t, func(t *testing.T, o Options) {
		r := open(t, o)
		r.start(r.shell(1, "until test -e first; do sleep 0.02; done"))
		r.await(Started, 1)
		r.start(r.shell(2, traceless+"until test -e second; do sleep 0.02; done"))
		pids := awaitPIDs(t, r.dir, 1)
		must(t, os.WriteFile(r.dir+"/first", nil, 0o600))
		wantEnding(t, r.ending(1), Exited, 0, "")
		if !alive(pids[0]) {
			t.Error("one command's end took another's daemon along")
		}
		must(t, os.WriteFile(r.dir+"/second", nil, 0o600))
		wantEnding(t, r.ending(2), Exited, 0, "detached itself")
		wantDead(t, pids)
	})
}

func TestBurstLosesNoEnding(t *testing.T) {
	eachWay(t, func(t *testing.T, o Options) {
		r := open(t, o)
		const n = 300
		for i := range ID(n) {
			r.start(r.shell(i, fmt.Sprintf("echo %d; test $((%[1]d %% 9)) = 0 && sleep 0.01 & exit %d", i, i%100)))
		}
		for i := range ID(n) {
			wantEnding(t, r.ending(i), Exited, int(i%100), "")
			wantText(t, r.ending(i).Output, fmt.Sprintln(i))
		}
		e := r.estate()
		must(t, r.Close())
		if size(e.Scratch) != -1 || size(e.Cgroup) != -1 {
			t.Errorf("left behind: %+v", e)
		}
	})
}

func TestRunningCommandsCostNoThreads(t *testing.T) {
	t.Parallel()
	r := open(t, options(t))
	const n = 200
	for i := range ID(n) {
		r.start(Command{ID: i, Argv: []string{"sleep", "600"}})
	}
	for i := range ID(n) {
		r.await(Started, i)
	}
	if p, _ := readProcess(r.estate().PID); p.threads > 20 || p.name != wardenName {
		t.Errorf("the warden is %+v", p)
	}
}

func TestLimitsAreEnforcedOrSaidNotToBe(t *testing.T) {
	eachWay(t, func(t *testing.T, o Options) {
		r := open(t, o)
		c := r.shell(1, `cat "$1"/*/cpu.max 2>/dev/null; dd if=/dev/zero of=/dev/null bs=64M count=1`)
		c.Argv = append(c.Argv, "sh", r.estate().Cgroup)
		c.Memory, c.CPU = 16<<20, 0.5
		e := r.run(c)
		if able := r.Abilities(); able.CPU != strings.Contains(string(e.Output), "50000 100000") {
			t.Errorf("with %+v, cpu.max is %q", able, e.Output)
		}
		if r.Abilities().Memory {
			wantEnding(t, e, Exited, 137, "memory limit of 16 MiB")
		} else {
			wantEnding(t, e, Exited, 0, "limits were not enforced")
		}
	})
}
