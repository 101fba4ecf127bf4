package shard

import (
	"fmt"
	"maps"
	"slices"
)

// Cause is why an attempt started.
type Cause string

// The causes.
const (
	BySchedule Cause = "schedule"
	ByMisfire  Cause = "misfire"
	ByFailover Cause = "failover"
	ByRetry    Cause = "retry"
	ByTrigger  Cause = "trigger"
	ByUpstream Cause = "upstream"
)

// Result is how an attempt, or a slot, ended.
type Result string

// The results.
const (
	OK       Result = "ok"
	Failed   Result = "failed"
	TimedOut Result = "timeout"
	Stopped  Result = "stopped"
	Lost     Result = "lost"
	Missed   Result = "missed"
)

// Step is which of a job's commands an attempt runs. Empty is a shard's.
type Step string

// The steps that run once a run.
const (
	Before Step = "before"
	After  Step = "after"
)

// Record is the state of one shard, or of a job's gate. It changes only by a
// write that is conditional on its version, and that is all the safety there is.
type Record struct {
	// Rev rises with every change. It is zero in a record rebuilt from nothing.
	Rev int64 `json:"rev"`
	// Gen is the generation that Cursor and Trigger belong to.
	Gen     int64 `json:"gen"`
	Cursor  Time  `json:"cursor"`            // the last slot that was settled
	Trigger int64 `json:"trigger,omitempty"` // the last trigger that was
	// Followed is the last Opening that this shard has taken part in.
	Followed int64 `json:"followed,omitempty"`
	Token    int64 `json:"token,omitempty"` // of the last claim
	Idle     Time  `json:"idle,omitempty"`  // when the last claim ended
	// Hold keeps a rebuilt record from new claims, by the registry's clock,
	// until whoever may still be running it has spoken up or been paused.
	Hold Time `json:"hold,omitempty"`
	// Presumed says that the last claim was taken for lost on no better evidence
	// than the end of its session. Its agent may yet come back and put that right.
	Presumed bool `json:"presumed,omitempty"`
	// Done says that the record has finished with its sealed generation, for good.
	Done bool `json:"done,omitempty"`

	Claim *Claim   `json:"claim,omitempty"`
	Next  *Attempt `json:"next,omitempty"` // waits for its time, or for an agent
	Last  *Outcome `json:"last,omitempty"`
	// Notes are outcomes that no process gave. They stay until a history has them.
	Notes []Note `json:"notes,omitempty"`
	Gate  *Gate  `json:"gate,omitempty"`
}

// Run is what all shards and attempts of one run have in common.
type Run struct {
	ID    string  `json:"id"`
	Slot  Time    `json:"slot"`
	Zone  string  `json:"zone"`
	Total int     `json:"total"`
	Param *string `json:"param,omitempty"` // in place of the job's own
	// Origin is the job whose trigger led to this run. It is empty for a scheduled one.
	Origin string `json:"origin,omitempty"`
}

// Attempt is one start of one step of a run.
type Attempt struct {
	Run
	Step   Step  `json:"step,omitempty"`
	Number int   `json:"number"`
	Cause  Cause `json:"cause"`
	Due    Time  `json:"due,omitempty"`
	Delay  Time  `json:"delay,omitempty"` // of a retry, from the failure to Due
	// Rev is the job's when this series of attempts began: later stops end it.
	Rev       int64 `json:"rev,omitempty"`
	Failures  int   `json:"failures,omitempty"`
	Failovers int   `json:"failovers,omitempty"`
	// Streamed marks an attempt that only carries on a stream.
	Streamed bool `json:"streamed,omitempty"`
}

// Claim is an agent's right to run an attempt. It carries its own terms, so that
// whoever finds it, or its ending, needs nothing else to know what follows.
type Claim struct {
	Attempt
	Agent   string `json:"agent"`
	Session string `json:"session"`
	Life    string `json:"life"`
	Token   int64  `json:"token"`
	At      Time   `json:"at"`

	Sticky     bool  `json:"sticky,omitempty"` // on_disconnect: continue
	Failover   bool  `json:"failover,omitempty"`
	Stream     bool  `json:"stream,omitempty"`
	Retries    int   `json:"retries,omitempty"`
	RetryDelay int64 `json:"retry_delay,omitempty"` // milliseconds
	Gathered   bool  `json:"gathered,omitempty"`    // after wants its EJD_OUTPUT
}

// Outcome is how an attempt ended, or that slots were missed.
type Outcome struct {
	Run
	Step     Step   `json:"step,omitempty"`
	Number   int    `json:"number,omitempty"` // 0 for missed slots
	Cause    Cause  `json:"cause,omitempty"`
	Agent    string `json:"agent"`
	Token    int64  `json:"token,omitempty"`
	Result   Result `json:"result"`
	ExitCode *int   `json:"exit_code,omitempty"`
	Started  Time   `json:"started,omitempty"`
	Ended    Time   `json:"ended"`
	Again    bool   `json:"again,omitempty"` // another attempt follows by itself
	Output   string `json:"output,omitempty"`
	// Reason is only ever the scheduler's own: a command's stays in its history.
	Reason string `json:"reason,omitempty"`
	// Count missed slots run from First to Slot.
	Count int64 `json:"count,omitempty"`
	First Time  `json:"first,omitempty"`
}

// Note is an Outcome on its way to a history.
type Note struct {
	Outcome
	Rev int64 `json:"rev"` // of the record that first held it
}

// Gate is the part of a record that opens and closes runs.
type Gate struct {
	Open *Opening `json:"open,omitempty"`
	// Log is the latest closings, oldest first, for the jobs that need this one.
	Log []Closing `json:"log,omitempty"`
	// Heard is the last closing acted on, for each job that this one needs.
	Heard map[string]int64 `json:"heard,omitempty"`
	// Lock is the last that it took, and so one that the registry should have.
	Lock string `json:"lock,omitempty"`
	// From is when the gate was rebuilt from nothing: it heeds no earlier closing.
	From Time `json:"from,omitempty"`
}

// Opening is a run in progress, which the shards follow in place of the clock.
type Opening struct {
	Attempt        // the pattern for each step's first attempt
	Seq     int64  `json:"seq"`
	Phase   Step   `json:"phase,omitempty"` // empty while the shards run
	Shards  Set    `json:"shards,omitempty"`
	Lock    string `json:"lock,omitempty"`
	// Released is how many of Shards may have started: max_parallel more than have ended.
	Released int    `json:"released,omitempty"`
	Result   Result `json:"result,omitempty"`  // the first that was not ok
	Highest  int    `json:"highest,omitempty"` // of its attempts' numbers
	// Unprepared says that before failed, so that nothing else starts.
	Unprepared bool  `json:"unprepared,omitempty"`
	Basis      int64 `json:"basis,omitempty"` // the latest upstream closing that led to it
}

// Closing is a run that has ended, or a row of slots that were missed.
type Closing struct {
	Run
	Seq        int64  `json:"seq"`
	Prev       int64  `json:"prev,omitempty"`
	Result     Result `json:"result"`
	Highest    int    `json:"highest,omitempty"`
	Count      int64  `json:"count,omitempty"`
	First      Time   `json:"first,omitempty"`
	Overrun    bool   `json:"overrun,omitempty"` // missed while the run before it went on
	Unprepared bool   `json:"unprepared,omitempty"`
	Basis      int64  `json:"basis,omitempty"`
}

func (r *Record) sound() bool {
	open := r.Opening()
	return r.Gen != 0 && (open == nil || open.Released >= 0)
}

func (j *Job) newRecord() *Record {
	return &Record{Rev: j.Gen, Gen: j.Gen, Cursor: j.Since, Trigger: j.SinceTrigger}
}

// Busy says that a run has begun on the record and not yet ended.
func (r *Record) Busy() bool { return r.Claim != nil || r.Next != nil || r.Opening() != nil }

// Opening is the gate's run in progress, or nil.
func (r *Record) Opening() *Opening {
	if r.Gate == nil {
		return nil
	}
	return r.Gate.Open
}

// LastClosing is the gate's latest run to have ended, or nil. The record may be nil.
func (r *Record) LastClosing() *Closing {
	if r == nil || r.Gate == nil {
		return nil
	}
	for i := len(r.Gate.Log) - 1; i >= 0; i-- {
		if !r.Gate.Log[i].Overrun {
			return &r.Gate.Log[i]
		}
	}
	return nil
}

// In gives a copy of the record as it stands in j's generation. A new generation
// rewrites no record: one that is behind simply counts from the generation's start.
// The copy shares what r points to, so replace that and never change it.
func (r *Record) In(j *Job) Record {
	c := *r
	if c.Gen < j.Gen {
		c.Gen, c.Cursor, c.Trigger, c.Done = j.Gen, j.Since, j.SinceTrigger, false
		c.Presumed, c.Next = false, nil
	}
	c.Done = c.Done && j.Seal != nil
	return c
}

func (g *Gate) clone() *Gate {
	if g == nil {
		return &Gate{}
	}
	c := Gate{Log: slices.Clip(g.Log), Heard: maps.Clone(g.Heard), Lock: g.Lock, From: g.From}
	if g.Open != nil {
		c.Open = new(*g.Open)
	}
	return &c
}

// newRun names a run so that all agents agree without asking each other. salt
// tells apart runs of one slot.
func newRun(name string, j *Job, slot Time, salt string) Run {
	id := fmt.Sprintf("%s-%08x", slot.Std().Format("20060102T150405Z"), uint32(spread(fmt.Sprint(name, "/", j.Gen, "/", salt))))
	return Run{ID: id, Slot: slot, Zone: j.Spec.Timezone, Total: j.Spec.Shape.Shards}
}
