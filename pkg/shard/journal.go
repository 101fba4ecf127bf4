package shard

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"ejd/pkg/registry"
)

// Save is what to store in the state folder, as one transaction. Call
// Machine.Saved afterwards, even if the disk refused it: jobs go on.
type Save struct {
	Entries []Entry
	// Memory is what to give New next time. A nil value deletes its key.
	Memory map[string][]byte
}

// Entry is an outcome for the history.
type Entry struct {
	Job     string
	Key     Key
	Outcome *Outcome
	Process Process // zero when no tree of this agent's gave it
}

// remembered is the state folder's copy of a record.
type remembered struct {
	Record json.RawMessage `json:"record"`
	// Ended is the ending of the record's claim, which the registry may not have.
	Ended *Outcome `json:"ended,omitempty"`
}

// Memory is keyed by the path of the node that it copies, but for these.
const (
	drainedKey = "drained"
	editPrefix = "edit:"
)

// Saving costs less in groups, and least once a burst of starts is over.
const (
	saveDelay      = 50 * time.Millisecond
	burstSaveDelay = 5 * time.Second
	memoryDelay    = time.Second
	maxEntries     = 8192
)

// journal gathers what is to be saved, and has one Save on its way at a time.
type journal struct {
	m       *Machine
	save    Save
	units   []*unit  // whose records are to be remembered
	then    []func() // to call once save is stored
	waiting []func() // to call once the Save on its way is
	sent    bool
	hurried bool
	// entriesAt and memoryAt are the uptimes at which the oldest of each came.
	entriesAt, memoryAt time.Duration
}

func newJournal(m *Machine) *journal { return &journal{m: m} }

func (j *journal) empty() bool { return !j.sent && len(j.save.Entries) == 0 && j.save.Memory == nil }

func (j *journal) add(entry Entry, then func()) {
	if len(j.save.Entries) == 0 {
		j.entriesAt = j.m.up
	}
	j.save.Entries, j.then = append(j.save.Entries, entry), append(j.then, then)
}

// hurry saves at once, because something waits for it.
func (j *journal) hurry() { j.hurried = j.hurried || len(j.save.Entries) > 0 }

func (j *journal) keep(key string, data []byte) {
	if j.m.config.Cleanup {
		return
	}
	if j.save.Memory == nil {
		j.save.Memory, j.memoryAt = map[string][]byte{}, j.m.up
	}
	j.save.Memory[key] = data
}

// keepUnit remembers a unit as it will be when the Save is made.
func (j *journal) keepUnit(u *unit) {
	if !u.unkept && !j.m.config.Cleanup {
		u.unkept, j.units = true, append(j.units, u)
		j.keep(u.path, nil)
	}
}

func (j *journal) keepDrained() { j.keep(drainedKey, strconv.AppendBool(nil, j.m.drained)) }

func (j *journal) keepEdit(name string, at Time) {
	var data []byte
	if at != 0 {
		// The files' cache has the edit already, so a restart would not see it again.
		data, j.hurried = strconv.AppendInt(nil, int64(at), 10), true
	}
	j.keep(editPrefix+name, data)
}

func (j *journal) wait() time.Duration {
	m, wait := j.m, time.Duration(math.MaxInt64)
	switch {
	case j.sent || j.empty():
	case j.hurried || len(j.save.Entries) >= maxEntries || m.leaving || m.still || m.config.Cleanup:
		wait = 0
	case m.runner.unstarted > 0 && len(j.save.Entries) > 0:
		wait = j.entriesAt + burstSaveDelay - m.up
	case len(j.save.Entries) > 0:
		wait = j.entriesAt + saveDelay - m.up
	case m.runner.unstarted > 0:
		wait = j.memoryAt + burstSaveDelay - m.up
	default:
		wait = j.memoryAt + memoryDelay - m.up
	}
	return wait
}

func (j *journal) step() {
	if j.wait() > 0 {
		return
	}
	for _, u := range j.units {
		if u.unkept = false; u.known != nil {
			j.save.Memory[u.path] = u.memory()
		}
	}
	j.m.out.Save = new(j.save)
	*j = journal{m: j.m, waiting: j.then, sent: true}
}

// Hurry has the endings saved without waiting for more, as when their output takes much memory.
func (m *Machine) Hurry() { m.journal.hurry() }

// Saved says that the last Save is done with.
func (m *Machine) Saved() {
	j := m.journal
	waiting := j.waiting
	j.sent, j.waiting = false, nil
	for _, then := range waiting {
		then()
	}
}

// recall takes up what an earlier machine knew. What it cannot read, it does without.
func (j *journal) recall(memory map[string][]byte) {
	m := j.m
	for _, key := range slices.Sorted(maps.Keys(memory)) {
		data := memory[key]
		name, record, isRecord := splitRecordPath(key)
		edited, isEdit := strings.CutPrefix(key, editPrefix)
		switch {
		case isRecord:
			j.recallRecord(name, record, data)
		case m.config.Cleanup:
		case name != "":
			m.runner.job(name).recall(Decode[Job](data))
		case key == FormatPath:
			if format := Decode[Format](data); format != nil {
				m.presence.cluster = format.Cluster
			}
		case key == drainedKey:
			m.drained = string(data) == "true"
		case isEdit:
			if at, err := strconv.ParseInt(string(data), 10, 64); err == nil {
				m.presence.edits[edited] = &edit{at: Time(at)}
			}
		}
	}
}

func (j *journal) recallRecord(name string, key Key, data []byte) {
	kept := Decode[remembered](data)
	if kept == nil || (j.m.config.Cleanup && kept.Ended == nil) {
		return
	}
	record := Decode[Record](kept.Record)
	if record == nil {
		return
	}
	u := j.m.runner.job(name).unit(key)
	u.known, u.knownData = record, kept.Record
	u.job.involve()
	if kept.Ended != nil && record.Claim != nil {
		j.m.runner.hold(u, &held{claim: *record.Claim, state: saved, outcome: kept.Ended})
	}
}

// splitRecordPath takes apart a record's path, or a job's.
func splitRecordPath(path string) (job string, key Key, isRecord bool) {
	rest, ok := strings.CutPrefix(path, JobsPath+"/")
	if !ok {
		return "", "", false
	}
	name, part, isRecord := strings.Cut(rest, "/")
	return registry.Unescape(name), Key(part), isRecord
}
