package job

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func everyKey(tb testing.TB) string {
	tb.Helper()
	data, err := os.ReadFile("testdata/every-key.yaml")
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

func mustParse(tb testing.TB, text string) []*Job {
	tb.Helper()
	jobs, errs := Parse("dir/a.yaml", []byte(text), Defaults{})
	if len(errs) > 0 {
		tb.Fatalf("%v in\n%s", errs, text)
	}
	return jobs
}

func wantSame(tb testing.TB, got, want *Job) {
	tb.Helper()
	if !got.Same(want) || got.Digest(nil) != want.Digest(nil) {
		tb.Errorf("\n got %+v %+v\nwant %+v %+v", got, got.Command, want, want.Command)
	}
}

func TestDefaults(t *testing.T) {
	wantSame(t, mustParse(t, "command: true\ntimeout:\n")[0], &Job{
		Name: "a", Command: &Command{Script: "true"}, Shell: "/bin/sh", KillGrace: 10 * time.Second, MaxOutput: 10 << 20,
		Spec: Spec{Shape: Shape{Shards: 1}, Timezone: "UTC", Strategy: Balanced, Misfire: MisfireOnce},
	})
}

func TestNullMeansNotSet(t *testing.T) {
	want := mustParse(t, "command: a")[0]
	for _, null := range []string{"", "null", "~", "NULL"} {
		for _, key := range keys() {
			if key != "command" && key != "parameter" {
				wantSame(t, mustParse(t, "command: a\n"+key+": "+null)[0], want)
			}
		}
		wantSame(t, mustParse(t, "command: a\nlimits:\n  memory: "+null)[0], want)
		wantSame(t, mustParse(t, "http:\n  url: http://a\n  method: "+null)[0], mustParse(t, "http: {url: 'http://a'}")[0])
	}
	if j := mustParse(t, "{command: a, lock: 'null', parameter: null, env: {A: ~}}")[0]; j.Spec.Lock != "null" || j.Parameter != "null" || j.Env["A"] != "~" {
		t.Errorf("got %+v", j)
	}
}

func TestEveryKey(t *testing.T) {
	jobs := mustParse(t, everyKey(t))
	wantSame(t, jobs[0], &Job{
		Name: "重建-index_2.0", Description: "Rebuild the search index",
		Spec: Spec{
			Shape:    Shape{Shards: 2, Params: digest(nil, []string{"beijing", "010"}), Before: true, After: true, InStep: true},
			Schedule: "*/5 * * * *", Timezone: "Asia/Shanghai", Strategy: RoundRobin, Hosts: map[string]string{"zone": "a"},
			Misfire: MisfireAll, MisfireDeadline: 24 * time.Hour, Failover: true, Retries: 2, RetryDelay: time.Minute,
			Jitter: 30 * time.Second, MaxParallel: 4, Lock: "backups", Disabled: true,
		},
		Command: &Command{Script: "cd shard-$EJD_SHARD_INDEX\n./reindex --day $(date +%Y%m%d)\n"},
		Before:  &Command{Script: "./prepare"}, After: &Command{Argv: []string{"./merge", "--all", "1"}},
		Parameter: "1.10", ShardParams: []string{"beijing", "010"}, Env: map[string]string{"MODE": "no", "Mixed.Case": "010", "EMPTY": ""},
		EnvFile: "reindex.env", Dir: "/srv/search", User: "search", Shell: "/bin/bash", Stdin: "hello",
		Timeout: 30 * time.Minute, KillGrace: 3 * time.Second, KillLeftover: true, Limits: Limits{Memory: 2 << 30, CPU: 1.5},
		MaxOutput: 1 << 20, Stream: true, JSONArgument: true, Notify: []string{"ops"},
	})
	request := &HTTP{URL: "https://example.org/ping", Method: "PUT", Headers: map[string]string{"X-Token": "abc"}, Body: `{"a": 1}`}
	if ping := jobs[1]; !reflect.DeepEqual(ping.HTTP, request) || ping.Notify == nil || !ping.Spec.Continue || !ping.Spec.Shape.InStep {
		t.Errorf("got %+v", ping)
	}
	if tidy := jobs[2].Spec; tidy.Shape != (Shape{Shards: 1, EveryHost: true}) || !tidy.Continue {
		t.Errorf("got %+v", tidy)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	text := everyKey(t)
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	want := mustParse(t, text)
	for name, variant := range map[string]string{
		"CRLF": crlf, "BOM and no last newline": "\ufeff" + strings.TrimSpace(crlf), "UTF-16": utf16,
		"empty documents": "---\n# nothing\n---\n" + text + "---\n...\n", "tabs after colons": strings.ReplaceAll(text, "name: ", "name:\t"),
	} {
		t.Run(name, func(t *testing.T) {
			got := mustParse(t, variant)
			if len(got) != len(want) {
				t.Fatalf("got %d jobs", len(got))
			}
			for i := range got {
				wantSame(t, got[i], want[i])
			}
		})
	}
}

func TestAnchorsAndMerges(t *testing.T) {
	got := mustParse(t, `
x-base: &base {timeout: 1m, user: a, env: &env {A: 1}}
x-other: &other {user: b, dir: ~/work}
timeout: 2m
<<: [*base, *other]
env: {<<: *env, B: 2}
command: &run ./run
after: *run`)
	want := mustParse(t, "{timeout: 2m, user: a, dir: work, env: {A: 1, B: 2}, command: ./run, after: ./run}")
	wantSame(t, got[0], want[0])
}

func TestErrorsGiveThePlaceAndTheMendButNoSecret(t *testing.T) {
	const run = "command: run\n"
	bomb := "x-0: &a0 [SECRET, SECRET]\n"
	for i := range 60 {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range [][3]string{
		{run + "schedul: x", "2:1", `unknown key "schedul"; did you mean "schedule"?`},
		{run + "cron: x", "2:1", `did you mean "schedule"?`},
		{run + "timeout: 30", "2:10", "write 30s"},
		{run + "schedule: */5 * * * *", "2:11", "put it in quotes"},
		{run + "schedule: * * * * *", "2:11", "put it in quotes"},
		{run + "schedule: @daily", "2:11", "put it in quotes"},
		{run + "schedule: 0 5 * * * /bin/SECRET", "2:11", "end in a command"},
		{run + "schedule: 0 0 30 2 *", "2:11", "never comes"},
		{run + "timezone: Local", "2:11", "differ between hosts"},
		{run + "shards: 0", "2:9", "from 1 to 10000"},
		{run + "shards: []", "2:9", "from 1 to 10000"},
		{run + "shards: every-host", "2:9", `did you mean "every_host"?`},
		{run + "shards: [" + strings.Repeat("a,", MaxShards) + "a]", "2:9", "limit is 10000"},
		{run + "strategy: avarage", "2:11", `did you mean "average"?`},
		{run + "failover: maybe", "2:11", "true or false"},
		{run + "name: a/b", "2:7", "letters, digits"},
		{run + "name: " + strings.Repeat("a", 201), "2:7", "200 bytes"},
		{run + "limits: {memory: 512}", "2:18", "give a unit"},
		{run + "limits: {cpu: NaN}", "2:15", "number of cores"},
		{run + "notify: [opps]", "2:10", `did you mean "ops"?`},
		{run + "notify: https://example.org/SECRET", "2:9", "name of one of the notifiers"},
		{run + "command: SECRET", "2:1", "already set on line 1"},
		{run + "env: {A: x,SECRET}", "2:12", "holds a comma"},
		{run + "env: [A=SECRET]", "2:6", "expected a map"},
		{run + "env:\n  A=SECRET: x", "3:3", "NAME: value"},
		{run + "env:\n  A: *SECRET", "3:6", "put it in quotes"},
		{run + "env: {A: *SECRET}", "2:10", "put it in quotes"},
		{run + "env:\n  A: !SECRET", "3:6", "in quotes"},
		{run + "env:\n  A: &SECRET", "3:6", "leading & as an anchor"},
		{run + "stdin: &SECRET", "2:8", "leading & as an anchor"},
		{run + "needs: a, b", "2:8", "[a, b]"},
		{run + "env_file: ~/vars", "2:11", "whole path"},
		{run + "env:\n  A: \"SECRET\\0\"", "3:6", "NUL"},
		{run + "env:\n\tA: SECRET", "3:1", "tab"},
		{run + "description: caf\xe9 SECRET", "2:18", "UTF-8"},
		{"command: ! grep SECRET", "1:10", "tag"},
		{"command: echo SECRET: x", "1:21", "whole value in quotes"},
		{"command: \"$A\" SECRET", "1:15", "whole value in quotes"},
		{"command: \"echo SECRET\nuser: a\n", "1:10", "never closed"},
		{`command: "grep \d SECRET"`, "1:16", "single quotes"},
		{"command:echo SECRET", "1:1", "space after the colon"},
		{"command:echo SECRET: x", "1:1", "space after a key's colon"},
		{"command: " + strings.Repeat("SECRET", 30000), "1:10", "move it to a file"},
		{"command: []", "1:10", "no program"},
		{"- command: SECRET", "1:1", "separate several jobs with ---"},
		{"user: a", "1:1", "nothing to run"},
		{"command: null", "1:1", "nothing to run"},
		{"http: {url: 'ftp://SECRET'}", "1:13", "https://"},
		{run + "http: {url: 'http://SECRET'}", "2:1", "in place of command"},
		{"json_argument: true\ncommand: if true; then SECRET; fi", "1:1", `write "$1"`},
		{"json_argument: true\ncommand: A=SECRET", "1:1", `write "$1"`},
		{"json_argument: true\ncommand: echo SECRET (", "1:1", "valid shell text"},
		{"stream: true\nhttp: {url: 'http://SECRET'}", "1:1", "cannot work with http"},
		{run + "needs: [b]\nschedule: '@daily'", "2:1", "in place of schedule"},
		{run + "failover: true\non_disconnect: continue", "2:1", "no other host"},
		{run + "before: x\nshards: every_host", "2:1", "every_host"},
		{run + "after: x\nshards: every_host", "2:1", "every_host"},
		{run + "lock: x\nshards: every_host", "2:1", "every_host"},
		{run + "needs: x\nshards: every_host", "2:1", "every_host"},
		{run + "max_parallel: 1\nshards: every_host", "2:1", "every_host"},
		{run + "failover: true\nshards: every_host", "2:1", "every_host"},
		{run + "on_disconnect: pause\nshards: every_host", "2:1", "always continue"},
		{"command:\u00a0SECRET", "1:1", "no-break space"},
		{run + "user:\u00a0a\ndir: b", "2:1", "no-break space"},
		{"```yaml\n" + run + "```", "1:1", "Markdown"},
		{"x-a: &a {user: b}\n---\n<<: *a", "3:5", "with no --- between them"},
		{"{\n\t\"command\": \"SECRET\"\n\t\"user\": \"a\"\n}", "1:1", "close the bracket"},
		{"limits: {\n\tcpu: 1, x: {a: b c: d}}", "2:20", "close the bracket"},
		{run + "shards: [" + strings.Repeat("a,", maxSeparators) + "]", "1:1", "limit of 200000"},
		{run + bomb, "1:1", "aliases expanded"},
		{run + "env: &loop {<<: *loop}", "1:1", "aliases expanded"},
		{strings.Repeat("#", MaxFileSize+1), "1:1", "limit of 8 MiB"},
	} {
		jobs, errs := Parse("a.yaml", []byte(c[0]), Defaults{Notifiers: []string{"ops"}})
		got := fmt.Sprint(errs)
		if len(jobs) != 0 || len(errs) != 1 || !strings.HasPrefix(got, "[a.yaml:"+c[1]+": ") || !strings.Contains(got, c[2]) || strings.Contains(got, "SECRET") {
			t.Errorf("%.80q:\n got %s\nwant %s and %q", c[0], got, c[1], c[2])
		}
	}
}

func TestErrorsAreAllReportedUpToALimit(t *testing.T) {
	const two = "{command: a, retries: x, jitter: x}\n---\n"
	if jobs, errs := Parse("a.yaml", []byte(two+two+"command: b"), Defaults{}); len(jobs) != 1 || len(errs) != 4 {
		t.Errorf("got %d jobs and %v", len(jobs), errs)
	}
	if _, errs := Parse("a.yaml", []byte(strings.Repeat(two, 1000)), Defaults{}); len(errs) > maxErrors+1 || !strings.Contains(fmt.Sprint(errs), "too many") {
		t.Errorf("got %d errors, ending in %v", len(errs), errs[len(errs)-1])
	}
}

func TestDigestDependsOnTheKeyAndTheMeaning(t *testing.T) {
	a, moved, other := mustParse(t, "command: a")[0], mustParse(t, "\n\ncommand: 'a'")[0], mustParse(t, "command: b")[0]
	if key := []byte("key"); a.Digest(key) != moved.Digest(key) || a.Digest(key) == other.Digest(key) || a.Digest(key) == a.Digest(nil) {
		t.Error("the digest follows something else")
	}
}

// Whatever Parse accepts must come back the same from Marshal, and from JSON.
func FuzzParse(f *testing.F) {
	f.Add(everyKey(f))
	f.Add("x-a: &a {user: b}\n<<: *a\ncommand: [a, ' b', \"\\n c\"]\nenv: {'<<': '', a: ~}")
	f.Fuzz(func(t *testing.T, text string) {
		jobs, _ := Parse("a.yaml", []byte(text), Defaults{})
		for _, j := range jobs {
			written, err := Marshal(j)
			if err != nil {
				t.Fatal(err)
			}
			wantSame(t, mustParse(t, string(written))[0], j)

			var restored Job
			if data, err := json.Marshal(j); err != nil || json.Unmarshal(data, &restored) != nil {
				t.Fatal("no round trip through JSON", err)
			}
			wantSame(t, &restored, j)
		}
	})
}
