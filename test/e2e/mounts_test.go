//go:build mounts

package e2e_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"ejd/internal/rig"
	"ejd/pkg/history"
)

// hang mounts a file system that nobody serves, so that every look into it waits until answer is called.
func hang(t *testing.T, dir string) (answer func()) {
	t.Helper()
	rig.Check(t, os.Mkdir(dir, 0o755))
	fuse, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	rig.Check(t, err)
	rig.Check(t, unix.Mount("hung", dir, "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0", fuse.Fd())))
	answer = func() {
		_ = unix.Unmount(dir, unix.MNT_DETACH)
		_ = fuse.Close()
	}
	t.Cleanup(answer)
	return answer
}

func TestAHungMountHoldsUpOnlyItsOwnJobs(t *testing.T) {
	c, a := onOneHost(t, rig.Options{}, map[string]string{"good": "command: 'true'"})
	answer := hang(t, c.Path("mount"))
	stuck := map[string]string{
		"folder": "dir: $DIR/mount\ncommand: 'true'", "program": "command: [$DIR/mount/run]", "file": "env_file: $DIR/mount/env\ncommand: 'true'",
	}
	for name, yaml := range stuck {
		c.WriteJob(name, ticking+"shards: 20\n"+yaml)
	}
	for name := range stuck {
		contains(t, a.WaitEntries(name, 200)[0].Reason, "could not be read within 10s")
	}
	a.Run("trigger", "good", "--wait")
	contains(t, a.Try("doctor").Stdout, "as on a hung mount")
	if threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", a.PID())); len(threads) > 30 {
		t.Errorf("the agent has %d threads", len(threads))
	}

	answer()
	a.WaitHistory("folder", "it to run again", func(entries []history.Entry) bool {
		return slices.ContainsFunc(entries, func(e history.Entry) bool { return e.Result == "ok" })
	})
}
