package cluster

import (
	"time"

	"ejd/pkg/history"
	"ejd/pkg/shard"
)

// Absence is an agent whose history could not be asked.
type Absence struct {
	Agent  string `json:"agent"` // empty: the agents could not even be listed
	Reason string `json:"reason"`
}

// History is entries from every agent that answered, newest first.
type History struct {
	Entries []history.Entry `json:"entries"`
	Absent  []Absence       `json:"absent"`
}

// Run is one run of a job, as far as it has come.
type Run struct {
	Job         string    `json:"job"`
	ID          string    `json:"run_id"`
	ScheduledAt time.Time `json:"scheduled_at"`
	// Done says that nothing more of the run will start by itself.
	Done bool `json:"done"`
	// OK says that it is done, and that every shard and step is known to have ended ok.
	OK bool `json:"ok"`
	// Single says that the run is one shard, with no steps.
	Single bool `json:"single"`
	// These count shards. Failed is any final result but ok.
	Total     int `json:"total"`
	Running   int `json:"running"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	// Why says what the run waits for, or why a result is unknown.
	Why string `json:"why,omitempty"`
	// Attempts are in the order before, shards, after, and then by number. One
	// that is still going has no result.
	Attempts []history.Entry `json:"attempts"`
	Absent   []Absence       `json:"absent"`
}

// Trigger asks for one more run.
type Trigger struct {
	// ID makes a repeated request one run. Empty: the request is always new.
	ID    string     `json:"id,omitempty"`
	Param *string    `json:"param,omitempty"`
	Shard *int       `json:"shard,omitempty"`
	At    *time.Time `json:"at,omitempty"` // the slot; nil: now
	Force bool       `json:"force,omitempty"`
}

// Scope narrows an order to one shard or to one agent.
type Scope struct {
	Shard *int   `json:"shard,omitempty"`
	Agent string `json:"agent,omitempty"`
}

func (s Scope) index() int {
	if s.Shard == nil {
		return shard.AllShards
	}
	return *s.Shard
}

// Receipt says what an order did.
type Receipt struct {
	Message string `json:"message"`
	RunID   string `json:"run_id,omitempty"` // of a trigger or a retry
}

func (r *Receipt) String() string { return r.Message }
