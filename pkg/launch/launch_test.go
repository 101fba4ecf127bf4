package launch

import (
	"os"
	osexec "os/exec"
	"os/user"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"ejd/pkg/exec"
	"ejd/pkg/job"
)

func attempt(tb testing.TB, yaml string) Attempt {
	tb.Helper()
	jobs, errs := job.Parse(filepath.Join(tb.TempDir(), "reindex.yaml"), []byte(yaml), job.Defaults{Timezone: "UTC"})
	if len(errs) > 0 {
		tb.Fatal(errs)
	}
	return Attempt{
		Job: jobs[0], Total: jobs[0].Spec.Shape.Shards, Slot: time.Date(2027, 1, 2, 7, 5, 0, 0, time.UTC),
		RunID: "r1", Number: 2, Cause: "retry", Token: 77, Continue: jobs[0].Spec.Continue, Failover: jobs[0].Spec.Failover,
	}
}

func build(t *testing.T, b *Builder, a Attempt) exec.Command {
	t.Helper()
	c, err := b.Command(a)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func output(t *testing.T, c exec.Command) string {
	t.Helper()
	cmd := osexec.CommandContext(t.Context(), c.Argv[0], c.Argv[1:]...)
	cmd.Env, cmd.Dir = c.Env, c.Dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v: %s", c.Argv, err, out)
	}
	return string(out)
}

func wantVariables(t *testing.T, c exec.Command, want ...string) {
	t.Helper()
	for _, v := range want {
		if !slices.Contains(c.Env, v) {
			t.Errorf("no %s in %q", v, c.Env)
		}
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want an error with %q and no password", err, want)
	}
}

// asRoot builds commands as a root agent would, whoever runs the test.
func asRoot(o Options) *Builder {
	b := New(o)
	b.uid = 0
	return b
}

func TestWhatACommandReceives(t *testing.T) {
	a := attempt(t, "command: env\ntimezone: Asia/Shanghai\nshards: [beijing, shanghai]\nparameter: full\nenv: {MODE: 010, LANG: C}")
	a.Shard = 1
	b := asRoot(Options{Agent: "web-1", Environ: []string{"PATH=/bin", "LANG=de_DE", "LC_TIME=C", "TZ=UTC", "MARKER=x", "EJD_ZK=zk1", "HOME=/elsewhere"}})
	root, err := user.LookupId("0")
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		"EJD_AGENT=web-1", "EJD_ATTEMPT=2", "EJD_CAUSE=retry", "EJD_FENCING_TOKEN=77", "EJD_JOB_NAME=reindex",
		"EJD_JOB_PARAM=full", "EJD_RUN_ID=r1", "EJD_SCHEDULED_AT=2027-01-02T15:05:00+08:00", "EJD_SHARD_INDEX=1",
		"EJD_SHARD_PARAM=shanghai", "EJD_SHARD_TOTAL=2", "HOME=" + root.HomeDir, "LANG=C", "LC_TIME=C",
		"LOGNAME=root", "MODE=010", "PATH=/bin", "TZ=UTC", "USER=root",
	}
	c := build(t, b, a)
	if !slices.Equal(c.Env, want) {
		t.Errorf("got  %q\nwant %q", c.Env, want)
	}
	if c.Dir != root.HomeDir || c.User != nil || c.Results != nil {
		t.Errorf("got folder %q, user %v, results %q", c.Dir, c.User, c.Results)
	}
}

func TestATriggersParameterReplacesTheJobs(t *testing.T) {
	a := attempt(t, "command: env\nparameter: full")
	a.Param = new("")
	wantVariables(t, build(t, New(Options{}), a), "EJD_JOB_PARAM=", "PATH="+fallbackPath)

	a.Param = new("hunter2\x00")
	_, err := New(Options{}).Command(a)
	wantError(t, err, "NUL")
}

func TestPercentIsAnOrdinaryCharacter(t *testing.T) {
	if got := output(t, build(t, New(Options{}), attempt(t, "command: date -u -d @0 +%Y%m%d\ndir: /"))); got != "19700101\n" {
		t.Errorf("got %q", got)
	}
}

func TestSettingsReachTheWarden(t *testing.T) {
	c := build(t, New(Options{MaxPause: time.Minute}), attempt(t, `
command: [./run, a b]
dir: /srv
stdin: hello
timeout: 30m
kill_grace: 3s
background: kill
failover: true
limits: {memory: 1GiB, cpu: 1.5}
max_output: 1MiB`))
	c.Env = nil
	want := exec.Command{
		Argv: []string{"./run", "a b"}, Dir: "/srv", Stdin: "hello", Timeout: 30 * time.Minute, KillGrace: 3 * time.Second,
		KillLeftover: true, MaxPause: time.Minute, Memory: 1 << 30, CPU: 1.5, MaxOutput: 1 << 20,
	}
	if !reflect.DeepEqual(c, want) {
		t.Errorf("got  %+v\nwant %+v", c, want)
	}
}

func TestOnlyFailoverJobsHaveAMaxPause(t *testing.T) {
	for yaml, unpausable := range map[string]bool{"": false, "on_disconnect: continue": true, "shards: every_host": true} {
		c := build(t, New(Options{MaxPause: time.Minute}), attempt(t, "command: x\n"+yaml))
		if c.MaxPause != 0 || c.Unpausable != unpausable {
			t.Errorf("%q: got MaxPause %v, Unpausable %v", yaml, c.MaxPause, c.Unpausable)
		}
	}
}

func TestSteps(t *testing.T) {
	a := attempt(t, "command: work\nbefore: prepare\nafter: [merge]\nshards: [a, b, c]\njson_argument: true\nshell: /bin/bash")
	a.Step = "before"
	c := build(t, New(Options{}), a)
	if !slices.Equal(c.Argv, []string{"/bin/bash", "-c", "prepare"}) || c.Results != nil {
		t.Errorf("before: got %q with results %q", c.Argv, c.Results)
	}
	wantVariables(t, c, "EJD_SHARD_PARAM=", "EJD_SHARD_TOTAL=3")

	a.Step = "after"
	if c = build(t, New(Options{}), a); string(c.Results) != "[]" {
		t.Errorf("no results: got %s", c.Results)
	}
	a.Results = []ShardResult{{2, "lost", nil, ""}, {0, "failed", new(3), ""}, {1, "ok", new(0), "42\n"}}
	c = build(t, New(Options{}), a)
	want := `[{"index":0,"result":"failed","exit_code":3,"output":""},{"index":1,"result":"ok","exit_code":0,"output":"42\n"},{"index":2,"result":"lost","exit_code":null,"output":""}]`
	if !slices.Equal(c.Argv, []string{"merge"}) || string(c.Results) != want {
		t.Errorf("after: got %q with results %s", c.Argv, c.Results)
	}
	wantVariables(t, c, "EJD_FAILED_SHARDS=0,2")
}

func TestAnotherUser(t *testing.T) {
	// nobody's home does not exist.
	for _, tc := range []struct{ yaml, defaultUser string }{{"user: nobody", "root"}, {"", "nobody"}, {"user: '65534'", ""}} {
		c := build(t, asRoot(Options{DefaultUser: tc.defaultUser}), attempt(t, "command: id\n"+tc.yaml))
		if c.User == nil || c.User.UID != 65534 || !slices.Contains(c.User.Groups, c.User.GID) || c.Dir != "/" {
			t.Errorf("%+v: got user %+v in %s", tc, c.User, c.Dir)
		}
		wantVariables(t, c, "USER=nobody", "LOGNAME=nobody")
	}

	_, err := New(Options{}).Command(attempt(t, "command: id\nuser: no-such-user"))
	wantError(t, err, `no user "no-such-user"`)
}

func TestAnAgentThatIsNotRoot(t *testing.T) {
	b := New(Options{})
	b.uid = 1234567 // with no name, as in a container
	c := build(t, b, attempt(t, "command: id"))
	if c.User != nil || c.Dir != "/" {
		t.Errorf("got user %+v in %s", c.User, c.Dir)
	}
	wantVariables(t, c, "USER=1234567", "HOME=/")

	_, err := b.Command(attempt(t, "command: id\nuser: root"))
	wantError(t, err, `only root can run a command as user "root"`)
}

func TestJSONArgumentIsData(t *testing.T) {
	const context = `{"jobName":"reindex","taskId":"reindex@-@0@-@READY@-@r1@-@2","shardingTotalCount":1,` +
		`"jobParameter":"a\u003d\u0027$(exit 9)\u0027; \"*\" \u003e 北","shardingItem":0,"shardingParameter":"x"}`
	for _, command := range []string{
		`[printf, "%s"]`,
		`printf %s`,
		`"printf %s # a comment"`,
		`cd / && printf %s 2>&1;`,
		`"true | printf %s <<END\nignored\nEND\n"`,
		`printf %s "$1"`,
		`for a in "$@"; do printf %s "$a"; done`,
		`"f() { printf %s \"$1\"; }; : '$1'; f"`,
	} {
		a := attempt(t, "json_argument: true\ndir: /\nshards: [x]\ncommand: "+command)
		a.Param = new(`a='$(exit 9)'; "*" > 北`)
		if got := output(t, build(t, New(Options{}), a)); got != context {
			t.Errorf("%s:\ngot  %s\nwant %s", command, got, context)
		}
	}
}

func BenchmarkCommand(b *testing.B) {
	path := filepath.Join(b.TempDir(), "env")
	if err := os.WriteFile(path, []byte("A=1\nB=2\n"), 0o600); err != nil {
		b.Fatal(err)
	}
	for name, yaml := range map[string]string{"plain": "", "env_file": "env_file: " + path, "json_argument": "json_argument: true"} {
		b.Run(name, func(b *testing.B) {
			builder, a := New(Options{Environ: os.Environ()}), attempt(b, "command: ./run --fast\n"+yaml)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := builder.Command(a); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
