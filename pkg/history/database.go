package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"ejd/pkg/sqlite"
)

// Ids rise and are never used again, so that one number says how far
// PostgreSQL has got, and an output's file can be named for its entry. An entry
// that ended ok is in three indexes. Only by_job is written all over; the
// others grow at one end.
const schema = `
CREATE TABLE entries (
	id INTEGER PRIMARY KEY,
	run_id TEXT NOT NULL, job TEXT NOT NULL, shard INTEGER NOT NULL, attempt INTEGER NOT NULL,
	step TEXT NOT NULL, host TEXT NOT NULL,
	result TEXT NOT NULL, total INTEGER NOT NULL, final INTEGER NOT NULL,
	ended_at INTEGER NOT NULL, started_at INTEGER, -- times are microseconds since 1970
	scheduled_at INTEGER NOT NULL, zone_offset INTEGER NOT NULL,
	first_at INTEGER, first_offset INTEGER NOT NULL, count INTEGER NOT NULL,
	agent TEXT NOT NULL, cause TEXT NOT NULL, token INTEGER NOT NULL,
	exit_code INTEGER, output_size INTEGER NOT NULL, reason TEXT NOT NULL
);
CREATE UNIQUE INDEX by_key ON entries (run_id, job, shard, attempt, step, host);
CREATE INDEX by_job ON entries (job, ended_at, shard);
CREATE INDEX by_end ON entries (ended_at, shard);
CREATE INDEX failed_by_job ON entries (job, ended_at, shard) WHERE result != 'ok';
CREATE INDEX failed_by_end ON entries (ended_at, shard) WHERE result != 'ok';

-- An output is either data, or a file of file_bytes.
CREATE TABLE outputs (id INTEGER PRIMARY KEY, file_bytes INTEGER NOT NULL, data BLOB);

CREATE TABLE memory (key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;

CREATE TABLE ledger (
	last_id INTEGER NOT NULL,
	data_bytes INTEGER NOT NULL, file_bytes INTEGER NOT NULL, -- the sums over outputs
	sent_to TEXT NOT NULL, sent_id INTEGER NOT NULL           -- how far which PostgreSQL table has got
);
INSERT INTO ledger VALUES (0, 0, 0, '', 0);
`

const (
	entryColumns = `run_id, job, shard, attempt, step, host, result, total, final, ended_at, started_at,
		scheduled_at, zone_offset, first_at, first_offset, count, agent, cause, token, exit_code, output_size, reason`
	whereKey = ` WHERE run_id = ? AND job = ? AND shard = ? AND attempt = ? AND step = ? AND host = ?`

	pageSize = 4096
)

// database is the open file. Readers have connections of their own, so that no
// query makes Save wait.
type database struct {
	writer, reader *sql.DB

	insertEntry, insertOutput, remember, forget, readLedger, writeLedger *sql.Stmt
	// selectOutput is the reader's. A wide run's outputs are read by the thousand.
	selectOutput *sql.Stmt
}

func openDatabase(path string, logLimit int64) (*database, error) {
	options := sqlite.Options{Migrations: []string{schema}, CachePages: 48}
	writer, err := sqlite.Open(path, options)
	if err != nil {
		return nil, err
	}
	options.Connections, options.CachePages = 2, 64
	reader, err := sqlite.Open(path, options)
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	reader.SetConnMaxIdleTime(30 * time.Second) // gives their caches back
	d := &database{writer: writer, reader: reader}
	if err := d.prepare(logLimit); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), d.close())
	}
	return d, nil
}

func (d *database) prepare(logLimit int64) error {
	ctx := context.Background()
	_, err := d.writer.ExecContext(ctx, fmt.Sprintf(
		"PRAGMA wal_autocheckpoint = %d; PRAGMA journal_size_limit = %d", logLimit/pageSize, logLimit))
	if err != nil {
		return err
	}
	for statement, query := range map[**sql.Stmt]string{
		&d.insertEntry: `INSERT OR IGNORE INTO entries (id, ` + entryColumns + `)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		&d.insertOutput: `INSERT INTO outputs VALUES (?, ?, ?)`,
		&d.remember:     `INSERT INTO memory VALUES (?, ?) ON CONFLICT DO UPDATE SET value = excluded.value`,
		&d.forget:       `DELETE FROM memory WHERE key = ?`,
		&d.readLedger:   `SELECT last_id, data_bytes, file_bytes, sent_to, sent_id FROM ledger`,
		&d.writeLedger:  `UPDATE ledger SET last_id = ?, data_bytes = ?, file_bytes = ?, sent_to = ?, sent_id = ?`,
	} {
		if *statement, err = d.writer.PrepareContext(ctx, query); err != nil {
			return err
		}
	}
	d.selectOutput, err = d.reader.PrepareContext(ctx,
		`SELECT id, output_size, ifnull(file_bytes, 0), data FROM entries LEFT JOIN outputs USING (id)`+whereKey)
	return err
}

func (d *database) close() error { return errors.Join(d.reader.Close(), d.writer.Close()) }

// eachRow calls visit for every row that a query gave, and closes the rows.
func eachRow(rows *sql.Rows, visit func() error) error {
	defer rows.Close()
	for rows.Next() {
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// values gives the key's parts in the order of whereKey.
func (k Key) values() []any { return []any{k.RunID, k.Job, k.Shard, k.Attempt, k.Step, k.Host} }

// row gives id, and then the entry in the order of entryColumns.
func (e *Entry) row(id int64) []any {
	var started, first, exitCode any // NULL unless set
	if e.StartedAt != nil {
		started = e.StartedAt.UnixMicro()
	}
	if !e.FirstAt.IsZero() {
		first = e.FirstAt.UnixMicro()
	}
	if e.ExitCode != nil {
		exitCode = int64(*e.ExitCode)
	}
	// database/sql converts any integer but an int64 by reflection.
	return []any{
		id, e.RunID, e.Job, int64(e.Shard), int64(e.Attempt), e.Step, e.Host, e.Result, int64(e.Total), e.Final,
		e.EndedAt.UnixMicro(), started, e.ScheduledAt.UnixMicro(), offset(e.ScheduledAt), first, offset(e.FirstAt),
		e.Count, e.Agent, e.Cause, e.Token, exitCode, e.OutputSize, e.Reason,
	}
}

// scanEntry reads what row wrote.
func scanEntry(scan func(...any) error) (id int64, e Entry, err error) {
	var (
		ended, scheduled        int64
		zoneOffset, firstOffset int
		started, first          sql.NullInt64
	)
	err = scan(&id, &e.RunID, &e.Job, &e.Shard, &e.Attempt, &e.Step, &e.Host, &e.Result, &e.Total, &e.Final,
		&ended, &started, &scheduled, &zoneOffset, &first, &firstOffset,
		&e.Count, &e.Agent, &e.Cause, &e.Token, &e.ExitCode, &e.OutputSize, &e.Reason)
	e.ScheduledAt, e.EndedAt = instant(scheduled, zoneOffset), instant(ended, zoneOffset)
	if started.Valid {
		e.StartedAt = new(instant(started.Int64, zoneOffset))
	}
	if first.Valid {
		e.FirstAt = instant(first.Int64, firstOffset)
	}
	return id, e, err
}

func offset(t time.Time) int64 {
	_, seconds := t.Zone()
	return int64(seconds)
}

func instant(micros int64, offset int) time.Time {
	if offset == 0 {
		return time.UnixMicro(micros).UTC()
	}
	return time.UnixMicro(micros).In(time.FixedZone("", offset))
}
