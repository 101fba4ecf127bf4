package exec

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// diskFormat is the version of the estate and of the leftovers.
	diskFormat   = 1
	estatePrefix = "ejd-warden-"
)

// estate says where a warden keeps things, so that they can be cleared away
// after it was killed. It is the content of the state folder's lock file.
type estate struct {
	Format int
	// Place is the boot and the lock file that this is about: a copied state folder inherits nothing.
	Place   string
	PID     int
	Name    string // of its cgroup and its scratch folder
	Cgroup  string
	Scratch string
}

// PlaceOf names an open file in this boot. A copy of it, or a cloned machine, gives another name.
func PlaceOf(file *os.File) string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	var stat unix.Stat_t
	_ = unix.Fstat(int(file.Fd()), &stat)
	return fmt.Sprintf("%s %d %d", bytes.TrimSpace(boot), stat.Dev, stat.Ino)
}

// save overwrites the lock file in place, which works on a full disk too.
func (e *estate) save(lock *os.File) error {
	e.Format, e.Place, e.PID = diskFormat, PlaceOf(lock), os.Getpid()
	data, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if _, err := lock.WriteAt(data, 0); err != nil {
		return err
	}
	return lock.Truncate(int64(len(data)))
}

// loadEstate returns the zero estate when the lock file holds none, or one from another place.
func loadEstate(lock *os.File) (estate, error) {
	var e estate
	_ = json.NewDecoder(io.NewSectionReader(lock, 0, 1<<20)).Decode(&e)
	if err := checkFormat(lock.Name(), e.Format); err != nil {
		return estate{}, err
	}
	if e.Place != PlaceOf(lock) {
		return estate{}, nil
	}
	return e, nil
}

func checkFormat(file string, format int) error {
	if format > diskFormat {
		return fmt.Errorf("%s has format %d, and this ejd reads only %d: use the newer ejd that wrote it", file, format, diskFormat)
	}
	return nil
}

// clear kills whatever runs in the estate, sees it dead, and removes the estate.
func (e *estate) clear(ctx context.Context) error {
	var kill func() (alive bool)
	switch _, err := os.Stat(e.Scratch); {
	case e.Cgroup != "":
		kill = func() bool {
			alive := populated(unix.AT_FDCWD, e.Cgroup)
			if alive {
				_ = writeSetting(e.Cgroup+"/cgroup.kill", "1")
			}
			return alive
		}
	case err == nil:
		kill = newSearch(e.Scratch).kill
	}
	if kill != nil {
		if err := poll(ctx, func() bool { return !kill() }); err != nil {
			return fmt.Errorf("an earlier warden's commands are still there after SIGKILL: %w", err)
		}
	}
	e.remove()
	return nil
}

func (e *estate) remove() {
	if !strings.HasPrefix(e.Name, estatePrefix) {
		return
	}
	if e.Cgroup != "" {
		removeCgroup(e.Cgroup)
		restoreHome(filepath.Dir(e.Cgroup))
	}
	if filepath.Base(e.Scratch) == e.Name {
		os.RemoveAll(e.Scratch)
	}
}

// poll waits for a condition, at first closely.
func poll(ctx context.Context, done func() bool) error {
	for delay := firstLook; !done(); delay = min(2*delay, 20*time.Millisecond) {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
