package history

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

const (
	// pruneRows and vacuumPages bound one transaction, and so how long Save can wait for it.
	pruneRows   = 500
	vacuumPages = 128
	// spareEntries outlast max_size, even where the agent's memory alone exceeds it.
	spareEntries = 100
)

// logLimit is the size at which the write-ahead log is folded into the database.
func (s *Store) logLimit() int64 {
	const most = 4 << 20
	if s.options.MaxSize <= 0 {
		return most
	}
	return min(max(s.options.MaxSize/16, 16*pageSize), most)
}

// target is what pruning leaves of rows and files. The rest of max_size is for
// the log, for free pages, and for what is saved before the next pass.
func (s *Store) target() int64 { return s.options.MaxSize - s.options.MaxSize/8 - 2*s.logLimit() }

func (s *Store) keepPruning(ctx context.Context) {
	interval := 30 * time.Second
	if s.options.Keep > 0 {
		interval = min(max(s.options.Keep/10, time.Second), interval)
	}
	prunes, sweeps := time.NewTicker(interval), time.NewTicker(sweepInterval)
	defer prunes.Stop()
	defer sweeps.Stop()
	unclaimed := s.sweep(nil)
	for {
		s.probe()
		_ = s.prune(ctx) // write has reported it
		select {
		case <-ctx.Done():
			return
		case <-sweeps.C:
			unclaimed = s.sweep(unclaimed)
		case <-prunes.C:
		case <-s.pruneSoon:
		}
	}
}

// probe clears the problem of a disk that has room again, should no Save come to do so.
func (s *Store) probe() {
	if !s.hasProblem(topicWrite) {
		return
	}
	err := s.write(func(c *change) error {
		_, err := c.tx.ExecContext(c.ctx, `INSERT INTO outputs VALUES (0, 0, zeroblob(65536)); DELETE FROM outputs WHERE id = 0`)
		return err
	})
	if err == nil {
		s.report(topicWrite, nil)
	}
}

// prune applies keep and max_size, in short transactions.
func (s *Store) prune(ctx context.Context) error {
	for _, step := range []func(*change) (more bool, err error){(*change).pruneByAge, (*change).pruneBySize, (*change).vacuum} {
		for more := true; more && ctx.Err() == nil; {
			err := s.write(func(c *change) (err error) {
				more, err = step(c)
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// lastPrunable spares every entry that PostgreSQL has yet to get.
func (c *change) lastPrunable() int64 {
	if c.store.options.Postgres != "" {
		return c.sentID
	}
	return math.MaxInt64
}

func (c *change) pruneByAge() (bool, error) {
	o := c.store.options
	if o.Keep <= 0 {
		return false, nil
	}
	deleted, err := c.deleteEntries(`SELECT id FROM entries INDEXED BY by_end WHERE ended_at < ? AND id <= ? LIMIT ?`,
		o.Now().Add(-o.Keep).UnixMicro(), c.lastPrunable(), pruneRows)
	return deleted == pruneRows, err
}

// pruneBySize takes outputs alone while they fill over half of the target, so
// that one talkative job cannot push out the record of all the others.
func (c *change) pruneBySize() (bool, error) {
	s := c.store
	if s.options.MaxSize <= 0 {
		return false, nil
	}
	pages, free, err := c.pages()
	if err != nil {
		return false, err
	}
	size := (pages-free)*pageSize + c.fileBytes
	excess := size - s.target()
	if excess <= 0 {
		s.report(topicSize, nil)
		return false, nil
	}
	if outputs := c.dataBytes + c.fileBytes; outputs > max(s.target()/2, 0) {
		return true, c.deleteOutputs(`
			SELECT id FROM (
				SELECT id, sum(bytes) OVER (ORDER BY id) - bytes AS older
				FROM (SELECT id, file_bytes + ifnull(length(data), 0) AS bytes FROM outputs ORDER BY id LIMIT ?))
			WHERE older < ?`, pruneRows, min(excess, outputs-s.target()/2, s.logLimit()))
	}
	last := min(c.lastPrunable(), c.lastID-spareEntries)
	deleted, err := c.deleteEntries(`SELECT id FROM entries WHERE id <= ? ORDER BY id LIMIT ?`, last, min(excess/entryBytes+16, pruneRows))
	if err == nil && deleted == 0 && size > s.options.MaxSize {
		s.report(topicSize, c.whyOversize())
	}
	return deleted > 0, err
}

func (c *change) whyOversize() error {
	if waiting := c.lastID - c.lastPrunable(); waiting > spareEntries {
		return fmt.Errorf("the history is larger than history.max_size, since %d entries wait for PostgreSQL; bring that back, or unset history.postgres", waiting)
	}
	return errors.New("the history cannot be kept within history.max_size, which is too small for this many shards; raise it")
}

// vacuum gives free pages back to the disk, but for a few that Save will soon use.
func (c *change) vacuum() (bool, error) {
	pages, free, err := c.pages()
	if err != nil || free <= max(pages/32, 16) {
		return false, err
	}
	_, err = c.tx.ExecContext(c.ctx, fmt.Sprintf(`PRAGMA incremental_vacuum(%d)`, min(vacuumPages, c.store.logLimit()/pageSize/2)))
	if err != nil {
		return false, err
	}
	left, _, err := c.pages()
	return left < pages, err
}

func (c *change) pages() (all, free int64, err error) {
	err = c.tx.QueryRowContext(c.ctx, `SELECT * FROM pragma_page_count, pragma_freelist_count`).Scan(&all, &free)
	return all, free, err
}
