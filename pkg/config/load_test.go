package config

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"ejd/pkg/notify"
)

// testHost is root on a host whose folders are all temporary, with no EJD_* variable.
func testHost(tb testing.TB) host {
	tb.Helper()
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "EJD_") {
			tb.Setenv(name, "")
		}
	}
	root := tb.TempDir()
	return host{
		system:  installation{configDir: root + "/etc", stateDir: root + "/var"},
		own:     installation{configDir: root + "/config", stateDir: root + "/state"},
		program: root + "/bin/ejd",
	}
}

// commandLine parses one like "agent --name a" or "status".
func commandLine(tb testing.TB, line string) *pflag.FlagSet {
	tb.Helper()
	flags := pflag.NewFlagSet("ejd", pflag.ContinueOnError)
	AddFlags(flags)
	switch args := strings.Fields(line); args[0] {
	case "agent":
		AddAgentFlags(flags)
	case "next":
		flags.String("timezone", "", "")
	}
	must(tb, flags.Parse(strings.Fields(line)))
	return flags
}

func (h host) run(tb testing.TB, line string) *Config {
	tb.Helper()
	c, err := h.load(commandLine(tb, line))
	must(tb, err)
	return c
}

func write(tb testing.TB, file, text string) {
	tb.Helper()
	must(tb, os.MkdirAll(filepath.Dir(file), 0o755))
	must(tb, os.WriteFile(file, []byte(text), 0o644))
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func equal[T any](tb testing.TB, got, want T) {
	tb.Helper()
	if !reflect.DeepEqual(got, want) {
		tb.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestDefaults(t *testing.T) {
	h := testHost(t)
	hostname, err := os.Hostname()
	must(t, err)
	equal(t, h.run(t, "agent"), &Config{
		Name: hostname, Host: hostname, Labels: map[string]string{"name": hostname, "host": hostname},
		JobsDir: h.system.configDir + "/jobs.d", StateDir: h.system.stateDir, SecretFile: h.system.configDir + "/secret",
		Timezone: "UTC", MaxRunning: 1024, ReconcileInterval: 10 * time.Second, MaxClockSkew: 5 * time.Second,
		Log:       Log{Level: slog.LevelInfo, Format: "text"},
		History:   History{Keep: 30 * 24 * time.Hour, MaxSize: 1 << 30},
		ZooKeeper: ZooKeeper{Namespace: "ejd", SessionTimeout: 10 * time.Second, MaxPause: time.Minute},
		Notifiers: map[string]notify.Config{},
	})
}

func TestEveryKey(t *testing.T) {
	c := testHost(t).run(t, "agent --config testdata/full.yaml")
	testdata, err := filepath.Abs("testdata")
	must(t, err)
	equal(t, c, &Config{
		File: testdata + "/full.yaml", Name: "010", Host: c.Host,
		Labels:  map[string]string{"name": "010", "host": c.Host, "Zone": "no", "topology.example.org/rack": "1.10"},
		JobsDir: testdata + "/jobs", StateDir: "/srv/ejd", SecretFile: "/run/keys/ejd",
		Timezone: "Asia/Shanghai", DefaultUser: "batch", MaxRunning: 64,
		DrainTimeout: time.Hour, ReconcileInterval: 2 * time.Second, MaxClockSkew: 500 * time.Millisecond,
		Log:     Log{Level: slog.LevelDebug, Format: "json", JobOutput: true},
		History: History{Keep: 7 * 24 * time.Hour, MaxSize: 5 << 20, Postgres: "postgres://ejd@db/ejd"},
		ZooKeeper: ZooKeeper{
			Servers: []string{"zk1:2181", "zk2:2181", "[::1]:2182"}, Namespace: "batch",
			SessionTimeout: 4 * time.Second, MaxPause: 90 * time.Second,
			TLS: TLS{CAFile: testdata + "/ca.pem", CertFile: "/etc/tls/ejd.pem", KeyFile: "/etc/tls/ejd.key"},
		},
		Peer: Listener{Listen: ":7421"}, HTTP: Listener{Listen: "127.0.0.1:7420"},
		Notifiers: map[string]notify.Config{
			"Ops.EU": {Webhook: "https://hooks.example.org/ejd"},
			"pager":  {Command: notify.List{"page --to a,b"}},
			"mail": {Email: &notify.Email{
				Server: "smtp.example.org:587", From: "ejd@example.org", To: notify.List{"a@example.org", "b@example.org"},
				Username: "ejd", Password: "007",
			}},
		},
		Notify: []string{"Ops.EU", "mail"},
	})
	equal(t, c.JobFiles().Defaults.Notifiers, []string{"Ops.EU", "mail", "pager"})
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	h := testHost(t)
	write(t, h.system.file(), "jobs_dir: /file\nlabels: {a: file, b: file, c: file}\nzookeeper: {servers: [file:1]}\nlog: {job_output: true}")
	expect := func(line, jobsDir string, servers ...string) *Config {
		t.Helper()
		c := h.run(t, line)
		equal(t, c.JobsDir, jobsDir)
		equal(t, c.ZooKeeper.Servers, servers)
		return c
	}
	equal(t, expect("agent", "/file", "file:1").Log.JobOutput, true)

	t.Setenv("EJD_JOBS_DIR", "/env")
	t.Setenv("EJD_ZK", "env:1, env:2")
	t.Setenv("EJD_LABELS", "b=env,c=env")
	expect("agent", "/env", "env:1", "env:2")

	c := expect("agent --jobs-dir /flag --zk flag:1,flag:2 --labels c=flag --log-job-output=false", "/flag", "flag:1", "flag:2")
	equal(t, []string{c.Labels["a"], c.Labels["b"], c.Labels["c"]}, []string{"file", "env", "flag"})
	equal(t, c.Log.JobOutput, false)
	equal(t, h.run(t, "agent --zk a,[::1]").ZooKeeper.Servers, []string{"a:2181", "[::1]:2181"})
	equal(t, len(h.run(t, "agent --zk=").ZooKeeper.Servers), 0)
}

func TestWhatIsNoSettingChangesNothing(t *testing.T) {
	h := testHost(t)
	want := h.run(t, "status")
	for _, name := range strings.Fields(`JOB_NAME JOB_PARAM SHARD_INDEX SHARD_TOTAL SHARD_PARAM SCHEDULED_AT RUN_ID
		ATTEMPT CAUSE FENCING_TOKEN AGENT OUTPUT RESULTS FAILED_SHARDS`) {
		t.Setenv("EJD_"+name, "given to a job")
	}
	equal(t, h.run(t, "status"), want)
	equal(t, h.run(t, "next --timezone Asia/Tokyo"), want)
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	for _, text := range []string{
		"\ufeffname: a\r\nlog:\r\n  level: info",
		"---\n---\nname: a\n---\n# nothing\n",
		"name: a\nlog:\nzookeeper: {tls: {ca_file: \"\"}}\nnotify: []\nlabels: ~\ndrain_timeout:\n",
		"labels: {alias: &n a}\nname: *n\n",
		`{"name": "a"}`,
	} {
		h := testHost(t)
		write(t, h.system.file(), text)
		equal(t, h.run(t, "agent").Name, "a")
	}
}

func TestMistakesInTheFile(t *testing.T) {
	for _, test := range []struct{ text, place, advice string }{
		{"jobs_dirr: /x", "1:1", `unknown key "jobs_dirr"; did you mean "jobs_dir"?`},
		{"log:\n  levell: info", "2:3", `did you mean "level"?`},
		{"servers: [a:1]", "1:1", `did you mean "servers", indented under "zookeeper"?`},
		{"log.level: debug", "1:1", `did you mean "level", indented under "log"?`},
		{"log:\n  timezone: UTC", "2:3", "belongs at the top level"},
		{"log: {colour: red}", "1:7", "the keys here are level, format, job_output"},
		{"Name: a", "1:1", `did you mean "name"?`},
		{"name: a\nname: b", "2:1", "also set on line 1"},
		{"name: a\n---\nname: b", "3:1", "a second document"},
		{"name=a", "1:1", "key: value"},
		{"log:\n\tlevel: info", "2:1", "indented with a tab"},
		{"```yaml\nname: a\n```", "1:1", "Markdown"},
		{"name:\u00a0a\ntimezone: UTC", "2:9", "no-break space"},
		{"name: \"a\ntimezone: UTC\n", "1:7", "never closed"},
		{"name: a\n# caf\xe9 au lait", "2:7", "UTF-8"},
		{"notifiers:\n  ops:\n    secret: *hunter2", "3:13", "put it in quotes"},
		{"log: debug", "1:6", "log takes keys and values"},
		{"name: [a]", "1:7", "takes a single value"},
		{"name: web 1", "1:7", "no space"},
		{"drain_timeout: 30", "1:16", "30s"},
		{"reconcile_interval: 0s", "1:21", "the least is 10ms"},
		{"max_running: 0", "1:14", "1 or more"},
		{"timezone: Mars/Olympus", "1:11", "Mars/Olympus"},
		{"log: {level: loud}", "1:14", "use debug, info"},
		{"log: {format: xml}", "1:15", "use text or json"},
		{"log: {job_output: maybe}", "1:19", "neither true nor false"},
		{"history: {max_size: 1KiB}", "1:21", "the least is 64KiB"},
		{"history: {postgres: 'mysql://u:hunter2@db'}", "1:21", "like postgres://"},
		{"http: {listen: 7420}", "1:16", "like 127.0.0.1:7420"},
		{"zookeeper: {servers: [zk:2181/ejd]}", "1:22", "goes in zookeeper.namespace"},
		{"zookeeper: {servers: [zk:99999]}", "1:22", "like zk1:2181"},
		{"zookeeper: {namespace: a/b}", "1:24", "not a namespace"},
		{"zookeeper: {tls: {cert_file: a}}", "1:30", "set both or neither"},
		{"labels: {zone:a}", "1:10", "a space after the colon"},
		{"labels: {host: a}", "1:10", "choose another"},
		{"notifiers: {ops: {webhok: 'https://hunter2'}}", "1:19", `did you mean "webhook"?`},
		{"notifiers: {ops: {webhook: hunter2}}", "1:13", "must be a whole URL"},
		{"notifiers: {ops: {email: hunter2}}", "1:26", "takes keys and values"},
		{"notifiers:\n  ops:\n    command: ! grep hunter2", "3:14", "put the value in quotes"},
		{"notifiers:\n  ops:\n    secret: &hunter2", "3:13", "leading & as an anchor"},
		{"notifiers: {ops: {webhook:https://hunter2}}", "1:19", "a space after a key's colon"},
		{"notifiers: {ops:https://hunter2}", "1:13", "a space after a key's colon"},
		{"notifiers: {ops: {email: {password: a,hunter2}}}", "1:39", "holds a colon or a comma"},
		{"history: {postgres:postgres://u:hunter2@db}", "1:11", "a space after a key's colon"},
		{"notifiers: {ops: {command: x}}\nnotify: [opz]", "2:9", `did you mean "ops"?`},
	} {
		h := testHost(t)
		write(t, h.system.file(), test.text)
		_, err := h.load(commandLine(t, "agent"))
		if err == nil {
			t.Errorf("%q was accepted", test.text)
			continue
		}
		got := err.Error()
		if !strings.HasPrefix(got, h.system.file()+":"+test.place+": ") || !strings.Contains(got, test.advice) ||
			strings.Contains(got, "hunter2") || strings.Contains(got, "\n") {
			t.Errorf("%q\n got %s\nwant one error at %s with %s, and no credential", test.text, got, test.place, test.advice)
		}
	}
}

func TestEveryMistakeIsReportedWithItsSource(t *testing.T) {
	h := testHost(t)
	write(t, h.system.file(), "namee: a")
	t.Setenv("EJD_LOG_LEVEL", "loud")
	_, err := h.load(commandLine(t, "agent --max-running many --state-dir= --labels zone"))
	for _, want := range []string{"ejd.yaml:1:1: ", "EJD_LOG_LEVEL: ", "--max-running: ", "--state-dir: ", "--labels: "} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a line with %q", err, want)
		}
	}
}

func TestUnusableFilesAreRefused(t *testing.T) {
	h := testHost(t)
	for file, want := range map[string]string{"absent.yaml": "no such file", "testdata": "is a directory", "/dev/zero": "1 MiB"} {
		if _, err := h.load(commandLine(t, "agent --config "+file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", file, err, want)
		}
	}
}

func TestLoggerHasTheLevelAndTheFormat(t *testing.T) {
	var out bytes.Buffer
	log := testHost(t).run(t, "agent --log-level warn --log-format json").Logger(&out)
	log.Info("hidden")
	equal(t, out.String(), "")
	log.Warn("shown")
	equal(t, strings.Contains(out.String(), `"msg":"shown"`), true)
}

func TestTheSampleFileSetsOnlyTheDefaultUser(t *testing.T) {
	h := testHost(t)
	want, got := h.run(t, "agent"), h.run(t, "agent --config ../../configs/ejd.yaml")
	want.File, want.DefaultUser = got.File, "ejd"
	equal(t, got, want)
}

func FuzzFile(f *testing.F) {
	full, err := os.ReadFile("testdata/full.yaml")
	must(f, err)
	f.Add(full)
	f.Add([]byte("log: &a {level: *a}\nnotifiers: &n {a: *n, ? [b]: {email: *n}}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		settings := new(Config).settings()
		for _, err := range parseDocument("f", data, settings).errs {
			if !strings.HasPrefix(err.Error(), "f:") {
				t.Errorf("no place in %q", err)
			}
		}
		for _, s := range settings {
			if err := s.parse(string(data), "/"); err != nil && err.Error() == "" {
				t.Errorf("%s: an error with no words", s.key)
			}
		}
	})
}
