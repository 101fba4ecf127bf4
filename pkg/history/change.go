package history

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"ejd/pkg/sqlite"
)

// ledger is the one row of the table of that name.
type ledger struct {
	lastID, dataBytes, fileBytes int64
	sentTo                       string
	sentID                       int64
}

// change is one write transaction, and the files that go with it. A file is
// made before the commit and removed after it, so a crash can leave a file with
// no row, which sweep removes, but never a row with no file.
type change struct {
	ledger
	// ctx never ends: an interrupted connection would be replaced by one without our pragmas.
	ctx      context.Context
	store    *Store
	db       *database
	tx       *sql.Tx
	made     []string // removed unless it commits
	obsolete []string // removed if it commits
}

// write commits what f does, or nothing. A failure is a problem until the next Save succeeds.
func (s *Store) write(f func(*change) error) error {
	if s.options.ReadOnly {
		return errReadOnly
	}
	err := s.use(func(db *database) error { return s.transact(db, f) })
	if err != nil {
		err = fmt.Errorf("the history in %s cannot be written: %w; check that disk and its free space", s.options.Dir, err)
		s.report(topicWrite, err)
	}
	return err
}

func (s *Store) transact(db *database, f func(*change) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	c := &change{ctx: context.Background(), store: s, db: db}
	err := sqlite.Transact(c.ctx, db.writer, func(tx *sql.Tx) error {
		c.tx = tx
		err := tx.StmtContext(c.ctx, db.readLedger).QueryRowContext(c.ctx).
			Scan(&c.lastID, &c.dataBytes, &c.fileBytes, &c.sentTo, &c.sentID)
		if err != nil {
			return err
		}
		before := c.ledger
		if err := f(c); err != nil || c.ledger == before {
			return err
		}
		_, err = tx.StmtContext(c.ctx, db.writeLedger).ExecContext(c.ctx, c.lastID, c.dataBytes, c.fileBytes, c.sentTo, c.sentID)
		return err
	})
	unwanted := c.obsolete
	if err != nil {
		unwanted = c.made
	}
	for _, file := range unwanted {
		_ = os.Remove(file) // or else sweep does
	}
	return err
}

// deleteEntries removes the entries whose ids the query selects, with their
// outputs, and counts them.
func (c *change) deleteEntries(ids string, args ...any) (int64, error) {
	if err := c.deleteOutputs(ids, args...); err != nil {
		return 0, err
	}
	result, err := c.tx.ExecContext(c.ctx, `DELETE FROM entries WHERE id IN (`+ids+`)`, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (c *change) deleteOutputs(ids string, args ...any) error {
	rows, err := c.tx.QueryContext(c.ctx,
		`DELETE FROM outputs WHERE id IN (`+ids+`) RETURNING id, file_bytes, ifnull(length(data), 0)`, args...)
	if err != nil {
		return err
	}
	return eachRow(rows, func() error {
		var id, fileBytes, dataBytes int64
		err := rows.Scan(&id, &fileBytes, &dataBytes)
		c.fileBytes -= fileBytes
		c.dataBytes -= dataBytes
		if fileBytes > 0 {
			c.obsolete = append(c.obsolete, c.store.outputFile(id))
		}
		return err
	})
}

func (s *Store) outputFile(id int64) string {
	return filepath.Join(s.path(keptDir), strconv.FormatInt(id, 10))
}
