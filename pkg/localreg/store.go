package localreg

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"ejd/pkg/registry"
	"ejd/pkg/registry/tree"
	"ejd/pkg/sqlite"
)

const schema = `CREATE TABLE nodes (path TEXT PRIMARY KEY, version INTEGER NOT NULL, data BLOB) WITHOUT ROWID`

// store keeps the lasting nodes on disk.
type store struct {
	file string
	lock *os.File
	db   *sql.DB
}

func openStore(file string) (*store, error) {
	lock, err := lockFile(file + ".lock")
	if err != nil {
		return nil, err
	}
	db, err := sqlite.Open(file, sqlite.Options{Migrations: []string{schema}, Durable: true, Exclusive: true})
	if err != nil {
		return nil, errors.Join(err, unlockFile(lock))
	}
	return &store{file: file, lock: lock, db: db}, nil
}

func (s *store) close() error { return errors.Join(s.db.Close(), unlockFile(s.lock)) }

func lockFile(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = ErrBusy
		}
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), lock.Close())
	}
	return lock, nil
}

// unlockFile does more than close, as a child between fork and exec shares the descriptor.
func unlockFile(lock *os.File) error {
	return errors.Join(unix.Flock(int(lock.Fd()), unix.LOCK_UN), lock.Close())
}

func (s *store) load() (*tree.Tree, error) {
	rows, err := s.db.QueryContext(context.Background(), "SELECT path, version, data FROM nodes ORDER BY path")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	nodes := tree.New()
	for rows.Next() {
		var path string
		var node registry.Node
		if err := rows.Scan(&path, &node.Version, &node.Data); err != nil {
			return nil, err
		}
		if err := nodes.Restore(path, node); err != nil {
			return nil, fmt.Errorf("%q: %w", path, err)
		}
	}
	return nodes, rows.Err()
}

// save touches the disk only for changes that must outlive the process.
func (s *store) save(ctx context.Context, changes []tree.Change) error {
	if !slices.ContainsFunc(changes, lasting) {
		return nil
	}
	return sqlite.Transact(ctx, s.db, func(tx *sql.Tx) error {
		put, err := tx.PrepareContext(ctx, "REPLACE INTO nodes VALUES (?, ?, ?)")
		if err != nil {
			return err
		}
		defer put.Close()
		remove, err := tx.PrepareContext(ctx, "DELETE FROM nodes WHERE path = ?")
		if err != nil {
			return err
		}
		defer remove.Close()
		for _, c := range changes {
			switch {
			case !lasting(c):
			case c.Kind == registry.Delete:
				_, err = remove.ExecContext(ctx, c.Path)
			default:
				_, err = put.ExecContext(ctx, c.Path, c.Node.Version, c.Node.Data)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func lasting(c tree.Change) bool { return c.Owner == "" && !c.Volatile }
