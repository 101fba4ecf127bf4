// Package damaged recognizes a corrupt SQLite file and sets it aside, so that
// a new one can be begun and nothing is destroyed.
package damaged

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

const asideMark = ".damaged-"

// Is reports whether err says that a file is corrupt, or no database at all.
func Is(err error) bool {
	e, ok := errors.AsType[*driver.Error](err)
	if !ok {
		return false
	}
	primary := e.Code() & 0xff
	return primary == codes.SQLITE_CORRUPT || primary == codes.SQLITE_NOTADB
}

// SetAside moves a closed database, and the other paths that belong with it,
// into a new folder beside it, which it returns.
func SetAside(path string, others ...string) (string, error) {
	dir, err := os.MkdirTemp(filepath.Dir(path), filepath.Base(path)+asideMark+time.Now().UTC().Format("20060102-"))
	if err != nil {
		return "", err
	}
	// The database goes last, so that a new one never meets what was the old one's.
	for _, from := range append(others, path+"-wal", path+"-shm", path) {
		if err := os.Rename(from, filepath.Join(dir, filepath.Base(from))); err != nil && !errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(dir) // only if nothing has been moved
			return "", err
		}
	}
	return dir, nil
}

// Folders lists the folders that SetAside made for path, and that are still there.
func Folders(path string) []string {
	siblings, _ := os.ReadDir(filepath.Dir(path)) // a folder that is missing has none
	var dirs []string
	for _, sibling := range siblings {
		if strings.HasPrefix(sibling.Name(), filepath.Base(path)+asideMark) {
			dirs = append(dirs, filepath.Join(filepath.Dir(path), sibling.Name()))
		}
	}
	return dirs
}
