package history

import (
	"context"
	"fmt"
	"time"
)

const (
	sendRows    = 1000
	sendTimeout = 30 * time.Second
	// sendPause gathers the endings of a busy agent into fewer statements.
	sendPause    = 200 * time.Millisecond
	longestPause = 10 * time.Second
	// lastSend is how long a stopping agent waits for its last entries to arrive.
	lastSend = 2 * time.Second
)

// keepSending copies entries to PostgreSQL in the order of their ids. The local
// table is the queue, so an outage costs Save nothing.
func (s *Store) keepSending(ctx context.Context) {
	server := &postgres{url: s.options.Postgres, agent: s.options.Agent}
	defer server.close()
	for pause := sendPause; ctx.Err() == nil; {
		err := s.sendAll(ctx, server)
		if ctx.Err() != nil {
			break
		}
		wake := s.sendSoon
		if err == nil {
			pause = sendPause
		} else {
			err = fmt.Errorf("the history is not reaching PostgreSQL, and waits on this agent: %s", server.describe(err))
			pause, wake = min(2*pause, longestPause), nil
		}
		s.report(topicPostgres, err)
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
		if wake != nil {
			select {
			case <-ctx.Done():
			case <-wake:
			}
		}
	}
	if !s.hasProblem(topicPostgres) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSend)
		defer cancel()
		_ = s.sendAll(ctx, server) // what is left goes after the next start
	}
}

func (s *Store) sendAll(ctx context.Context, server *postgres) error {
	// A connection that has lain idle may have been dropped, which is no problem yet.
	for stale := server.conn != nil; ; stale = false {
		sent, err := s.sendSome(ctx, server)
		if err != nil {
			server.close()
			if stale {
				continue
			}
		}
		if err != nil || sent < sendRows {
			return err
		}
	}
}

func (s *Store) sendSome(ctx context.Context, server *postgres) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	if err := server.connect(ctx); err != nil {
		return 0, err
	}
	var (
		source  *database
		entries []Entry
		lastID  int64
	)
	err := s.use(func(db *database) error {
		source, entries = db, nil
		// A table that is not the one last written to gets all that is still here.
		rows, err := db.reader.QueryContext(ctx, `SELECT id, `+entryColumns+` FROM entries
			WHERE id > (SELECT iif(sent_to = ?, sent_id, 0) FROM ledger) ORDER BY id LIMIT ?`, server.table, sendRows)
		if err != nil {
			return err
		}
		return eachRow(rows, func() error {
			id, e, err := scanEntry(rows.Scan)
			lastID, entries = id, append(entries, e)
			return err
		})
	})
	if err != nil || len(entries) == 0 {
		return 0, err
	}
	if err := server.insert(ctx, entries); err != nil {
		return 0, err
	}
	return len(entries), s.write(func(c *change) error {
		if c.db == source { // a replacement has ids of its own
			c.sentTo, c.sentID = server.table, lastID
		}
		return nil
	})
}
