package localreg

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"slices"

	"ejd/pkg/registry"
	"ejd/pkg/registry/tree"
	"ejd/pkg/sqlite"
)

// The file is read only at the start, so it is a log: a commit appends its
// changes, many to a row. With a row for each node, a commit would rewrite a
// page for nearly every node that it touches.
const schema = `CREATE TABLE log (id INTEGER PRIMARY KEY, changes BLOB NOT NULL)`

const (
	// rowBytes is where a row ends. SQLite copies a row twice, and keeps that memory.
	rowBytes = 12 << 10
	// The log is compacted when it is growth times the size of its nodes, plus slack.
	growth = 3
	slack  = 1 << 20
)

// store keeps the lasting nodes on disk.
type store struct {
	file string
	lock *os.File
	db   *sql.DB

	size, compactAt int    // in bytes of changes
	row             []byte // a buffer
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

// read gives the nodes as the log leaves them.
func (s *store) read() (map[string]registry.Node, error) {
	rows, err := s.db.QueryContext(context.Background(), "SELECT changes FROM log ORDER BY id")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	stored := map[string]registry.Node{}
	for rows.Next() {
		var row sql.RawBytes
		if err := rows.Scan(&row); err != nil {
			return nil, err
		}
		if err := replay(row, stored); err != nil {
			return nil, err
		}
		s.size += len(row)
	}
	return stored, rows.Err()
}

func (s *store) load() (*tree.Tree, error) {
	stored, err := s.read()
	if err != nil {
		return nil, err
	}
	nodes := tree.New()
	s.compactAt = slack
	for _, path := range slices.Sorted(maps.Keys(stored)) {
		if nodes.Restore(path, stored[path]) != nil {
			return nil, fmt.Errorf("%q: %w", path, errBadRow)
		}
		s.compactAt += growth * (headerBytes + len(path) + len(stored[path].Data))
	}
	return nodes, nil
}

// save touches the disk only for changes that must outlive the process. nodes
// is the tree with those changes made.
func (s *store) save(ctx context.Context, changes []tree.Change, nodes *tree.Tree) error {
	if !slices.ContainsFunc(changes, lasting) {
		return nil
	}
	if s.size > s.compactAt {
		if s.compact(ctx, nodes) == nil {
			return nil
		}
		s.compactAt = s.size + slack // a disk with no room for every node may have some for a few
	}
	var added int
	err := sqlite.Transact(ctx, s.db, func(tx *sql.Tx) (err error) {
		added, err = s.write(ctx, tx, slices.Values(changes))
		return err
	})
	if err == nil {
		s.size += added
	}
	return err
}

// compact replaces the log with one that only creates the nodes.
func (s *store) compact(ctx context.Context, nodes *tree.Tree) error {
	var size int
	err := sqlite.Transact(ctx, s.db, func(tx *sql.Tx) (err error) {
		if _, err = tx.ExecContext(ctx, "DELETE FROM log"); err == nil {
			size, err = s.write(ctx, tx, nodes.Creations())
		}
		return err
	})
	if err == nil {
		s.size, s.compactAt = size, growth*size+slack
	}
	return err
}

// write appends the changes that last, and counts their bytes.
func (s *store) write(ctx context.Context, tx *sql.Tx, changes iter.Seq[tree.Change]) (size int, err error) {
	s.row = s.row[:0]
	endRow := func() error {
		_, err := tx.ExecContext(ctx, "INSERT INTO log (changes) VALUES (?)", s.row)
		size, s.row = size+len(s.row), s.row[:0]
		return err
	}
	for change := range changes {
		if lasting(change) {
			s.row = appendChange(s.row, change)
		}
		if len(s.row) >= rowBytes {
			if err := endRow(); err != nil {
				return 0, err
			}
		}
	}
	if len(s.row) > 0 {
		err = endRow()
	}
	return size, err
}

func lasting(c tree.Change) bool { return c.Owner == "" && !c.Volatile }
