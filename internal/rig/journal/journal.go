// Package journal is the file in which probes write down what they do.
//
// All probes of a cluster append to one file, a line with each write. The order
// of the lines is therefore the order in which things happened, and deciding
// whether two attempts overlapped needs no clock.
package journal

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"time"
)

// FileName is the journal's name, in the folder that holds the probe.
const FileName = "journal"

// Kind is what a line reports.
type Kind string

// The kinds of line.
const (
	Start Kind = "start"
	Child Kind = "child" // a process that the attempt started has begun to act for it
	Beat  Kind = "beat"
	End   Kind = "end"
)

// Line is one act of one attempt.
type Line struct {
	Kind    Kind              `json:"kind"`
	ID      string            `json:"id"`
	At      int64             `json:"at"` // nanoseconds since the epoch
	PID     int               `json:"pid,omitempty"`
	Step    string            `json:"step,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Results string            `json:"results,omitempty"`
	Exit    int               `json:"exit,omitempty"`
}

// Attempt is one start of a probe, with all that it and its children wrote.
type Attempt struct {
	Job, Step, RunID, Agent, Cause string
	Shard, Total, Number           int
	Token                          int64
	Slot                           time.Time
	Env                            map[string]string // every EJD_ variable
	Results                        string            // the content of EJD_RESULTS
	PIDs                           []int             // the probe's, then its children's

	// First and Last are the numbers of its first and last lines.
	First, Last      int
	Started, LastAct time.Time
	// Ended is zero unless the probe came to its own end.
	Ended time.Time
	Exit  int
}

// Finished says that the probe came to its own end.
func (a Attempt) Finished() bool { return !a.Ended.IsZero() }

func (a Attempt) String() string {
	part := a.Step
	if part == "" {
		part = fmt.Sprintf("shard %d of %d", a.Shard, a.Total)
	}
	const clock = "15:04:05.000"
	return fmt.Sprintf("%s %s, run %s, attempt %d (%s) on %s: acted %s to %s, lines %d to %d, finished %t",
		a.Job, part, a.RunID, a.Number, a.Cause, a.Agent, a.Started.Format(clock), a.LastAct.Format(clock), a.First, a.Last, a.Finished())
}

// Reader follows a journal as it grows.
type Reader struct {
	path     string
	offset   int64
	lines    int
	attempts []Attempt
	index    map[string]int
}

// NewReader follows the journal at path.
func NewReader(path string) *Reader { return &Reader{path: path, index: map[string]int{}} }

// Attempts gives every attempt so far, in the order of their starts.
func (r *Reader) Attempts() (Attempts, error) {
	file, err := os.Open(r.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.Seek(r.offset, io.SeekStart); err != nil {
		return nil, err
	}
	for text := bufio.NewReader(file); ; {
		data, err := text.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return slices.Clone(r.attempts), nil
		}
		if err != nil {
			return nil, err
		}
		r.offset += int64(len(data))
		r.lines++
		if err := r.add(data); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", r.path, r.lines, err)
		}
	}
}

func (r *Reader) add(data []byte) error {
	var line Line
	if err := json.Unmarshal(data, &line); err != nil {
		return err
	}
	at := time.Unix(0, line.At)
	if line.Kind == Start {
		attempt, err := begin(line)
		if err != nil {
			return err
		}
		attempt.First, attempt.Started = r.lines, at
		r.index[line.ID] = len(r.attempts)
		r.attempts = append(r.attempts, attempt)
	}
	index, ok := r.index[line.ID]
	if !ok {
		return fmt.Errorf("attempt %s never started", line.ID)
	}
	attempt := &r.attempts[index]
	attempt.Last, attempt.LastAct = r.lines, at
	switch line.Kind {
	case Start, Child:
		attempt.PIDs = append(attempt.PIDs, line.PID)
	case End:
		attempt.Ended, attempt.Exit = at, line.Exit
	}
	return nil
}

func begin(line Line) (Attempt, error) {
	env := line.Env
	a := Attempt{
		Job: env["EJD_JOB_NAME"], RunID: env["EJD_RUN_ID"], Agent: env["EJD_AGENT"], Cause: env["EJD_CAUSE"],
		Step: line.Step, Env: env, Results: line.Results,
	}
	var errs [5]error
	a.Shard, errs[0] = strconv.Atoi(env["EJD_SHARD_INDEX"])
	a.Total, errs[1] = strconv.Atoi(env["EJD_SHARD_TOTAL"])
	a.Number, errs[2] = strconv.Atoi(env["EJD_ATTEMPT"])
	a.Token, errs[3] = strconv.ParseInt(env["EJD_FENCING_TOKEN"], 10, 64)
	a.Slot, errs[4] = time.Parse(time.RFC3339, env["EJD_SCHEDULED_AT"])
	return a, errors.Join(errs[:]...)
}

// Attempts is a list of attempts, in the order of their starts.
type Attempts []Attempt

// Where keeps the attempts that keep accepts.
func (list Attempts) Where(keep func(Attempt) bool) Attempts {
	var kept Attempts
	for _, a := range list {
		if keep(a) {
			kept = append(kept, a)
		}
	}
	return kept
}

// Of keeps one job's attempts.
func (list Attempts) Of(job string) Attempts {
	return list.Where(func(a Attempt) bool { return a.Job == job })
}

// On keeps the attempts that ran on one agent.
func (list Attempts) On(agent string) Attempts {
	return list.Where(func(a Attempt) bool { return a.Agent == agent })
}

// Step keeps the attempts of "before", of "after", or with "" of the shards.
func (list Attempts) Step(step string) Attempts {
	return list.Where(func(a Attempt) bool { return a.Step == step })
}

// Since keeps the attempts that started after t.
func (list Attempts) Since(t time.Time) Attempts {
	return list.Where(func(a Attempt) bool { return a.Started.After(t) })
}

// Finished keeps the attempts that came to their own end.
func (list Attempts) Finished() Attempts { return list.Where(Attempt.Finished) }

// Group sorts attempts into lists by a key.
func Group[K comparable](list Attempts, key func(Attempt) K) map[K]Attempts {
	groups := map[K]Attempts{}
	for _, a := range list {
		groups[key(a)] = append(groups[key(a)], a)
	}
	return groups
}
