package shard

import (
	"slices"

	"ejd/pkg/job"
)

// Job is a job's node: what the cluster has agreed on, and what operators have
// asked. Every claim is conditional on its version.
//
// Values that came from the registry are shared. Change one only through Edit.
type Job struct {
	// Rev rises with every change, so that of two copies the later is known.
	Rev int64 `json:"rev"`
	// Mended changes whenever one of the job's nodes is rebuilt, which tells
	// agents to read their records again and add what they remember.
	Mended int64 `json:"mended,omitempty"`

	// Spec is the active scheduling part. Its Shape is the generation's.
	Spec    job.Spec `json:"spec"`
	Version string   `json:"version"` // of the spec last proposed
	Seen    []string `json:"seen"`    // versions, oldest first
	Edited  Time     `json:"edited"`

	// Gen names the generation, whose slots come after Since and whose
	// triggers after SinceTrigger.
	Gen          int64 `json:"gen"`
	Since        Time  `json:"since"`
	SinceTrigger int64 `json:"since_trigger,omitempty"`
	// Ready says that the generation's records have been made.
	Ready   bool  `json:"ready,omitempty"`
	Seal    *Seal `json:"seal,omitempty"`
	Retired Time  `json:"retired,omitempty"`

	Eras     []Era     `json:"eras,omitempty"`
	Pauses   []Pause   `json:"pauses,omitempty"`
	Triggers []Trigger `json:"triggers,omitempty"`
	Stops    []Stop    `json:"stops,omitempty"`
}

// Seal ends a generation: no new run begins, and those that have begun finish.
type Seal struct {
	Next  *job.Shape `json:"next,omitempty"` // nil: the job retires
	Reset bool       `json:"reset,omitempty"`
	// Counted says that the leader has found the last slot and the last trigger
	// that any shard began, which all must now reach.
	Counted bool  `json:"counted,omitempty"`
	Slot    Time  `json:"slot,omitempty"`
	Trigger int64 `json:"trigger,omitempty"`
}

// Era is an earlier schedule. It still accounts for the slots up to Until.
type Era struct {
	Schedule string `json:"schedule,omitempty"`
	Timezone string `json:"timezone"`
	Until    Time   `json:"until"`
}

// Pause is a time in which some or all of a job is disabled.
type Pause struct {
	Shard  int    `json:"shard"` // or AllShards
	Except Set    `json:"except,omitempty"`
	Agent  string `json:"agent,omitempty"` // only on this agent
	ByFile bool   `json:"by_file,omitempty"`
	From   Time   `json:"from"`
	Until  Time   `json:"until,omitempty"` // zero while it lasts
}

// AllShards stands for the whole job where a shard's index is expected.
const AllShards = -1

// Trigger is an operator's request for one more run, or for part of one again.
type Trigger struct {
	Seq    int64  `json:"seq"`
	ID     string `json:"id"` // the client's, so that a repeated request makes one run
	Run    Run    `json:"run"`
	Shards Set    `json:"shards,omitempty"` // empty: all, unless OnlyAfter
	Hosts  []Key  `json:"hosts,omitempty"`  // narrows a job that runs on every host
	Force  bool   `json:"force,omitempty"`  // even what is disabled
	// Retry is the attempt's number when this repeats part of an earlier run.
	Retry     int  `json:"retry,omitempty"`
	OnlyAfter bool `json:"only_after,omitempty"`
}

// Stop ends the attempts that began before the job's node reached Rev.
type Stop struct {
	Shard int   `json:"shard"` // or AllShards
	Rev   int64 `json:"rev"`
}

func (j *Job) sound() bool {
	sound := func(s *job.Shape) bool { return s.Shards >= 1 && s.Shards <= job.MaxShards }
	return j.Gen != 0 && sound(&j.Spec.Shape) && (j.Seal == nil || j.Seal.Next == nil || sound(j.Seal.Next))
}

// Edit gives a copy that may be changed and written back in j's place.
func (j *Job) Edit(now Time) *Job {
	c := *j
	c.Rev = rise(j.Rev, int64(now))
	c.Seen, c.Eras, c.Pauses = slices.Clone(j.Seen), slices.Clone(j.Eras), slices.Clone(j.Pauses)
	c.Triggers, c.Stops = slices.Clone(j.Triggers), slices.Clone(j.Stops)
	if j.Seal != nil {
		c.Seal = new(*j.Seal)
	}
	return &c
}

// Keys lists the generation's records, but for a job that runs on every host,
// whose records are whichever its agents have made.
func (j *Job) Keys() []Key {
	shape := j.Spec.Shape
	if j.Retired != 0 || shape.EveryHost {
		return nil
	}
	keys := make([]Key, shape.Shards, shape.Shards+1)
	for index := range keys {
		keys[index] = IndexKey(index)
	}
	if shape.InStep {
		keys = append(keys, GateKey)
	}
	return keys
}

// Has says whether key names one of the generation's records.
func (j *Job) Has(key Key) bool {
	shape := j.Spec.Shape
	switch {
	case j.Retired != 0:
		return false
	case key == GateKey:
		return shape.InStep
	case shape.EveryHost || key.Host() != "":
		return shape.EveryHost && key.Host() != ""
	}
	index := key.Index()
	return index >= 0 && index < shape.Shards && key == IndexKey(index)
}

// Retiring says that the job is retired, or will be when its last runs end.
func (j *Job) Retiring() bool { return j.Retired != 0 || (j.Seal != nil && j.Seal.Next == nil) }

// Disabled says whether a record's slots are not being run. With GateKey it
// speaks of the job as a whole.
func (j *Job) Disabled(key Key) bool {
	return slices.ContainsFunc(j.Pauses, func(p Pause) bool { return p.Until == 0 && p.covers(key) })
}

// DisabledOn says whether an operator keeps the job off an agent.
func (j *Job) DisabledOn(agent string) bool {
	return slices.ContainsFunc(j.Pauses, func(p Pause) bool { return p.Until == 0 && p.Agent == agent })
}

func (p *Pause) covers(key Key) bool {
	switch {
	case p.Agent != "":
		return p.Agent == key.Host()
	case key == GateKey:
		return p.Shard == AllShards && len(p.Except) == 0
	case p.Shard == AllShards:
		return !p.Except.Has(key.Index())
	}
	return p.Shard == key.Index()
}

// stopped says whether an operator has stopped what began on a record at rev.
func (j *Job) stopped(key Key, rev int64) bool {
	return slices.ContainsFunc(j.Stops, func(s Stop) bool {
		return s.Rev > rev && (s.Shard == AllShards || s.Shard == key.Index())
	})
}

// Concerns says whether a record has to act on the trigger.
func (t *Trigger) Concerns(shape job.Shape, key Key) bool {
	switch {
	case shape.InStep:
		return key == GateKey
	case len(t.Hosts) > 0:
		return slices.Contains(t.Hosts, key)
	}
	return len(t.Shards) == 0 || t.Shards.Has(key.Index()) || (t.stranded(shape) && key.Index() == 0)
}

// stranded says that the job has lost every shard that the trigger names.
func (t *Trigger) stranded(shape job.Shape) bool {
	return len(t.Shards) > 0 && t.Shards[0] >= shape.Shards
}
