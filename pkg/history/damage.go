package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"ejd/pkg/sqlite"
)

var (
	errClosed   = errors.New("the history is closed")
	errNotOpen  = errors.New("the history is not open")
	errReadOnly = errors.New("the history is open for reading only")
)

// use calls f with the database. Should that prove damaged, it is replaced and
// f is called once more. A read-only store with no file does not call f.
func (s *Store) use(f func(*database) error) error {
	db, err := s.try(f)
	if s.options.ReadOnly || (!sqlite.Damaged(err) && !errors.Is(err, errNotOpen)) {
		return err
	}
	if err := s.replace(db, err); err != nil {
		return err
	}
	_, err = s.try(f)
	return err
}

func (s *Store) try(f func(*database) error) (*database, error) {
	s.swapping.RLock()
	defer s.swapping.RUnlock()
	switch {
	case s.closed:
		return nil, errClosed
	case s.db != nil:
		return s.db, f(s.db)
	case s.options.ReadOnly:
		return nil, nil
	default:
		return nil, errNotOpen
	}
}

// replace sets old aside with its outputs, and begins a new database with as
// much of its memory as can still be read. After errNotOpen it finishes an
// earlier call that failed half way, as on a full disk.
func (s *Store) replace(old *database, cause error) error {
	s.swapping.Lock()
	defer s.swapping.Unlock()
	if s.closed || s.db != old {
		return nil
	}
	if old != nil {
		s.salvaged, _ = old.memory() // up to the first damaged page
		_ = old.close()              // its log may not fold in, and is set aside too
		s.db = nil
	}
	if errors.Is(cause, errNotOpen) {
		cause = s.open()
	}
	if sqlite.Damaged(cause) {
		aside, err := s.setAside()
		if err != nil {
			return fmt.Errorf("%w, and it cannot be set aside: %w", cause, err)
		}
		s.options.Logger.Error("the history is damaged; beginning a new one", "error", cause, "set_aside", aside)
		cause = s.open()
	}
	if cause != nil {
		return cause
	}
	err := s.transact(s.db, func(c *change) error { return c.remember(s.salvaged) })
	s.salvaged = nil
	return err
}

// setAside moves the closed database and its outputs into a new folder, which it returns.
func (s *Store) setAside() (string, error) {
	dir, err := os.MkdirTemp(s.options.Dir, asidePrefix+s.options.Now().UTC().Format("20060102-"))
	if err != nil {
		return "", err
	}
	// The database goes last, so that a new one never meets what was the old one's.
	for _, name := range []string{keptDir, databaseFile + "-wal", databaseFile + "-shm", databaseFile} {
		if err := os.Rename(s.path(name), filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(dir) // only if nothing has been moved
			return "", err
		}
	}
	return dir, nil
}

// damageProblems lasts until the operator has dealt with what was set aside.
func (s *Store) damageProblems() []string {
	files, _ := os.ReadDir(s.options.Dir) // a folder that is missing has none
	var problems []string
	for _, file := range files {
		if strings.HasPrefix(file.Name(), asidePrefix) {
			problems = append(problems, fmt.Sprintf(
				"the history was damaged, and a new one was begun; the old one is in %s: check the disk, then move or remove that folder", s.path(file.Name())))
		}
	}
	return problems
}
