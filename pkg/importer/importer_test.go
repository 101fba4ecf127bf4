package importer

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ejd/pkg/job"
)

type reader func(file string, r io.Reader, o Options) (Result, error)

func sample(tb testing.TB, name string) string {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

func read(tb testing.TB, from reader, text string, o Options) Result {
	tb.Helper()
	if o.Timezone == "" {
		o.Timezone = "UTC"
	}
	result, err := from("f", strings.NewReader(text), o)
	if err != nil {
		tb.Fatal(err)
	}
	return result
}

// wantJobs compares the imported jobs with those of a job file.
func wantJobs(t *testing.T, r Result, yaml string) {
	t.Helper()
	want, errs := job.Parse("want.yaml", []byte(yaml), job.Defaults{Timezone: "UTC"})
	if len(errs) > 0 || len(want) != len(r.Files) {
		t.Fatalf("got %d jobs and %v, want %d jobs (%v)", len(r.Files), r.Notes, len(want), errs)
	}
	for i, f := range r.Files {
		if f.Job.Digest(nil) != want[i].Digest(nil) {
			text, _ := job.Marshal(want[i])
			t.Errorf("got\n%s\nwant\n%s", f.YAML, text)
		}
	}
}

// wantNotes takes the beginning of each note.
func wantNotes(t *testing.T, r Result, want ...string) {
	t.Helper()
	if len(r.Notes) != len(want) {
		t.Fatalf("got %q, want %q", r.Notes, want)
	}
	for i, n := range r.Notes {
		if !strings.HasPrefix(n.String(), want[i]) {
			t.Errorf("got %q, want %q", n, want[i])
		}
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func fromWindows(text string) string {
	return "\ufeff" + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\r\n")
}

// fuzz checks that whatever is imported loads as one folder of jobs.
func fuzz(f *testing.F, from reader, samples ...string) {
	f.Helper()
	for _, name := range samples {
		f.Add(sample(f, name), false)
	}
	f.Fuzz(func(t *testing.T, text string, system bool) {
		result, _ := from("f", strings.NewReader(text), Options{Timezone: "UTC", Host: "web-1", System: system})
		var jobs []*job.Job
		for _, file := range result.Files {
			jobs = append(jobs, file.Job)
			if !filepath.IsLocal(file.Job.Name) || file.Job.Name[0] == '.' {
				t.Errorf("%q is no name for a file", file.Job.Name)
			}
		}
		if errs := job.CheckTogether(jobs); len(errs) > 0 {
			t.Error(errs)
		}
	})
}

func TestWriteFilesOverwritesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "jobs")
	write := func(crontab string) (int, error) {
		return WriteFiles(dir, read(t, Crontab, crontab, Options{}).Files)
	}
	if present, err := write("@daily backup"); present != 0 || err != nil {
		t.Fatal(present, err)
	}
	if present, err := write("@daily backup\n@daily report"); present != 1 || err != nil {
		t.Fatal(present, err)
	}
	for name, text := range map[string]string{"broken.yaml": "[", "other.yml": "{name: sync, command: x}"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	_, err := write("@daily fresh\n@hourly backup\n@daily broken\n@daily sync")
	for _, want := range []string{"backup.yaml already exists", "broken.yaml already exists", "other.yml already exists", "nothing was written"} {
		wantError(t, err, want)
	}
	entries, _ := os.ReadDir(dir)
	kept, _ := os.ReadFile(filepath.Join(dir, "backup.yaml"))
	if len(entries) != 4 || !strings.Contains(string(kept), "@daily") {
		t.Errorf("got %v, and backup.yaml holds %s", entries, kept)
	}
}

func TestAnImportCanBeRepeatedOnceAnotherJobNeedsIt(t *testing.T) {
	dir, files := t.TempDir(), read(t, Crontab, "@daily backup", Options{}).Files
	if err := os.WriteFile(filepath.Join(dir, "verify.yaml"), []byte("{needs: backup, command: x}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want := range 2 {
		if present, err := WriteFiles(dir, files); present != want || err != nil {
			t.Fatal(present, err)
		}
	}
}

func TestHostZone(t *testing.T) {
	for _, tc := range []struct{ tz, link, timezone, want string }{
		{want: "UTC"},
		{tz: ":Asia/Tokyo", link: "/usr/share/zoneinfo/Europe/Berlin", want: "Asia/Tokyo"},
		{tz: ":/etc/localtime", link: "../usr/share/zoneinfo/Europe/Berlin", timezone: "Etc/UTC", want: "Europe/Berlin"},
		{timezone: "Asia/Shanghai\n", want: "Asia/Shanghai"},
		{link: "/somewhere/else"},
		{tz: "CST-8"},
	} {
		etc := t.TempDir()
		err := os.WriteFile(filepath.Join(etc, "timezone"), []byte(tc.timezone), 0o600)
		if err == nil && tc.link != "" {
			err = os.Symlink(tc.link, filepath.Join(etc, "localtime"))
		}
		if err != nil {
			t.Fatal(err)
		}
		if got, err := HostZone(tc.tz, etc); got != tc.want || (err != nil) != (tc.want == "") {
			t.Errorf("%+v: got %q, %v", tc, got, err)
		}
	}
}
