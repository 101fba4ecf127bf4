package history

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const sweepInterval = 5 * time.Minute

// sweep removes the output files that a crash left with no entry. One in
// OutputDir may be on its way to Save, so it goes only when the sweep before
// also found it unclaimed. sweep gives those to pass to the next.
func (s *Store) sweep(before map[string]bool) map[string]bool {
	kept, keptErr := os.ReadDir(s.path(keptDir))
	incoming, incomingErr := os.ReadDir(s.OutputDir())
	if err := errors.Join(keptErr, incomingErr); err != nil {
		s.options.Logger.Warn("cannot look for left-over output files", "error", err)
	}
	for files := range slices.Chunk(kept, pruneRows) {
		if s.write(func(c *change) error { return c.findOrphans(files) }) != nil {
			break
		}
	}
	unclaimed := map[string]bool{}
	for _, file := range incoming {
		path := filepath.Join(s.OutputDir(), file.Name())
		switch {
		case !file.Type().IsRegular() || heldOpen(path):
		case before[path]:
			_ = os.Remove(path) // or else two sweeps later
		default:
			unclaimed[path] = true
		}
	}
	return unclaimed
}

func (c *change) findOrphans(files []os.DirEntry) error {
	statement, err := c.tx.PrepareContext(c.ctx, `SELECT count(*) FROM outputs WHERE id = ? AND file_bytes > 0`)
	if err != nil {
		return err
	}
	defer statement.Close()
	for _, file := range files {
		id, _ := strconv.ParseInt(file.Name(), 10, 64) // no output has the id 0
		var owned bool
		if err := statement.QueryRowContext(c.ctx, id).Scan(&owned); err != nil {
			return err
		}
		if !owned {
			c.obsolete = append(c.obsolete, filepath.Join(c.store.path(keptDir), file.Name()))
		}
	}
	return nil
}

// heldOpen tells the output of a command that has long been silent from an
// abandoned one: the kernel grants a write lease only on a file that nobody
// else has open. In doubt, it says yes.
func heldOpen(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	return err != nil
}
