//go:build !manual

package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"ejd/internal/rig"
	"ejd/internal/zktest"
)

// TestOperate runs the scripts that need agents. $ZK is a ZooKeeper server, and $NAMESPACE is the script's own.
func TestOperate(t *testing.T) {
	zookeeper := zktest.Start(t)
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "operate"),
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "eventually": eventually, "capture": capture, "terminate": terminate,
		},
		Setup: func(env *testscript.Env) error {
			env.Setenv("EJD_CONFIG", "/dev/null")
			env.Setenv("EJD_STATE_DIR", filepath.Join(env.WorkDir, "state"))
			env.Setenv("EJD_JOBS_DIR", filepath.Join(env.WorkDir, "jobs"))
			env.Setenv("EJD_DRAIN_TIMEOUT", "1s") // or a script that fails would wait for its commands
			env.Setenv("ZK", zookeeper.Addr)
			env.Setenv("NAMESPACE", filepath.Base(env.WorkDir))
			// Job files say $WORK where they mean the script's folder. An agent refuses one that others may write.
			return filepath.WalkDir(env.WorkDir, func(path string, entry fs.DirEntry, err error) error {
				if err != nil || entry.IsDir() {
					return errors.Join(err, os.Chmod(path, 0o755))
				}
				data, err := os.ReadFile(path)
				text := strings.ReplaceAll(string(data), "$WORK", env.WorkDir)
				return errors.Join(err, os.WriteFile(path, []byte(text), 0o644), os.Chmod(path, 0o644))
			})
		},
	})
}

// eventually is the script command `[!] eventually PATTERN PROGRAM [ARG...]`,
// which repeats the program until its output does, or does not, match.
func eventually(ts *testscript.TestScript, negated bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	if !rig.Within(rig.Patience, func() bool {
		err := ts.Exec(args[1], args[2:]...)
		return err == nil && pattern.MatchString(ts.ReadFile("stdout")) != negated
	}) {
		ts.Fatalf("waited in vain for %s", args[0])
	}
}

// capture is `capture NAME PATTERN`, which sets a variable to the pattern's group in the last output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// terminate is `terminate`, which sends SIGTERM to the background command that was started last.
func terminate(ts *testscript.TestScript, _ bool, _ []string) {
	running := ts.BackgroundCmds()
	ts.Check(running[len(running)-1].Process.Signal(syscall.SIGTERM))
}
