// Package history keeps finished attempts, missed slots and their output.
package history

import (
	"cmp"
	"slices"
	"time"
)

// Entry is one attempt of one shard, or one row of missed slots.
type Entry struct {
	Job   string `json:"job"`
	RunID string `json:"run_id"`
	// Shard is -1 for before, for after, and for a whole run that was missed.
	Shard int    `json:"shard"`
	Step  string `json:"step,omitempty"` // "before" or "after"
	// Host is the agent whose record this is, for a job that runs on every host.
	Host        string    `json:"host,omitempty"`
	Total       int       `json:"total"`
	Attempt     int       `json:"attempt"` // 0 when missed
	Agent       string    `json:"agent"`   // who ran it or, when missed, who noticed
	Cause       string    `json:"cause"`
	Token       int64     `json:"token,omitempty"`
	ScheduledAt time.Time `json:"scheduled_at"` // in the job's zone; the last of a row of missed slots
	// Count is how many slots a missed entry covers, from FirstAt to ScheduledAt.
	Count     int64      `json:"count,omitempty"`
	FirstAt   time.Time  `json:"first_at,omitzero"`
	StartedAt *time.Time `json:"started_at"` // nil when it never started, or nobody saw it start
	EndedAt   time.Time  `json:"ended_at"`   // or when it was recorded
	Result    string     `json:"result"`
	ExitCode  *int       `json:"exit_code"`
	Reason    string     `json:"reason"`
	// Final is false when another attempt follows by itself.
	Final      bool  `json:"final"`
	OutputSize int64 `json:"output_size"`
}

// Key identifies an entry across agents. Two agents may hold the same key: one
// that took an attempt for lost, and the one that ran it and knows better.
type Key struct {
	Job, RunID, Step, Host string
	Shard, Attempt         int
}

// Key gives the entry's identity.
func (e *Entry) Key() Key {
	return Key{Job: e.Job, RunID: e.RunID, Step: e.Step, Host: e.Host, Shard: e.Shard, Attempt: e.Attempt}
}

// Query selects entries. Zero fields select everything.
type Query struct {
	Job    string    `json:"job,omitempty"`
	RunID  string    `json:"run_id,omitempty"`
	Shard  *int      `json:"shard,omitempty"`
	Failed bool      `json:"failed,omitempty"` // every result but ok
	Since  time.Time `json:"since,omitzero"`
	Limit  int       `json:"limit,omitempty"`
}

// The results that history itself tells apart.
const (
	resultOK   = "ok"
	resultLost = "lost"
)

// certainty ranks the entries of one Key: "lost" is a guess until the agent
// that ran the attempt is heard, and any other result is a fact.
func (e *Entry) certainty() int {
	switch {
	case e.Result != resultLost:
		return 3
	case e.ExitCode != nil || e.OutputSize > 0:
		return 2
	case e.StartedAt != nil:
		return 1
	default:
		return 0
	}
}

// Merge joins several agents' answers: the best informed entry of each Key,
// newest first, and at most limit of them unless that is 0.
func Merge(limit int, lists ...[]Entry) []Entry {
	most := 0
	for _, list := range lists {
		most += len(list)
	}
	merged, places := make([]Entry, 0, most), make(map[Key]int, most)
	for _, list := range lists {
		for _, e := range list {
			if place, seen := places[e.Key()]; !seen {
				places[e.Key()] = len(merged)
				merged = append(merged, e)
			} else if e.certainty() > merged[place].certainty() {
				merged[place] = e
			}
		}
	}
	slices.SortStableFunc(merged, func(a, b Entry) int {
		return cmp.Or(b.EndedAt.Compare(a.EndedAt), cmp.Compare(b.Shard, a.Shard))
	})
	if limit > 0 && len(merged) > limit {
		return merged[:limit]
	}
	return merged
}
