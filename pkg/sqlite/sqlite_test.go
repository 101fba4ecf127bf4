package sqlite_test

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"ejd/pkg/sqlite"
)

const (
	first  = "CREATE TABLE runs (job TEXT); INSERT INTO runs VALUES ('backup');"
	second = "ALTER TABLE runs ADD COLUMN shard INTEGER DEFAULT 7"
)

func open(t *testing.T, path string, migrations ...string) *sql.DB {
	t.Helper()
	db, err := sqlite.Open(path, sqlite.Options{Migrations: migrations, Durable: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func expect(t *testing.T, db *sql.DB, query, want string) {
	t.Helper()
	var got string
	if err := db.QueryRowContext(t.Context(), query).Scan(&got); err != nil || got != want {
		t.Errorf("%s = %q, %v; want %q", query, got, err, want)
	}
}

func TestNewFileIsPrivateWhateverItsName(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state ?#%41", "数据.db")
	db := open(t, path, first)
	expect(t, db, "PRAGMA journal_mode", "wal")
	expect(t, db, "PRAGMA auto_vacuum", "2")
	expect(t, db, "PRAGMA synchronous", "2")
	for _, name := range []string{path, path + "-wal", path + "-shm", filepath.Dir(path)} {
		if info, err := os.Stat(name); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
}

func TestOlderFormatIsMigratedAndNewerRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.db")
	open(t, path, first)
	expect(t, open(t, path, first, second), "SELECT group_concat(job || shard) FROM runs", "backup7")
	if _, err := sqlite.Open(path, sqlite.Options{Migrations: []string{first}}); !errors.Is(err, sqlite.ErrNewer) {
		t.Errorf("got %v", err)
	}
}

func TestFailedMigrationLosesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.db")
	if _, err := sqlite.Open(path, sqlite.Options{Migrations: []string{first, "DELETE FROM runs; nonsense"}}); err == nil {
		t.Fatal("no error")
	}
	expect(t, open(t, path, first), "SELECT job FROM runs", "backup")
}
