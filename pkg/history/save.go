package history

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
)

// Batch is what one call of Save stores, all or nothing.
type Batch struct {
	Entries []Saved
	// Memory changes what the agent remembers. A nil value deletes its key.
	Memory map[string][]byte
}

// Saved is an entry with its output.
type Saved struct {
	Entry
	// Output is all of a short output, or the end of the one in OutputFile.
	Output []byte
	// OutputFile is in OutputDir. It is gone from there once Save has succeeded.
	OutputFile string
}

// cutShort begins an output whose file could not be kept.
const cutShort = "[ejd: only the end of this output was kept]\n"

// entryBytes is about what an entry takes, with its indexes.
const entryBytes = 256

// Save stores a batch so that it survives the death of the process. An entry
// whose Key is there already is left out, unless it is better informed.
func (s *Store) Save(b Batch) error {
	err := s.write(func(c *change) error {
		before := c.ledger
		if err := c.add(b.Entries); err != nil {
			return err
		}
		s.grown += (c.lastID-before.lastID)*entryBytes + c.dataBytes - before.dataBytes + c.fileBytes - before.fileBytes
		if s.options.MaxSize > 0 && s.grown > s.options.MaxSize/32 {
			s.grown = 0
			signal(s.pruneSoon)
		}
		return c.remember(b.Memory)
	})
	if err == nil && len(b.Entries)+len(b.Memory) > 0 {
		s.report(topicWrite, nil)
		signal(s.sendSoon)
	}
	return err
}

func (c *change) add(entries []Saved) error {
	insertEntry, insertOutput := c.tx.StmtContext(c.ctx, c.db.insertEntry), c.tx.StmtContext(c.ctx, c.db.insertOutput)
	// In this order a run's entries share their pages, and by_job is passed through once.
	sorted := make([]*Saved, len(entries))
	for i := range entries {
		sorted[i] = &entries[i]
	}
	slices.SortStableFunc(sorted, func(a, b *Saved) int { return strings.Compare(a.Job, b.Job) })
	for _, saved := range sorted {
		if saved.OutputFile != "" {
			c.obsolete = append(c.obsolete, saved.OutputFile)
		}
		entry := saved.Entry
		if entry.OutputSize == 0 {
			entry.OutputSize = int64(len(saved.Output))
		}
		added, err := c.addEntry(insertEntry, &entry)
		if err == nil && added {
			err = c.addOutput(insertOutput, saved)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addEntry gives e the next id. An amended entry gets one too, and is thereby
// sent to PostgreSQL again.
func (c *change) addEntry(insert *sql.Stmt, e *Entry) (bool, error) {
	result, err := insert.ExecContext(c.ctx, e.row(c.lastID+1)...)
	if err != nil {
		return false, err
	}
	if added, err := result.RowsAffected(); err != nil || added > 0 {
		c.lastID++
		return true, err
	}
	id, old, err := scanEntry(c.tx.QueryRowContext(c.ctx, `SELECT id, `+entryColumns+` FROM entries`+whereKey, e.Key().values()...).Scan)
	if err != nil || e.certainty() <= old.certainty() {
		return false, err
	}
	if _, err := c.deleteEntries(`?`, id); err != nil {
		return false, err
	}
	return c.addEntry(insert, e)
}

func (c *change) addOutput(insert *sql.Stmt, saved *Saved) error {
	data, fileBytes := saved.Output, int64(0)
	if saved.OutputFile != "" {
		var err error
		if fileBytes, err = c.keepFile(saved.OutputFile); err == nil {
			data = nil
		} else {
			c.store.options.Logger.Warn("keeping only the end of an output", "job", saved.Job, "run", saved.RunID, "shard", saved.Shard, "error", err)
			data = append([]byte(cutShort), data...)
		}
	}
	if len(data) == 0 && fileBytes == 0 {
		return nil
	}
	c.dataBytes += int64(len(data))
	c.fileBytes += fileBytes
	_, err := insert.ExecContext(c.ctx, c.lastID, fileBytes, data)
	return err
}

// keepFile links where a rename would do, so that the caller can offer the
// same file again after a failed commit or a crash. It gives the bytes on disk.
func (c *change) keepFile(file string) (int64, error) {
	info, err := os.Stat(file)
	if err != nil {
		return 0, err
	}
	if c.store.options.MaxSize > 0 && info.Size() > c.store.target()/2 {
		return 0, errors.New("it would crowd out the rest of the history; raise history.max_size, or lower the job's max_output")
	}
	kept := c.store.outputFile(c.lastID)
	if err := os.Remove(kept); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	if err := os.Link(file, kept); err != nil {
		return 0, err
	}
	c.made = append(c.made, kept)
	return (info.Size()/pageSize + 1) * pageSize, nil
}

func (c *change) remember(memory map[string][]byte) error {
	remember, forget := c.tx.StmtContext(c.ctx, c.db.remember), c.tx.StmtContext(c.ctx, c.db.forget)
	// In order, each page is read and written once however small the cache.
	for _, key := range slices.Sorted(maps.Keys(memory)) {
		var err error
		if value := memory[key]; value == nil {
			_, err = forget.ExecContext(c.ctx, key)
		} else {
			_, err = remember.ExecContext(c.ctx, key, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Memory gives all that Save was told to remember. It is never pruned.
func (s *Store) Memory() (map[string][]byte, error) {
	memory := map[string][]byte{}
	err := s.use(func(db *database) (err error) {
		memory, err = db.memory()
		return err
	})
	return memory, err
}

// memory gives what it could read, even with an error. It leaves the readers' larger caches empty.
func (d *database) memory() (map[string][]byte, error) {
	memory := map[string][]byte{}
	rows, err := d.writer.QueryContext(context.Background(), `SELECT key, value FROM memory`)
	if err != nil {
		return memory, err
	}
	return memory, eachRow(rows, func() error {
		var (
			key   string
			value sql.RawBytes
		)
		if err := rows.Scan(&key, &value); err != nil {
			return err
		}
		memory[key] = append([]byte{}, value...)
		return nil
	})
}
