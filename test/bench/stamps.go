package main

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"ejd/internal/rig"
)

//go:embed c
var sources embed.FS

// programs are the paths of the compiled sources.
type programs struct{ stamp, floor string }

func compile(t rig.T) programs {
	dir, err := os.MkdirTemp("", "ejd-bench-")
	rig.Check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	build := func(name string) string {
		source, err := sources.ReadFile("c/" + name + ".c")
		rig.Check(t, err)
		cc := exec.Command("cc", "-O2", "-static", "-pthread", "-x", "c", "-o", filepath.Join(dir, name), "-")
		cc.Stdin = bytes.NewReader(source)
		if output, err := cc.CombinedOutput(); err != nil {
			t.Fatalf("cannot compile %s.c (`sudo apt-get install gcc libc6-dev`): %v\n%s", name, err, output)
		}
		return filepath.Join(dir, name)
	}
	return programs{stamp: build("stamp"), floor: build("floor")}
}

// stamping is a command, for a job file, that stamps the named file of the cluster.
func (b *bench) stamping(file string) string { return fmt.Sprintf("[%s, $DIR/%s]", b.stamp, file) }

// stamps gives the start times in a file, by the slot's second.
func (b *bench) stamps(file string) map[int64][]time.Time {
	data, err := os.ReadFile(file)
	if !errors.Is(err, fs.ErrNotExist) {
		rig.Check(b, err)
	}
	bySlot := map[int64][]time.Time{}
	for line := range strings.Lines(string(data[:bytes.LastIndexByte(data, '\n')+1])) {
		startText, slotText, _ := strings.Cut(strings.TrimSpace(line), " ")
		start, err := strconv.ParseInt(startText, 10, 64)
		rig.Check(b, err)
		slot, err := time.Parse(time.RFC3339, slotText)
		rig.Check(b, err)
		bySlot[slot.Unix()] = append(bySlot[slot.Unix()], time.Unix(0, start))
	}
	return bySlot
}

// runFloor has the floor start n commands at the given time, stamped as the slot's.
func (b *bench) runFloor(file string, slot, at time.Time, n int) {
	time.Sleep(time.Until(at) - 100*time.Millisecond)
	floor := exec.Command(b.floor, strconv.FormatInt(at.UnixNano(), 10), strconv.Itoa(n), b.stamp, file)
	floor.Env = []string{"EJD_SCHEDULED_AT=" + slot.Format(time.RFC3339)}
	rig.Check(b, floor.Run())
}
