package cluster

import (
	"maps"
	"slices"
	"time"

	"ejd/pkg/shard"
)

// Detail is how much a Status says of each job.
type Detail string

// The levels of detail.
const (
	// WithShards lists every shard.
	WithShards Detail = "shards"
	// Summary counts each job's shards, and leaves their list empty.
	Summary Detail = "summary"
	// Outline has the agents and the jobs' settings, and looks at no shard.
	Outline Detail = "outline"
	// ProblemsOnly has the agents and every problem and note, and leaves the list of jobs empty.
	ProblemsOnly Detail = "problems"
	// AgentsOnly looks at no job, and so has only the problems of the cluster and its agents.
	AgentsOnly Detail = "agents"
)

// StatusQuery selects what a Status covers.
type StatusQuery struct {
	Job    string `json:"job,omitempty"`    // empty: every job
	Detail Detail `json:"detail,omitempty"` // empty: WithShards
}

func (q StatusQuery) check() error {
	switch q.Detail {
	case "", WithShards, Summary, Outline:
		return nil
	case ProblemsOnly, AgentsOnly:
		if q.Job != "" {
			return Errorf(Invalid, "detail %s lists no job, so none can be named", q.Detail)
		}
		return nil
	}
	return Errorf(Invalid, "detail is %q; it must be %s, %s, %s, %s or %s", q.Detail, WithShards, Summary, Outline, ProblemsOnly, AgentsOnly)
}

// looksAtShards says whether the answer depends on the shards' records.
func (q StatusQuery) looksAtShards() bool { return q.Detail != Outline && q.Detail != AgentsOnly }

func (q StatusQuery) listsJobs() bool { return q.Detail != ProblemsOnly && q.Detail != AgentsOnly }

// Status is the state of the cluster. Its slices are never nil.
type Status struct {
	Time   time.Time `json:"time"`
	Leader string    `json:"leader"`
	// Partial says that the registry is out of reach, and this is what one agent knows.
	Partial bool          `json:"partial,omitempty"`
	Agents  []AgentStatus `json:"agents"`
	Jobs    []JobStatus   `json:"jobs"`
	// Problems need a person. Notes are worth knowing, and need nobody yet.
	Problems []Problem `json:"problems"`
	Notes    []Problem `json:"notes"`
}

// Agent finds an agent by its name, or gives nil.
func (s *Status) Agent(name string) *AgentStatus {
	if at := slices.IndexFunc(s.Agents, func(a AgentStatus) bool { return a.Name == name }); at >= 0 {
		return &s.Agents[at]
	}
	return nil
}

// AgentStatus is the state of one agent.
type AgentStatus struct {
	Name    string `json:"name"`
	Host    string `json:"host"`
	Online  bool   `json:"online"`
	Drained bool   `json:"drained"`
	Leaving bool   `json:"leaving,omitempty"`
	Skewed  bool   `json:"skewed,omitempty"`
	// Silent says that it is online but did not answer, so Running is unknown.
	Silent  bool              `json:"silent,omitempty"`
	Running int               `json:"running"`
	Shards  int               `json:"shards"` // assigned to it, of the jobs that the Status covers
	Labels  map[string]string `json:"labels,omitempty"`
	Peer    string            `json:"peer,omitempty"`
	Release string            `json:"release,omitempty"`
}

// OwnLabels are the labels of its configuration, without the two that every agent has.
func (a *AgentStatus) OwnLabels() map[string]string {
	labels := maps.Clone(a.Labels)
	delete(labels, "name")
	delete(labels, "host")
	return labels
}

// State is what a shard, or a job as a whole, is doing.
type State string

// The states.
const (
	Idle     State = "idle"
	Waiting  State = "waiting"
	Running  State = "running"
	Paused   State = "paused"
	Disabled State = "disabled"
)

// JobStatus is the state of one job. Its times are in the job's zone.
type JobStatus struct {
	Name        string     `json:"name"`
	Description string     `json:"description,omitempty"`
	Schedule    string     `json:"schedule"`
	Timezone    string     `json:"timezone"`
	Needs       []string   `json:"needs,omitempty"`
	EveryHost   bool       `json:"every_host,omitempty"`
	Disabled    bool       `json:"disabled"`
	DisabledOn  []string   `json:"disabled_on,omitempty"` // agents
	Next        *time.Time `json:"next"`
	// Revision rises with every order and every change of the job's settings.
	Revision int64 `json:"revision"`

	State          State  `json:"state"`         // the busiest of its shards' and steps'
	Why            string `json:"why,omitempty"` // of one that is in that state
	Total          int    `json:"total"`
	Running        int    `json:"running"`
	DisabledShards int    `json:"disabled_shards,omitempty"`
	// Failed counts the shards whose last result is not ok.
	Failed int `json:"failed,omitempty"`
	// Last is the latest of the shards' and steps' last results that went wrong, or else that was missed, or else the latest.
	Last   *Ending  `json:"last"`
	Owners []string `json:"owners"` // each agent once

	Shards []ShardStatus `json:"shards"`
	// Steps is the state of before and after, for a job whose runs move in step.
	Steps *ShardStatus `json:"steps,omitempty"`
}

// ShardStatus is the state of one shard.
type ShardStatus struct {
	Index int    `json:"index"`
	Owner string `json:"owner"`
	State State  `json:"state"`
	// Why says what keeps it from running, or its run from ending.
	Why     string   `json:"why,omitempty"`
	Current *Current `json:"current,omitempty"`
	Last    *Ending  `json:"last"`
}

// Current is an attempt that has been claimed and has not ended.
type Current struct {
	RunID       string     `json:"run_id"`
	Step        shard.Step `json:"step,omitempty"`
	Attempt     int        `json:"attempt"`
	Agent       string     `json:"agent"`
	ScheduledAt time.Time  `json:"scheduled_at"`
	StartedAt   time.Time  `json:"started_at"`
}

// Ending is how a shard's last attempt ended, or that its last slot was missed.
type Ending struct {
	RunID       string       `json:"run_id"`
	Step        shard.Step   `json:"step,omitempty"`
	Attempt     int          `json:"attempt"`
	Agent       string       `json:"agent"`
	ScheduledAt time.Time    `json:"scheduled_at"`
	StartedAt   time.Time    `json:"started_at,omitzero"`
	EndedAt     time.Time    `json:"ended_at"`
	Result      shard.Result `json:"result"`
	ExitCode    *int         `json:"exit_code"`
	Reason      string       `json:"reason,omitempty"`
}

// Problem is something wrong, and what to do about it.
type Problem struct {
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
	Job     string `json:"job,omitempty"`
	Agent   string `json:"agent,omitempty"`
}

// Kind names a sort of Problem, for programs.
type Kind string

// The kinds of Problem.
const (
	KindRegistry Kind = "registry"  // this agent cannot reach it
	KindNoLeader Kind = "no_leader" // nobody plans
	KindAgent    Kind = "agent"     // an agent's own complaint
	KindOffline  Kind = "offline"   // an agent is gone
	KindSilent   Kind = "silent"    // an agent is online, and does not answer its peers
	KindStranded Kind = "stranded"  // nobody can run a job
	KindDiffer   Kind = "differ"    // hosts define a job differently
	KindRemoved  Kind = "removed"   // a removed job is still offered, or still running
	KindFuture   Kind = "future"    // a cursor is ahead of the clock
	KindHeld     Kind = "held"      // a claim that only `ejd forget` frees
	KindSealed   Kind = "sealed"    // a new shape waits for old runs
)
