package launch

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestEnvFileValuesStayAsTyped(t *testing.T) {
	got, err := parseEnvFile("f", `# a comment

PLAIN=010
  export SPACED = two words  
DOLLAR=pa$$word${HOME}\n
HASH=#a#b  # a comment
EMPTY=
SINGLE=' $x ' # a comment
DOUBLE="a\tb"
NESTED="{"a": 1}"
PEM="one

# two"
LAST=a=b`)
	want := map[string]string{
		"PLAIN": "010", "SPACED": "two words", "DOLLAR": `pa$$word${HOME}\n`, "HASH": "#a#b", "EMPTY": "",
		"SINGLE": " $x ", "DOUBLE": `a\tb`, "NESTED": `{"a": 1}`, "PEM": "one\n\n# two", "LAST": "a=b",
	}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got  %q, %v\nwant %q", got, err, want)
	}
}

func TestEnvFileErrorsNameTheLineAndNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"A=1\nhunter2":                          "f:2: not a variable",
		"A='1\n2'\nkey: hunter2=":               "f:3: not a variable",
		"=hunter2":                              "f:1: not a variable",
		"A=\"hunter2\nB=\"x\"":                  "f:1: the quote",
		"\r\n\r\nA='hunter2":                    "f:3: the quote",
		"A=hunter2\x00":                         "f:1: the value holds a NUL",
		"A=" + strings.Repeat("hunter2", 20000): "f:1: the value is longer than the 127 KiB",
		"A=\"hunter2\" and the rest":            "f:1: the quote",
	} {
		_, err := parseEnvFile("f", text)
		wantError(t, err, want)
	}
}

func TestEnvFileFromWindows(t *testing.T) {
	path := filepath.Join(t.TempDir(), "env")
	write(t, path, "\ufeffA=1\r\nB=\"x\r\ny\"\r\nMODE=slow\r\nEJD_ATTEMPT=9\r\nEJD_OUTPUT=/x\r\nHOME=/h")
	c := build(t, New(Options{}), attempt(t, "command: env\nenv: {MODE: fast}\nenv_file: "+path))
	wantVariables(t, c, "A=1", "B=x\ny", "HOME=/h", "MODE=fast", "EJD_ATTEMPT=2")
	if all := strings.Join(c.Env, " "); strings.Contains(all, "EJD_OUTPUT") || strings.Contains(all, "slow") {
		t.Errorf("got %q", c.Env)
	}
}

func TestEnvFileIsReadOnceUntilItChanges(t *testing.T) {
	path := filepath.Join(t.TempDir(), "env")
	b, a := New(Options{}), attempt(t, "command: env\nenv_file: "+path)
	now := time.Now()
	b.now = func() time.Time { return now }

	write(t, path, "A=1")
	build(t, b, a)
	for _, file := range b.envFiles.lookups {
		variables, _ := file.answer()
		variables["A"] = "remembered"
	}
	wantVariables(t, build(t, b, a), "A=remembered")
	write(t, path, "A=22")
	wantVariables(t, build(t, b, a), "A=22")

	// A folder's mode is not in the file's stat.
	if err := os.Chmod(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	now = now.Add(freshFor)
	_, err := b.Command(a)
	wantError(t, err, filepath.Dir(path))
}

func TestEnvFilesThatAreRefused(t *testing.T) {
	for want, create := range map[string]func(path string) error{
		"no such file":       func(string) error { return nil },
		"not a regular file": func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"at most 1 MiB":      func(path string) error { return os.WriteFile(path, make([]byte, maxEnvFile+1), 0o600) },
		"every": func(path string) error {
			write(t, path, "A=hunter2")
			return os.Chmod(path, 0o666)
		},
	} {
		path := filepath.Join(t.TempDir(), "env")
		if err := create(path); err != nil {
			t.Fatal(err)
		}
		_, err := New(Options{}).Command(attempt(t, "command: env\nenv_file: "+path))
		wantError(t, err, want)
		wantError(t, err, path)
	}
}

func TestAJobsUserCannotBorrowRootsEyes(t *testing.T) {
	secret, own := filepath.Join(t.TempDir(), "secret"), filepath.Join(t.TempDir(), "env")
	link := own + "-link"
	write(t, secret, "A=hunter2")
	write(t, own, "A=mine")
	if err := os.Symlink(secret, link); err != nil {
		t.Fatal(err)
	}
	command := func(path, defaultUser string) error {
		_, err := New(Options{DefaultUser: defaultUser}).Command(attempt(t, "command: env\nuser: nobody\nenv_file: "+path))
		return err
	}
	if os.Geteuid() != 0 {
		// An agent that is not root has no rights to lend.
		_, err := New(Options{}).Command(attempt(t, "command: env\nuser: root\nenv_file: "+link))
		wantError(t, err, "only root can")
		return
	}
	for _, path := range []string{own, filepath.Dir(own)} {
		if err := os.Chown(path, 65534, 65534); err != nil {
			t.Fatal(err)
		}
	}
	if err := command(own, ""); err != nil {
		t.Errorf("the user's own file: %v", err)
	}
	wantError(t, command(link, ""), "does not belong to the job's user")
	wantError(t, command(own, "nobody"), "nobody")
}

func FuzzParseEnvFile(f *testing.F) {
	f.Add("export A='1\n2' # c\r\nB=\"x\"y\"\n#\nC")
	f.Fuzz(func(t *testing.T, text string) {
		variables, _ := parseEnvFile("f", text)
		for name, value := range variables {
			if name == "" || strings.ContainsAny(name, "=\x00\r\n ") || strings.ContainsAny(value, "\x00\r") {
				t.Errorf("got %q=%q", name, value)
			}
		}
	})
}
