package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"ejd/internal/rig"
	"ejd/pkg/history"
)

// outcome runs a job of one shard, and gives its entry.
func outcome(a *rig.Agent, job string) history.Entry {
	a.Try("trigger", job, "--wait")
	return a.WaitEntries(job, 1)[0]
}

func variables(output string) (names []string) {
	for _, match := range regexp.MustCompile(`(?m)^(\w+)=`).FindAllStringSubmatch(output, -1) {
		names = append(names, match[1])
	}
	slices.Sort(names)
	return names
}

func TestACommandGetsACleanEnvironmentAndTheSameUnderTry(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{})
	c.Write("env", "\ufeffFROM_FILE=one\r\nLAST=two")
	c.WriteJob("env", "\ufeffenv_file: $DIR/env\r\nenv: {OWN: 010}\r\ncommand: |\r\n  env\r\n  date +year-%Y")
	a := c.Add(rig.AgentOptions{Env: []string{"MARKER=1"}})
	a.Start()
	a.WaitOwners("env", 1)
	a.Run("trigger", "env", "--wait")

	logs, try := a.Run("logs", "env"), a.Run("try", "env")
	equal(t, "the variables under try", fmt.Sprint(variables(try)), fmt.Sprint(variables(logs)))
	for _, output := range []string{logs, try} {
		contains(t, output, "HOME=/", "USER=", "LOGNAME=", "PATH=", "LANG=C.UTF-8\n", "FROM_FILE=one\n", "LAST=two\n", "OWN=010\n",
			"EJD_JOB_NAME=env\n", "EJD_SHARD_TOTAL=1\n", "EJD_AGENT=a01\n", "EJD_OUTPUT=/", "year-2")
		equal(t, "something leaked", regexp.MustCompile("MARKER|EJD_CLOCK_FILE|\r|\ufeff").FindString(output), "")
	}
}

func TestWhatACommandLeavesInTheBackground(t *testing.T) {
	asBothUsers(t, func(t *testing.T, unprivileged bool) {
		const rest = " & until [ -s $DIR/$EJD_JOB_NAME ]; do sleep 0.05; done; echo done"
		const sleeper = "sh -c 'echo $$ >$DIR/$EJD_JOB_NAME; exec sleep 600'"
		c, a := onOneHost(t, rig.Options{Unprivileged: unprivileged}, map[string]string{
			"waited":   "command: " + sleeper + rest,
			"killed":   "background: kill\ncommand: " + sleeper + rest,
			"detached": "command: setsid " + sleeper + rest,
		})
		for _, job := range []string{"killed", "detached"} {
			equal(t, job, outcome(a, job).Result, "ok")
			contains(t, a.Run("logs", job), "done")
			pid, err := strconv.Atoi(strings.TrimSpace(read(t, c.Path(job))))
			rig.Check(t, err)
			rig.Wait(t, "not even a zombie", func() bool { return rig.State(pid) == "" })
		}

		a.Run("trigger", "waited")
		rig.Wait(t, "status to name the process and the way out", func() bool {
			status := a.Run("status", "waited")
			return strings.Contains(status, "sleep") && strings.Contains(status, "background")
		})
		a.Run("stop", "waited")
		waitStory(t, a, "waited", "1 trigger stopped")
	})
}

func TestATimeoutOrAStopEndsTheWholeTree(t *testing.T) {
	asBothUsers(t, func(t *testing.T, unprivileged bool) {
		const tree = "kill_grace: 1s\ncommand: [$PROBE, -until, never, -child, plain, -child, stubborn, -child, setsid]\n"
		c, a := onOneHost(t, rig.Options{Unprivileged: unprivileged}, map[string]string{"slow": tree + "timeout: 2s", "endless": tree})
		a.Run("trigger", "slow")
		begin(t, c, a, "endless", 4)
		a.Run("stop", "endless")
		waitStory(t, a, "endless", "1 trigger stopped")
		waitStory(t, a, "slow", "1 trigger timeout")
		for _, attempt := range c.Attempts() {
			equal(t, attempt.Job+" has a process left", slices.ContainsFunc(attempt.PIDs, rig.Alive), false)
		}
	})
}

func TestRoughCommandsGetTheirTrueResultAndHurtNobody(t *testing.T) {
	cases := map[string]struct {
		yaml, result string
		code         int
		reason       string
	}{
		"flood":      {"max_output: 1MiB\ncommand: printf head; head -c 1000000000 /dev/zero; printf tail", "ok", 0, ""},
		"bytes":      {`command: printf '\377\376\033[2J\033]0;title\007'; exit 3`, "failed", 3, ""},
		"no-program": {"command: [/no/such/program]", "failed", 127, "program"},
		"no-folder":  {"dir: /no/such/folder\ncommand: [/bin/true]", "failed", -1, "/no/such/folder"},
		"no-env":     {"env_file: /no/such/file\ncommand: [/bin/true]", "failed", -1, "/no/such/file"},
		"segfault":   {"command: ulimit -c 0; kill -SEGV $$", "failed", 139, "SEGV"},
		"own-group":  {"command: kill -KILL 0", "failed", 137, "KILL"},
		"deaf":       {"stdin: " + strings.Repeat("x", 1<<20) + "\ncommand: exec <&- >&- 2>&-; sleep 0.1", "ok", 0, ""},
	}
	jobs := map[string]string{}
	for name, want := range cases {
		jobs[name] = want.yaml
	}
	_, a := onOneHost(t, rig.Options{}, jobs)
	warden := a.WardenPID()
	for name, want := range cases {
		got := outcome(a, name)
		equal(t, name, got.Result, want.result)
		contains(t, got.Reason, want.reason)
		if want.code >= 0 && (got.ExitCode == nil || *got.ExitCode != want.code) {
			t.Errorf("%s: want the exit code %d in %+v", name, want.code, got)
		}
	}

	flood := a.Run("logs", "flood")
	contains(t, flood, "head\x00", "\x00tail")
	equal(t, "the output was cut to size", len(flood) < 1<<20+1024, true)
	equal(t, "an escape reached a table", strings.Contains(a.Run("history")+a.Run("status", "bytes"), "\033"), false)
	equal(t, "the warden", a.WardenPID(), warden)
	for _, pid := range []int{a.PID(), warden} {
		peak, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(read(t, fmt.Sprintf("/proc/%d/status", pid)))[1])
		rig.Check(t, err)
		equal(t, fmt.Sprintf("a peak of %d KiB is under 100 MiB", peak), peak < 100<<10, true)
	}
}

func TestAJobGainsNothingByNamingAnotherUser(t *testing.T) {
	// Root can give a job away, and then it must be shut out. Anyone else cannot.
	user, result := "nobody", "ok"
	if os.Getuid() != 0 {
		user, result = "root", "failed"
	}
	c, a := onOneHost(t, rig.Options{}, map[string]string{
		"talker": "command: echo confidential; head -c 1000000 /dev/urandom",
		"spy": "user: " + user + `
dir: /
command: |
  cat $DIR/secret && exit 1
  for name in $(cat $DIR/names); do cat "$name" && exit 2; done
  $DIR/ejd --config $DIR/a01/ejd.yaml trigger talker && exit 3
  echo mine >"$EJD_OUTPUT"
`})
	a.Run("trigger", "talker", "--wait")
	var names []string
	rig.Check(t, filepath.WalkDir(a.StateDir, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			names = append(names, path)
		}
		return err
	}))
	c.Write("names", strings.Join(names, "\n"))
	if got := outcome(a, "spy"); got.Result != result {
		t.Errorf("want %s, got %+v:\n%s", result, got, a.Try("logs", "spy").Stdout)
	}
}

func TestALimitIsEnforcedOrElseAProblem(t *testing.T) {
	_, a := onOneHost(t, rig.Options{}, map[string]string{"greedy": "limits: {memory: 32MiB}\ncommand: head -c 200000000 /dev/zero | tail -c 150000000 >/dev/null"})
	if got := outcome(a, "greedy"); got.Result == "ok" {
		a.WaitStatus("a problem with the limit", func(s rig.Status) bool { return s.HasProblem("greedy", "limit") })
	} else {
		contains(t, got.Reason, "memory")
	}
}

func TestHistoryLevelsOffAtItsSizeAndKeepsTheNewest(t *testing.T) {
	const limit, shards, each = 5 << 20, 10, 100 << 10
	_, a := onOneHost(t, rig.Options{Config: "history: {max_size: 5MiB}"}, map[string]string{
		"noisy": fmt.Sprintf("shards: %d\ncommand: head -c %d /dev/urandom | base64", shards, each*3/4),
	})
	runs := func(n int) (dump int) {
		for range n {
			a.Run("trigger", "noisy", "--wait")
		}
		rig.Wait(t, "the state folder to be near its limit", func() bool {
			size, _ := rig.DiskUsage(a.StateDir)
			return size < 2*limit
		})
		return len(a.Run("dump"))
	}
	// The registry remembers some dozens of triggers, and no more.
	early, late := runs(32), runs(32)
	equal(t, fmt.Sprintf("the dump went from %d to %d bytes; it levelled off", early, late), late < early*5/4, true)
	equal(t, "the newest output is whole", len(a.Run("logs", "noisy", "--shard", "9")) >= each, true)
}

func TestHistoryForgetsWhatIsOlderThanKeep(t *testing.T) {
	_, a := onOneHost(t, rig.Options{Config: "history: {keep: 1h}"}, map[string]string{"work": "command: [$PROBE]"})
	old := outcome(a, "work")
	a.Stop()
	a.SetClock(2 * time.Hour)
	a.Start()
	a.WaitOnline()
	a.Run("trigger", "work")
	a.WaitHistory("work", "only the new run", func(entries []history.Entry) bool { return len(entries) == 1 && entries[0].RunID != old.RunID })
}
