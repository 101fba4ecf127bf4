package history

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"math/big"
	"math/bits"
	"slices"
	"time"
)

// RunSummary is a run in brief. An agent's own covers the shards that it saw;
// MergeRecent makes the whole of them.
type RunSummary struct {
	RunID       string    `json:"run_id"`
	ScheduledAt time.Time `json:"scheduled_at"`
	StartedAt   time.Time `json:"started_at,omitzero"` // zero when nothing started
	EndedAt     time.Time `json:"ended_at"`            // of the last attempt so far
	Total       int       `json:"total"`
	// OKShards has bit i set when shard i ended ok, as the bytes of a big.Int.
	OKShards []byte `json:"ok_shards,omitempty"`
	// Others has the last word on every other shard, step and host, in order.
	Others []Outcome `json:"others,omitempty"`
}

// Outcome is how one part of a run stands. Its fields are as in Entry.
type Outcome struct {
	Step    string `json:"step,omitempty"`
	Host    string `json:"host,omitempty"`
	Shard   int    `json:"shard"`
	Attempt int    `json:"attempt"`
	Result  string `json:"result"`
	Final   bool   `json:"final"`
}

// Running is what RunSummary.Result gives for a run with a shard still to end.
const Running = "running"

// ShardResult gives the latest result of a shard, and "" if it has none. For a
// job that runs on every host, see Others.
func (r *RunSummary) ShardResult(shard int) string {
	if place := len(r.OKShards) - 1 - shard/8; shard >= 0 && place >= 0 && r.OKShards[place]>>(shard%8)&1 == 1 {
		return resultOK
	}
	if i, found := slices.BinarySearchFunc(r.Others, Outcome{Shard: shard}, comparePart); found {
		return r.Others[i].Result
	}
	return ""
}

// Counts gives the number of shards, or hosts, with each result. It leaves out steps.
func (r *RunSummary) Counts() map[string]int {
	counts := map[string]int{}
	for _, b := range r.OKShards {
		counts[resultOK] += bits.OnesCount8(b)
	}
	for _, o := range r.Others {
		if o.Shard >= 0 {
			counts[o.Result]++
		}
	}
	return counts
}

// Result is the worst result that no retry or failover is going to change.
// Failing that it is Running until every shard has ended ok.
func (r *RunSummary) Result() string {
	worstLast := []string{resultOK, Running, "missed", "stopped", resultLost, "timeout", "failed"}
	result := resultOK
	if r.Counts()[resultOK] < r.Total {
		result = Running
	}
	for _, o := range r.Others {
		if o.Result != resultOK && !o.Final {
			o.Result = Running
		}
		if slices.Index(worstLast, o.Result) > slices.Index(worstLast, result) {
			result = o.Result
		}
	}
	return result
}

func comparePart(a, b Outcome) int {
	return cmp.Or(cmp.Compare(a.Step, b.Step), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Shard, b.Shard))
}

// settle leaves in Others one outcome for each part that is not in OKShards:
// that of its latest attempt, from whoever knows it best.
func (r *RunSummary) settle() {
	ok := new(big.Int).SetBytes(r.OKShards)
	certainty := func(o Outcome) int { return (&Entry{Result: o.Result}).certainty() }
	r.Others = slices.DeleteFunc(r.Others, func(o Outcome) bool {
		return o.Step == "" && o.Host == "" && o.Shard >= 0 && ok.Bit(o.Shard) == 1
	})
	slices.SortFunc(r.Others, func(a, b Outcome) int {
		return cmp.Or(comparePart(a, b), cmp.Compare(b.Attempt, a.Attempt), cmp.Compare(certainty(b), certainty(a)))
	})
	r.Others = slices.CompactFunc(r.Others, func(a, b Outcome) bool { return comparePart(a, b) == 0 })
}

func (r *RunSummary) absorb(other RunSummary) {
	if r.StartedAt.IsZero() || (!other.StartedAt.IsZero() && other.StartedAt.Before(r.StartedAt)) {
		r.StartedAt = other.StartedAt
	}
	if other.EndedAt.After(r.EndedAt) {
		r.EndedAt = other.EndedAt
	}
	r.Total = max(r.Total, other.Total)
	ok := new(big.Int).SetBytes(r.OKShards)
	r.OKShards = ok.Or(ok, new(big.Int).SetBytes(other.OKShards)).Bytes()
	r.Others = slices.Concat(r.Others, other.Others)
	r.settle()
}

// MergeRecent joins several agents' answers to Recent.
func MergeRecent(n int, answers ...map[string][]RunSummary) map[string][]RunSummary {
	type run struct{ job, id string }
	merged, places := map[string][]RunSummary{}, map[run]int{}
	for _, answer := range answers {
		for job, runs := range answer {
			if merged[job] == nil {
				merged[job] = []RunSummary{}
			}
			for _, r := range runs {
				if place, seen := places[run{job, r.RunID}]; seen {
					merged[job][place].absorb(r)
				} else {
					places[run{job, r.RunID}] = len(merged[job])
					merged[job] = append(merged[job], r)
				}
			}
		}
	}
	for job, runs := range merged {
		slices.SortFunc(runs, func(a, b RunSummary) int { return cmp.Or(b.EndedAt.Compare(a.EndedAt), cmp.Compare(b.RunID, a.RunID)) })
		merged[job] = runs[:min(max(n, 0), len(runs))]
	}
	return merged
}

// SQLite sums up each run, since handing over a row costs more than reading it.
const selectRecent = `
SELECT run_id, scheduled_at, zone_offset, min(started_at), max(ended_at), max(total),
	json_group_array(shard) FILTER (WHERE ` + plainOK + `),
	json_group_array(json_object('step', step, 'host', host, 'shard', shard, 'attempt', attempt,
		'result', result, 'final', json(iif(final, 'true', 'false')))) FILTER (WHERE NOT (` + plainOK + `))
FROM entries INDEXED BY by_key
WHERE job = ?1 AND run_id IN (
	SELECT DISTINCT run_id FROM entries INDEXED BY by_job WHERE job = ?1 ORDER BY ended_at DESC LIMIT ?2)
GROUP BY run_id ORDER BY max(ended_at) DESC, run_id DESC`

const plainOK = `result = 'ok' AND step = '' AND host = '' AND shard >= 0`

// Recent gives the last n runs of each of the jobs, the one that ended last
// first. Its cost grows with the entries of those runs.
func (s *Store) Recent(ctx context.Context, jobs []string, n int) (map[string][]RunSummary, error) {
	recent := make(map[string][]RunSummary, len(jobs))
	for _, job := range jobs {
		recent[job] = []RunSummary{}
	}
	err := s.use(func(db *database) error {
		statement, err := db.reader.PrepareContext(ctx, selectRecent)
		if err != nil {
			return err
		}
		defer statement.Close()
		for _, job := range jobs {
			if recent[job], err = summarize(ctx, statement, job, max(n, 0)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return recent, nil
}

func summarize(ctx context.Context, statement *sql.Stmt, job string, n int) ([]RunSummary, error) {
	rows, err := statement.QueryContext(ctx, job, n)
	if err != nil {
		return nil, err
	}
	runs := []RunSummary{}
	err = eachRow(rows, func() error {
		var (
			r                RunSummary
			scheduled, ended int64
			started          sql.NullInt64
			offset           int
			okList, others   []byte
			okShards         []int
			ok               big.Int
		)
		if err := rows.Scan(&r.RunID, &scheduled, &offset, &started, &ended, &r.Total, &okList, &others); err != nil {
			return err
		}
		r.ScheduledAt, r.EndedAt = instant(scheduled, offset), instant(ended, offset)
		if started.Valid {
			r.StartedAt = instant(started.Int64, offset)
		}
		if err := errors.Join(json.Unmarshal(okList, &okShards), json.Unmarshal(others, &r.Others)); err != nil {
			return err
		}
		for _, shard := range okShards {
			ok.SetBit(&ok, shard, 1)
		}
		r.OKShards = ok.Bytes()
		r.settle()
		runs = append(runs, r)
		return nil
	})
	return runs, err
}
