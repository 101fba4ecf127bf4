package exec

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// In the state folder.
const (
	lockName        = "warden.lock"
	leftoversSuffix = ".leftovers"
)

// Sweep waits for an earlier warden of a state folder to be gone, kills what it
// left running if it was killed, and sees that dead. It returns the endings that
// wardens left on disk. While a living agent has the folder, it waits until ctx ends.
func Sweep(ctx context.Context, stateDir string) ([]Leftover, error) {
	lock, err := lockAndSweep(ctx, stateDir)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	return readLeftovers(stateDir)
}

// lockAndSweep returns the lock that a warden holds for as long as it lives.
func lockAndSweep(ctx context.Context, stateDir string) (*os.File, error) {
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return nil, fmt.Errorf("make the state folder: %w", err)
	}
	lock, err := os.OpenFile(filepath.Join(stateDir, lockName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("open the warden's lock: %w", err)
	}
	if err := sweepUnder(ctx, lock); err != nil {
		lock.Close()
		return nil, err
	}
	return lock, nil
}

func sweepUnder(ctx context.Context, lock *os.File) error {
	var refusal error
	err := poll(ctx, func() bool {
		if refusal = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); !again(refusal) {
			return true
		}
		// A warden that somebody stopped would never notice that its agent has died.
		holder, _ := loadEstate(lock)
		if p, ok := readProcess(holder.PID); ok && p.name == wardenName && p.stopped() {
			_ = unix.Kill(p.pid, unix.SIGCONT)
		}
		return false
	})
	if err != nil {
		return fmt.Errorf("another warden still holds %s; is an agent running on this state folder? %w", lock.Name(), err)
	}
	if refusal != nil {
		return fmt.Errorf("lock %s: %w", lock.Name(), refusal)
	}
	earlier, err := loadEstate(lock)
	if err != nil || earlier.Name == "" {
		return err
	}
	// A warden that was killed left no word of its own. Without one, the claims count as lost.
	stateDir := filepath.Dir(lock.Name())
	if _, err := os.Stat(leftoversPath(stateDir, earlier.Name)); err != nil {
		_ = writeLeftovers(stateDir, earlier.Name, unstarted(earlier.Scratch))
	}
	if err := earlier.clear(ctx); err != nil {
		return err
	}
	_ = (&estate{}).save(lock) // Clearing it once more would do no harm.
	return nil
}

func leftoversPath(stateDir, name string) string {
	return filepath.Join(stateDir, name+leftoversSuffix)
}

// writeLeftovers gives each warden a file of its own, so that none replaces what nobody has read yet.
func writeLeftovers(stateDir, name string, leftovers []Leftover) error {
	if len(leftovers) == 0 {
		return nil
	}
	data := bytes.NewBuffer([]byte{diskFormat})
	err := gob.NewEncoder(data).Encode(leftovers)
	if err == nil {
		err = os.WriteFile(leftoversPath(stateDir, name), data.Bytes(), 0o600)
	}
	if err != nil {
		return fmt.Errorf("keep the endings of %d commands, which will count as lost: %w", len(leftovers), err)
	}
	return nil
}

// filesEnding lists the files of wardens in a folder whose names have a suffix.
func filesEnding(dir, suffix string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), estatePrefix) && strings.HasSuffix(entry.Name(), suffix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}

func readLeftovers(stateDir string) ([]Leftover, error) {
	paths, err := filesEnding(stateDir, leftoversSuffix)
	if err != nil {
		return nil, err
	}
	var all []Leftover
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if len(data) == 0 {
			continue
		}
		if err := checkFormat(path, int(data[0])); err != nil {
			return nil, err
		}
		// A file that was cut short tells nothing, and its runs count as lost.
		var some []Leftover
		if gob.NewDecoder(bytes.NewReader(data[1:])).Decode(&some) == nil {
			all = append(all, some...)
		}
	}
	return all, nil
}

// ClearLeftovers removes the endings that Sweep or Open returned, once the caller has stored them.
func ClearLeftovers(stateDir string) error {
	paths, err := filesEnding(stateDir, leftoversSuffix)
	for _, path := range paths {
		err = errors.Join(err, os.Remove(path))
	}
	return err
}
