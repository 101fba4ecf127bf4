package history

import (
	"context"
	"strings"
)

// Query gives the entries that q selects, the one that ended last first.
// Their times are in the offset that the slot had.
func (s *Store) Query(ctx context.Context, q Query) ([]Entry, error) {
	query, args := q.sql()
	entries := []Entry{}
	err := s.use(func(db *database) error {
		entries = entries[:0]
		rows, err := db.reader.QueryContext(ctx, query, args...)
		if err != nil {
			return err
		}
		return eachRow(rows, func() error {
			_, e, err := scanEntry(rows.Scan)
			entries = append(entries, e)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}

func (q Query) sql() (string, []any) {
	conditions, args := []string{"true"}, []any{}
	where := func(condition string, values ...any) {
		conditions, args = append(conditions, condition), append(args, values...)
	}
	// The index is named, since without statistics SQLite prefers whichever saves it a sort.
	index := "by_end"
	if q.Job != "" {
		where("job = ?", q.Job)
		index = "by_job"
	}
	if q.Failed {
		where("result != 'ok'")
		index = "failed_" + index
	}
	if q.RunID != "" {
		where("run_id = ?", q.RunID)
		index = "by_key"
	}
	if q.Shard != nil {
		where("shard = ?", *q.Shard)
	}
	if !q.Since.IsZero() {
		where("ended_at >= ?", q.Since.UnixMicro())
	}
	limit := -1
	if q.Limit > 0 {
		limit = q.Limit
	}
	return `SELECT id, ` + entryColumns + ` FROM entries INDEXED BY ` + index + ` WHERE ` + strings.Join(conditions, " AND ") +
		` ORDER BY ended_at DESC, shard DESC, id DESC LIMIT ?`, append(args, limit)
}
