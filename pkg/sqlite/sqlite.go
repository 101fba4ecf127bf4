// Package sqlite opens ejd's database files: private to their owner, with one
// set of pragmas, and migrated to the format that this binary reads.
package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// ErrNewer means that a later ejd wrote the file.
var ErrNewer = errors.New("it was written by a newer ejd")

// Damaged reports whether err says that a file is corrupt, or no database at all.
func Damaged(err error) bool {
	e, ok := errors.AsType[*driver.Error](err)
	if !ok {
		return false
	}
	primary := e.Code() & 0xff
	return primary == codes.SQLITE_CORRUPT || primary == codes.SQLITE_NOTADB
}

// Options describes one kind of database.
type Options struct {
	// Migrations[n] is the SQL that takes format n to n+1, so the current
	// format is their count. Once released, the list only grows.
	Migrations []string
	// Durable makes each commit survive a power cut, at the price of an fsync.
	// Without it a commit survives the death of the process, and a power cut
	// can undo the latest commits but never damages the file.
	Durable bool
	// Connections is the most that are open at once; 0 means 1. Readers on
	// further connections do not wait for the writer.
	Connections int
	// CachePages is the size of each connection's cache; 0 means 16. The kernel
	// caches the file too, so a miss costs one system call, whereas a page here
	// takes twice its 4 KiB from an allocator that does not give it back.
	CachePages int
	// Exclusive keeps the file to one connection, which then needs no file of
	// shared memory, and so can be opened on a full disk.
	Exclusive bool
}

// Open opens the database at path, and makes it and its folder if need be.
// Transactions that are not ReadOnly take the write lock when they begin.
// Freed pages go back to the file system on PRAGMA incremental_vacuum.
func Open(path string, o Options) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := createPrivate(path); err != nil {
		return nil, err
	}
	// As durable as the driver's default, fsync, which also waits for the file's times.
	if _, err := driver.Fdatasync(true); err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", address(path, o))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	db.SetMaxOpenConns(max(o.Connections, 1))
	db.SetMaxIdleConns(max(o.Connections, 1))
	if err := migrate(context.Background(), db, o.Migrations); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return db, nil
}

// createPrivate sets the mode that SQLite then copies to its -wal and -shm files.
func createPrivate(path string) error {
	// Closing a descriptor of a database that this process has open would drop
	// SQLite's locks on it, so a file that exists is never opened here.
	if err := os.Chmod(path, 0o600); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, nil, 0o600)
}

func address(path string, o Options) string {
	synchronous, locking := "NORMAL", "NORMAL"
	if o.Durable {
		synchronous = "FULL"
	}
	if o.Exclusive {
		locking = "EXCLUSIVE"
	}
	// The driver runs them in alphabetical order, and the locking mode has to be
	// set before a pragma reads the file: hence "main." before those that do.
	query := url.Values{
		"_txlock": {"immediate"},
		"_pragma": {
			"busy_timeout(10000)",
			"foreign_keys(ON)",
			"locking_mode(" + locking + ")",
			fmt.Sprintf("main.cache_size(%d)", cmp.Or(o.CachePages, 16)),
			// More than the log's usual 4 MiB, since a sync is slower when the file has grown.
			"main.journal_size_limit(5242880)",
			"main.synchronous(" + synchronous + ")",
		},
	}
	return (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String()
}

// migrate writes nothing to a current database.
func migrate(ctx context.Context, db *sql.DB, migrations []string) error {
	var format int
	if err := db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&format); err != nil {
		return err
	}
	if format > len(migrations) {
		return fmt.Errorf("%w (format %d; this one reads up to %d): upgrade ejd", ErrNewer, format, len(migrations))
	}
	if format == 0 {
		// Both are kept in the file, and the first works only while it is empty.
		if _, err := db.ExecContext(ctx, "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL"); err != nil {
			return err
		}
	}
	for ; format < len(migrations); format++ {
		err := Transact(ctx, db, func(tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, fmt.Sprintf("%s\n; PRAGMA user_version = %d", migrations[format], format+1))
			return err
		})
		if err != nil {
			return fmt.Errorf("migrating to format %d: %w", format+1, err)
		}
	}
	return nil
}

// Transact commits what write does, or nothing if it fails.
func Transact(ctx context.Context, db *sql.DB, write func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := write(tx); err != nil {
		_ = tx.Rollback() // fails where SQLite has rolled back by itself, as on a full disk
		return err
	}
	return tx.Commit()
}
